// One thread's counters for the paths that it has entered. Only that thread writes them, so opening
// and closing a scope takes no lock and no atomic read-modify-write; a report reads them from
// anywhere.
#pragma once

#include <atomic>

#include "../../abi/runtime_table.hpp"
#include "../../platform/owned_counter.hpp"
#include "durations.hpp"
#include "frames.hpp"
#include "history.hpp"

GPUSCOPE_BEGIN_DETAIL

/// One thread's counters for the scope with `name` that is opened in `parent`.
struct scope_node {
    static constexpr u64 no_phase = ~u64{0};

    const scope_path* parent = nullptr;
    const scope_name* name = nullptr;
    scope_path* path = nullptr;
    /// While this is the clock's phase, a call needs nothing but counting.
    u64 quick_phase = no_phase;
    /// The counters are void unless this is the clock's number of resets.
    std::atomic<u32> resets{0};
    bool is_watched = false;
    owned_counter<i64> calls, ticks;
    call_durations durations;
    owned_counter<double> declared_bytes, declared_flops;
    std::atomic<scope_node*> next{nullptr};

    /// Call before adding to the counters.
    GPUSCOPE_ALWAYS_INLINE void follow_resets(u32 count) {
        if (GPUSCOPE_UNLIKELY(resets.load(std::memory_order_relaxed) != count)) clear(count);
    }

    GPUSCOPE_COLD void clear(u32 count) {
        calls.clear();
        ticks.clear();
        durations.clear();
        declared_bytes.clear();
        declared_flops.clear();
        resets.store(count, std::memory_order_release);
    }
};

class scope_timer;

class thread_scopes {
public:
    GPUSCOPE_COLD thread_scopes(scope_path& root, u64 ticks_per_us)
        : least_span_(5 * ticks_per_us) {
        root_.path = &root;
        frames.make_room(memory, false);
    }

    template <class NameMatches>
    GPUSCOPE_ALWAYS_INLINE scope_node* find(const scope_path* parent, u64 name_hash,
                                            NameMatches matches) const {
        // In this order, since a handler may grow the table in between.
        const u64 mask = slot_mask_;
        order_for_handlers();
        scope_node* const* const slots = slots_;
        for (u64 at = slot_of(parent, name_hash);; ++at) {
            scope_node* const node = slots[at & mask];
            if (!node || (node->parent == parent && matches(*node->name))) return node;
        }
    }

    scope_node* find(const scope_path* parent, const scope_name& name) const {
        return find(parent, name.hash, [&](const scope_name& other) { return &other == &name; });
    }

    GPUSCOPE_ALWAYS_INLINE scope_node* find(const scope_path* parent, text name) const {
        const u64 hash = hash_bytes(name.data(), name.size());
        return find(parent, hash, [&](const scope_name& known) GPUSCOPE_INLINE_LAMBDA {
            return known.hash == hash && is_same_but_for_collision(known.value, name);
        });
    }

    GPUSCOPE_NOINLINE scope_node* find_known(const scope_path* parent, text name) const {
        return find(parent, name);
    }

    /// The node of the name's family, if that has folded.
    GPUSCOPE_NOINLINE scope_node* find_folded(const scope_path* parent, text name) const {
        const name_pattern pattern(name);
        scope_node* const node =
            pattern.has_number() ? find_known(parent, pattern.value()) : nullptr;
        return node && node->path->numbered ? node : nullptr;
    }

    GPUSCOPE_COLD scope_node& add(scope_node& node) {
        if (2 * (node_count_ + 1) > slot_mask_) grow();
        node.next = root_.next.load();
        root_.next = &node;
        ++node_count_;
        insert(node);
        return node;
    }

    /// The calling thread takes this tree over.
    void adopt() {
        closed_count_.store(0, std::memory_order_relaxed);
        taker_count_ = 0;
        tool_depth = 0;
        for (scope_node* node = root_.next; node && works_for_caller; node = node->next)
            node->quick_phase = scope_node::no_phase;
        id = os::thread_id();
    }

