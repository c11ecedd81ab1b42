// One thread's scope tree and stack. Only that thread writes the counters, so opening and closing
// a scope takes no lock and no atomic read-modify-write; a report reads them from anywhere.
#pragma once

#include <atomic>

#include "../platform/clock.hpp"
#include "trace_feed.hpp"

GPUSCOPE_BEGIN_DETAIL

template <class T>
class owned_counter {
public:
    void add(T amount) {
        value_.store(value_.load(std::memory_order_relaxed) + amount, std::memory_order_release);
    }
    T read() const { return value_.load(std::memory_order_acquire); }

private:
    std::atomic<T> value_{};
};

/// A thread's share of one path.
struct scope_node {
    const scope_path* parent = nullptr;
    const scope_name* name = nullptr;
    scope_path* path = nullptr;
    owned_counter<i64> calls, ticks;
    owned_counter<double> declared_bytes, declared_flops;
    scope_node* next = nullptr;
};

class scope_timer;
class thread_scopes;

struct scope_frame {
    /// Null once closed. Scopes may close in any order, so closed frames leave the stack lazily.
    std::atomic<scope_node*> node{nullptr};
    std::atomic<u64> start{0};
    thread_scopes* owner = nullptr;
};

class thread_scopes {
public:
    /// Handed-over parents let the stack grow deeper than any one path.
    static constexpr size_t max_frames = 2 * size_t{scope_paths::max_depth};

    GPUSCOPE_COLD thread_scopes(scope_path& root, u64 ticks_per_us, trace_feed* trace)
        : least_noted_(trace ? 0 : 5 * ticks_per_us), least_span_(5 * ticks_per_us), trace_(trace) {
        root_.path = &root;
        for (scope_frame& frame : frames_) frame.owner = this;
        frames_[0].node.store(&root_, std::memory_order_relaxed);
    }

    scope_node& innermost() {
        scope_node* node = nullptr;
        while (!(node = top_->node.load(std::memory_order_acquire))) --top_;
        return *node;
    }

    template <class NameMatches>
    GPUSCOPE_ALWAYS_INLINE scope_node* find(const scope_path* parent, u64 name_hash,
                                            NameMatches matches) const {
        for (u64 at = slot_of(parent, name_hash);; ++at) {
            scope_node* const node = slots_[at & slot_mask_];
            if (!node || (node->parent == parent && matches(*node->name))) return node;
        }
    }

    scope_node* find(const scope_path* parent, const scope_name& name) const {
        return find(parent, name.hash, [&](const scope_name& other) { return &other == &name; });
    }

    /// Call with the scope timer's lock held, since reports walk the list of nodes.
    GPUSCOPE_COLD scope_node& add(const scope_path& parent, const scope_name& name,
                                  scope_path& path) {
        if (2 * (node_count_ + 1) > slot_mask_) grow();
        auto& node = memory_.make<scope_node>();
        node.parent = &parent;
        node.name = &name;
        node.path = &path;
        node.next = root_.next;
        root_.next = &node;
        ++node_count_;
        insert(node);
        return node;
    }

    /// Call after `innermost`. Null when the stack is full: the call then counts, but not its time.
    GPUSCOPE_ALWAYS_INLINE scope_frame* open(scope_node& node, const os::tick_clock& clock) {
        node.calls.add(1);
        if (top_ == frames_ + max_frames) return nullptr;
        scope_frame* const frame = ++top_;
        frame->start.store(clock.now(), std::memory_order_relaxed);
        frame->node.store(&node, std::memory_order_release);
        return frame;
    }

    GPUSCOPE_ALWAYS_INLINE void close(scope_frame& frame, u64 now) {
        scope_node& node = *frame.node.load(std::memory_order_relaxed);
        frame.node.store(nullptr, std::memory_order_relaxed);
        const i64 ticks = elapsed(frame, now);
        node.ticks.add(ticks);
        if (top_ == &frame) --top_;
        if (static_cast<u64>(ticks) >= least_noted_)
            remember({node.path, now - static_cast<u64>(ticks), now});
    }

    /// The calling thread takes this tree over.
    void adopt() {
        closed_count_ = 0;
        id_ = os::thread_id();
    }

    /// For a scope that this thread did not close.
    GPUSCOPE_COLD void trace_until(const scope_frame& frame, u64 now) const {
        const scope_node* const node = frame.node.load(std::memory_order_acquire);
        if (trace_ && node)
            trace_->add_scope({node->path, frame.start.load(std::memory_order_relaxed), now}, id_);
    }

    GPUSCOPE_COLD void trace_open_scopes(u64 now) const {
        for (size_t i = 1; i <= max_frames; ++i) trace_until(frames_[i], now);
    }

    /// Where the back end has read a clock already, ours is read only every so often.
    bool note_launch(u64 queued_ns, const os::tick_clock& clock) {
        constexpr u64 moment_ns = 20'000;
        const bool just_launched = queued_ns && queued_ns - last_queued_ns_ < moment_ns;
        last_queued_ns_ = queued_ns;
        if (GPUSCOPE_LIKELY(just_launched && queued_ns - clock_read_ns_ < moment_ns)) return false;
        clock_read_ns_ = queued_ns;
        launch_before_ = last_launch_;
        last_launch_ = clock.now();
        return !just_launched && os::ticks_between(launch_before_, last_launch_) >= 4 * least_span_;
    }

    /// Where this thread has been since its previous launch; empty if all in the current scope.
    GPUSCOPE_NOINLINE void trace_lead_up_to_launch(lead_up& trail) {
        const u64 since = launch_before_;
        const u64 now = last_launch_;
        const scope_path* const current = innermost().path;
        scope_span spans[max_frames + 1 + max_closed];
        size_t count = 0;
        for (const scope_frame* frame = frames_; frame <= top_; ++frame) {
            const scope_node* const node = frame->node.load(std::memory_order_acquire);
            if (node)
                spans[count++] = {node->path, frame->start.load(std::memory_order_relaxed), now};
        }
        for (size_t back = 1; back <= max_closed && back <= closed_count_; ++back) {
            const scope_span& span = closed_[(closed_count_ - back) % max_closed];
            if (span.end <= since) break;
            spans[count++] = span;
        }
        trace_lead_up({spans, count}, since, now, trail);
        if (trail.count == 1 && trail.steps[0].path == current) trail.count = 0;
    }

    static i64 elapsed(const scope_frame& frame, u64 now) {
        return static_cast<i64>(
            os::ticks_between(frame.start.load(std::memory_order_relaxed), now));
    }

    /// Adds this thread's counters to each path's `host` and `open`, open scopes up to `now`.
    /// Scopes still open that began after `since` are left out of `calls`.
    GPUSCOPE_COLD void add_to_paths(u64 now, u64 since) const {
        // Counters before frames: a scope that closes in between is then missed, never doubled.
        for (const scope_node* node = &root_; node; node = node->next) {
            node->path->host.add({node->calls.read(), node->ticks.read(),
                                  node->declared_bytes.read(), node->declared_flops.read()});
        }
        for (size_t i = 1; i <= max_frames; ++i) {
            const scope_node* const node = frames_[i].node.load(std::memory_order_acquire);
            if (!node) continue;
            node->path->host.ticks += elapsed(frames_[i], now);
            node->path->host.calls -= frames_[i].start.load(std::memory_order_relaxed) > since;
            ++node->path->open;
        }
    }

    scope_timer* timer = nullptr;
    /// Guarded by the scope timer's lock.
    thread_scopes* next = nullptr;
    thread_scopes* next_idle = nullptr;

private:
    static constexpr size_t max_closed = 64;

    /// A loop of one scope becomes one span.
    GPUSCOPE_NOINLINE void remember(const scope_span& span) {
        if (trace_) trace_->add_scope(span, id_);
        if (span.end - span.start < least_span_) return;
        scope_span& last = closed_[(closed_count_ - 1) % max_closed];
        if (closed_count_ && last.path == span.path && span.start - last.end < least_span_) {
            last.end = span.end;
        } else {
            closed_[closed_count_++ % max_closed] = span;
        }
    }

    static u64 slot_of(const scope_path* parent, u64 name_hash) {
        return mix(key_of(parent)) ^ name_hash;
    }

    GPUSCOPE_COLD void insert(scope_node& node) {
        u64 at = slot_of(node.parent, node.name->hash);
        while (slots_[at & slot_mask_]) ++at;
        slots_[at & slot_mask_] = &node;
    }

    GPUSCOPE_COLD void grow() {
        const size_t count = slot_mask_ ? 2 * (slot_mask_ + 1) : 64;
        const size_t size = count * sizeof(void*);
        slots_ = static_cast<scope_node**>(std::memset(memory_.allocate(size), 0, size));
        slot_mask_ = count - 1;
        for (scope_node* node = root_.next; node; node = node->next) insert(*node);
    }

    scope_frame* top_ = frames_;
    scope_node** slots_ = &no_node_;
    u64 slot_mask_ = 0;
    const u64 least_noted_;
    /// Idle time in a shorter scope goes to its parent.
    const u64 least_span_;
    trace_feed* const trace_;
    std::atomic<u32> id_{0};
    scope_frame frames_[max_frames + 1];
    scope_span closed_[max_closed] = {};
    size_t closed_count_ = 0;
    u64 launch_before_ = 0;
    u64 last_launch_ = 0;
    u64 last_queued_ns_ = 0;
    u64 clock_read_ns_ = 0;
    scope_node* no_node_ = nullptr;
    size_t node_count_ = 0;
    scope_node root_;
    arena memory_;
};

GPUSCOPE_END_DETAIL