    /// For a scope with the option `takes_work`. Only the latest few that are open take any.
    GPUSCOPE_COLD void add_taker(const scope_frame& frame) {
        size_t kept = 0;
        for (size_t i = 0; i < taker_count_; ++i) {
            if (takers_[i] != &frame && node_if_taking(*takers_[i])) takers_[kept++] = takers_[i];
        }
        if (kept == max_takers) std::memmove(takers_, takers_ + 1, --kept * sizeof(void*));
        takers_[kept] = &frame;
        taker_count_ = kept + 1;
    }

    /// The innermost scope, or the latest that was opened in it to take its work.
    GPUSCOPE_ALWAYS_INLINE scope_path& path_of_work() {
        scope_path& innermost = *frames.innermost().path;
        return GPUSCOPE_UNLIKELY(taker_count_) ? taker_in(innermost) : innermost;
    }

    /// A short scope's idle time goes to its parent.
    bool is_short(u64 ticks) const { return ticks < least_span_; }

    /// A scope has closed.
    GPUSCOPE_ALWAYS_INLINE void note_span(scope_path* path, i64 ticks, u64 end) {
        if (!is_short(static_cast<u64>(ticks)))
            remember({path, end - static_cast<u64>(ticks), end});
    }

    static constexpr size_t max_open = 64, max_closed = 64, max_spans = max_open + max_closed;

    /// Writes the scopes that this thread has been in since then, the open ones first and the
    /// innermost of them last. Returns their end. Any thread may ask.
    GPUSCOPE_NOINLINE scope_span* list_spans(scope_span* out, u64 since, u64 now) const {
        scope_span open[max_open];
        size_t count = 0;
        const scope_frame* frame = frames.top();
        for (size_t seen = 0; seen < max_open && frame->below; ++seen, frame = frame->below) {
            if (const scope_node* const node = frame->node)
                open[count++] = {node->path, frame->began().ticks, now};
        }
        while (count) *out++ = open[--count];
        const size_t closed = closed_count_.load(std::memory_order_acquire);
        for (size_t back = 1; back <= max_closed && back <= closed; ++back) {
            const closed_span& span = closed_[(closed - back) % max_closed];
            if (span.end <= since) break;
            *out++ = {span.path, span.start, span.end};
        }
        return out;
    }

    /// Adds this thread's counters, and its open scopes up to `now`, to `totals` by path.
    GPUSCOPE_COLD void add_to(arena& report_memory, list<host_totals> totals,
                              const measured_clock& clock, clock_reading now,
                              double ns_per_tick) const {
        // Counters before frames: a scope that closes in between is then missed, never doubled.
        for (const scope_node* node = &root_; node; node = node->next) {
            if (node->resets != now.resets || node->path->number >= totals.size()) continue;
            host_totals& sum = totals.items[node->path->number];
            const i64 longest = node->durations.add_to(report_memory, sum.durations, ns_per_tick);
            sum.longest_ticks = larger(sum.longest_ticks, longest);
            sum.calls += node->calls.read();
            sum.ticks += node->ticks.read();
            sum.declared_bytes += node->declared_bytes.read();
            sum.declared_flops += node->declared_flops.read();
        }
        visit_open_calls([&](scope_path& path, clock_reading began) {
            if (path.number >= totals.size()) return;
            const measured_call call = clock.measure(began, now);
            host_totals& sum = totals.items[path.number];
            sum.calls += call.counts_late;
            sum.ticks += call.ticks;
            ++sum.open;
        });
    }

    template <class Visit>
    GPUSCOPE_ALWAYS_INLINE void visit_open_calls(Visit visit) const {
        for (const frame_stack::block* block = frames.blocks(); block; block = block->next) {
            for (const scope_frame& frame : block->frames) {
                const scope_node* const node = frame.node;
                if (node && !frame.has(scope_frame::is_untimed)) visit(*node->path, frame.began());
            }
        }
    }

private:
    static constexpr size_t max_takers = 8;

    /// Another thread may read one while it is overwritten, which misplaces a moment of idle time.
    struct closed_span {
        std::atomic<scope_path*> path{nullptr};
        std::atomic<u64> start{0}, end{0};
    };

    /// Any thread may have closed that scope, and its frame may hold another by now.
    static const scope_node* node_if_taking(const scope_frame& frame) {
        return frame.options & abi::scope_options::takes_work ? frame.node.load() : nullptr;
    }

    GPUSCOPE_NOINLINE scope_path& taker_in(scope_path& parent) {
        for (size_t i = taker_count_; i-- > 0;) {
            const scope_node* const node = node_if_taking(*takers_[i]);
            if (node && node->parent == &parent) return *node->path;
            if (!node && i + 1 == taker_count_) taker_count_ = i;
        }
        return parent;
    }

    /// A loop of one scope becomes one span.
    GPUSCOPE_NOINLINE void remember(const scope_span& span) {
        const size_t count = closed_count_.load(std::memory_order_relaxed);
        closed_span& last = closed_[(count - 1) % max_closed];
        if (count && last.path == span.path && span.start - last.end < least_span_)
            return last.end.store(span.end, std::memory_order_relaxed);
        closed_span& kept = closed_[count % max_closed];
        kept.end.store(span.end, std::memory_order_relaxed);
        kept.path.store(span.path, std::memory_order_release);
        kept.start.store(span.start, std::memory_order_relaxed);
        closed_count_.store(count + 1, std::memory_order_release);
    }

    /// For names with one hash, which holds all of a short name. A call of memcmp would cost more
    /// than the comparison.
    GPUSCOPE_ALWAYS_INLINE static bool is_same_but_for_collision(text a, text b) {
        constexpr size_t word = sizeof(u64);
        if (a.size() != b.size()) return false;
        for (size_t at = 0; at + word < a.size(); at += word) {
            if (std::memcmp(a.data() + at, b.data() + at, word) != 0) return false;
        }
        return true;  // the last word goes into the hash one to one
    }

    static u64 slot_of(const scope_path* parent, u64 name_hash) {
        return key_of(parent) / alignof(scope_path) ^ name_hash;
    }

    GPUSCOPE_COLD void insert(scope_node& node) {
        u64 at = slot_of(node.parent, node.name->hash);
        while (slots_[at & slot_mask_]) ++at;
        order_for_handlers();
        slots_[at & slot_mask_] = &node;
    }

    GPUSCOPE_COLD void grow() {
        const size_t count = slot_mask_ ? 2 * (slot_mask_ + 1) : 64;
        const size_t size = count * sizeof(void*);
        slots_ = static_cast<scope_node**>(std::memset(memory.allocate(size), 0, size));
        order_for_handlers();
        slot_mask_ = count - 1;
        for (scope_node* node = root_.next; node; node = node->next) insert(*node);
    }

    scope_node root_;
    scope_node** slots_ = &no_node_;
    u64 slot_mask_ = 0;
    const u64 least_span_;

public:
    /// Its scopes nest under those of the thread that it works for.
    std::atomic<bool> works_for_caller{false};
    std::atomic<bool> has_launched{false};
    std::atomic<bool> has_ended{false};
    frame_stack frames{*this, root_};
    /// What `set_current` has put on the stack.
    scope_frame* borrowed = nullptr;
    /// How many ranges an NVTX tool has on its stack for this thread's scopes.
    unsigned tool_depth = 0;
    std::atomic<u32> id{0};
    /// For this thread alone.
    arena memory;
    /// Null in a forked child for the threads of its parent.
    scope_timer* timer = nullptr;
    thread_scopes* next = nullptr;
    /// Guarded by the scope timer's lock.
    thread_scopes* next_idle = nullptr;

private:
    closed_span closed_[max_closed];
    std::atomic<size_t> closed_count_{0};
    const scope_frame* takers_[max_takers] = {};
    size_t taker_count_ = 0;
    scope_node* no_node_ = nullptr;
    size_t node_count_ = 0;
};

GPUSCOPE_END_DETAIL
