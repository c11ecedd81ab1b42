// Opens, closes and times scopes on all threads.
#pragma once

#include <atomic>

#include "../../abi/runtime_table.hpp"
#include "../../platform/signals.hpp"
#include "../../platform/threads.hpp"
#include "../trace/feed.hpp"
#include "attribution.hpp"
#include "nvtx_tool.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Is told of each call of the scopes with one name or pattern, on the thread that begins or ends
/// it. No lock is held, so it may pause and resume.
struct scope_watcher {
    text name;
    void* subject = nullptr;
    /// Just before the call begins. Returns whether `on_end` is wanted for this call.
    bool (*on_begin)(void* subject) = nullptr;
    /// Just after its time has been added.
    void (*on_end)(void* subject) = nullptr;
};

class scope_timer : public scope_attribution {
public:
    /// `on_first_scope` is called as each thread has opened its first, and `on_late_scope` for
    /// new ones after `stop`. `trace` may be null.
    GPUSCOPE_COLD scope_timer(void (*on_first_scope)(), void (*on_late_scope)(), trace_feed* trace)
        : on_first_scope_(on_first_scope), on_late_scope_(on_late_scope), trace_(trace) {}

    /// After this no lock is taken on behalf of a scope, as a forked child requires.
    void stop() {
        stopped_.store(true, std::memory_order_relaxed);
        if (trace_) trace_->queue.close();
    }

    bool paused() const { return measured_.is_paused(); }

    /// Scopes that a signal handler opened at a moment when no memory could be had for them.
    i64 skipped_in_handlers() const { return skipped_in_handlers_; }
    /// Scopes that found their thread with too many open.
    i64 skipped_in_flight() const { return skipped_in_flight_; }
    /// The name of a scope that has overlapped another, or null.
    const scope_name* overlapped() const { return overlapped_; }
    text tool_failure() const { return tool_.failure(); }

    bool is_unlocked() { return os::is_free(mutex_) && os::is_free(measured_.mutex); }

    /// A fork copies the paths and the clock, so no other thread may be changing them.
    GPUSCOPE_COLD bool try_lock_for_fork() {
        if (!mutex_.try_lock()) return false;
        if (measured_.mutex.try_lock()) return true;
        mutex_.unlock();
        return false;
    }
    void unlock_after_fork() {
        measured_.mutex.unlock();
        mutex_.unlock();
    }

    /// In a forked child, the scopes that are open are the parent's. Allocates nothing.
    GPUSCOPE_COLD void leave_parents_scopes() {
        this_thread = {};
        exit_hook_.arm(nullptr);
        main_thread_ = os::main_thread_id();
    }

    /// So are all figures so far. Call with the lock for the fork held. Allocates nothing.
    GPUSCOPE_COLD void forget_parent() {
        for (thread_scopes* thread = threads_; thread; thread = thread->next)
            thread->timer = nullptr;
        threads_ = nullptr;
        idle_ = nullptr;
        skipped_in_handlers_ = 0;
        skipped_in_flight_ = 0;
        overlapped_ = nullptr;
    }

    // These call nothing but as their last step, which spares them saving registers.

    GPUSCOPE_ALWAYS_INLINE scope_frame* enter(abi::scope_site& site) noexcept {
        thread_scopes* const thread = this_thread.scopes;
        const auto* const name = static_cast<const scope_name*>(load_acquire(site.interned));
        if (GPUSCOPE_LIKELY(thread && name)) {
            scope_node* const node = thread->find(thread->frames.innermost().path, *name);
            if (scope_frame* const frame = open_quickly(*thread, node, 0)) return frame;
        }
        return enter_slowly(site, nullptr, abi::scope_options::exact_name);
    }

    GPUSCOPE_ALWAYS_INLINE scope_frame* enter(text name, scope_path* parent, const char* file,
                                              int line, unsigned options = 0) noexcept {
        constexpr unsigned unusual = abi::scope_options::detached | abi::scope_options::borrowed;
        thread_scopes* const thread = this_thread.scopes;
        if (GPUSCOPE_LIKELY(thread && !(options & unusual))) {
            const scope_path* const innermost = thread->frames.innermost().path;
            scope_node* const node = thread->find(parent ? parent : innermost, name);
            if (scope_frame* const frame = open_quickly(*thread, node, options)) return frame;
        }
        abi::scope_site site{name.data(), name.size(), file, line, nullptr};
        return enter_slowly(site, parent, options);
    }

    GPUSCOPE_ALWAYS_INLINE void leave(scope_frame& frame) noexcept {
        thread_scopes* const thread = this_thread.scopes;
        const u64 phase = measured_.phase();
        scope_node* const node = frame.node.load(std::memory_order_relaxed);
        if (GPUSCOPE_UNLIKELY(!thread || thread->frames.top() != &frame || !node ||
                              frame.phase.load(std::memory_order_relaxed) != phase))
            return leave_slowly(frame);
        if (phase & clock_reading::stopped) return thread->frames.pop(frame);
        const u64 now = os::read_cycle_counter();
        const u64 ticks = now - frame.start.load(std::memory_order_relaxed);
        thread->frames.pop(frame);
        if (GPUSCOPE_UNLIKELY(!thread->is_short(ticks) ||
                              !node->durations.add_quickly(static_cast<i64>(ticks))))
            return add_uncommon_call(*node, static_cast<i64>(ticks), now);
        node->ticks.add(static_cast<i64>(ticks));
    }

    GPUSCOPE_NOINLINE void set_current(scope_path* path) noexcept {
        thread_scopes* const thread = this_thread.scopes;
        if (thread && thread->borrowed) {
            leave_slowly(*thread->borrowed);
            thread->borrowed = nullptr;
        }
        if (scope_frame* const frame = path ? borrow(*path) : nullptr)
            frame->owner->borrowed = frame;
    }

    /// Call before the first scope.
    void watch(const scope_watcher& watcher) { watcher_ = watcher; }

    GPUSCOPE_NOINLINE void declare_work(double bytes, double flops) noexcept {
        scope_node* const node = current().depth ? &this_thread.scopes->frames.innermost()
                                                 : node_of(inside_gpuscope ? root() : infer_path());
        if (!node || measured_.is_stopped()) return;
        constexpr double limit = 1e30;  // also false for NaN
        node->follow_resets(measured_.resets());
        if (bytes > 0 && bytes < limit) node->declared_bytes.add(bytes);
        if (flops > 0 && flops < limit) node->declared_flops.add(flops);
    }

    void pause() { change_clock(measured_clock::change::pause); }
    void resume() { change_clock(measured_clock::change::resume); }
    /// Host times stay as they are for good, while launches and records still count.
    void freeze() { change_clock(measured_clock::change::freeze); }

    /// Every scope that is open now, or at the next resume, counts as one call.
    GPUSCOPE_COLD void reset() {
        const os::lock held(mutex_);
        measured_.reset(clock_);
        paths_.renew_room();
    }

    GPUSCOPE_COLD void trace_open_scopes() {
        const u64 now = clock_.now();
        for (const thread_scopes* thread = threads_; thread && trace_; thread = thread->next) {
            thread->visit_open_calls([&](scope_path& path, clock_reading began) {
                trace_->add_scope({&path, began.ticks, now}, thread->id);
            });
        }
    }

    /// Takes no lock.
    GPUSCOPE_COLD scope_reading read(arena& memory) const {
        const list<const scope_path*> paths = paths_.in_tree_order(memory);
        const list<host_totals> host = memory.make_list<host_totals>(paths.size());
        const double ns_per_tick = clock_.ns_per_tick();
        for (const thread_scopes* thread = threads_; thread; thread = thread->next)
            thread->add_to(memory, host, measured_, measured_.read(clock_), ns_per_tick);
        return {paths, host};
    }

private:
    GPUSCOPE_COLD void change_clock(measured_clock::change made) {
        const u64 stopped_at = measured_.apply(made, clock_);
        if (trace_) trace_->paused_at = stopped_at ? stopped_at : trace_feed::not_paused;
    }

    // Opening.

    /// Where a new scope of that thread nests.
    scope_path* parent_on(thread_scopes& thread) {
        scope_path* const innermost = thread.frames.innermost().path;
        const bool may_infer = thread.works_for_caller.load(std::memory_order_relaxed);
        return GPUSCOPE_UNLIKELY(may_infer && !innermost->depth && !inside_gpuscope) ? &infer_path()
                                                                                     : innermost;
    }

    /// Null if it must be opened slowly.
    GPUSCOPE_ALWAYS_INLINE scope_frame* open_quickly(thread_scopes& thread, scope_node* node,
                                                     unsigned options) {
        scope_frame* const frame = thread.frames.top()->above;
        const u64 phase = measured_.phase();
        if (GPUSCOPE_UNLIKELY(!node || !frame || node->quick_phase != phase)) return nullptr;
        u64 ticks = 0;
        if (!(phase & clock_reading::stopped)) {
            node->calls.add(1);
            ticks = os::read_cycle_counter();
        }
        const u32 resets = node->resets.load(std::memory_order_relaxed);
        thread.frames.push(*frame, *node, {phase, resets, ticks}, options);
        return frame;
    }

    /// Not if anyone must hear of its calls, or if its parent must be inferred each time.
    bool may_open_quickly(const thread_scopes& thread, const scope_node& node,
                          clock_reading now) const {
        return !node.is_watched && !trace_ && !tool_.is_named() &&
               (now.is_stopped() || clock_.counts_cycles()) &&
               (node.parent->depth || !thread.works_for_caller);
    }

    GPUSCOPE_NOINLINE scope_frame* open_slowly(thread_scopes& thread, scope_node& node, text name,
                                               unsigned options) noexcept {
        const bool is_detached = (options & abi::scope_options::detached) != 0;
        const bool is_timed = (options & abi::scope_options::borrowed) == 0;
        bool is_watched = false;
        if (node.is_watched && !inside_gpuscope && !stopped())
            guarded([&] { is_watched = watcher_.on_begin(watcher_.subject); });
        scope_frame* frame = thread.frames.take_spare(is_detached);
        if (!frame) frame = make_frame(thread, is_detached);
        if (!frame) {
            if (is_watched) end_watched_call();
            return frame;
        }
        clock_reading now = measured_.read(clock_);
        node.follow_resets(now.resets);
        if (is_timed && !now.is_stopped()) node.calls.add(1);
        order_for_handlers();
        if (may_open_quickly(thread, node, now)) node.quick_phase = now.phase;
        now.phase |= is_timed ? scope_frame::opened_slowly : scope_frame::is_untimed;
        is_detached ? frame->fill(node, now, options)
                    : thread.frames.push(*frame, node, now, options);
        if (options & abi::scope_options::takes_work) thread.add_taker(*frame);
        frame->is_watched = is_watched;
        frame->tool_range = frame->tool_depth = 0;
        if (is_timed && !(options & abi::scope_options::from_nvtx) && may_call_tool())
            guarded([&] { tool_.begin(thread, *frame, *node.path, name); });
        return frame;
    }

    GPUSCOPE_COLD scope_frame* make_frame(thread_scopes& thread, bool is_detached) noexcept {
        if (!may_allocate()) return nullptr;
        guarded([&] { thread.frames.make_room(thread.memory, is_detached); });
        scope_frame* const frame = thread.frames.take_spare(is_detached);
        if (!frame) ++skipped_in_flight_;
        return frame;
    }

    GPUSCOPE_NOINLINE scope_frame* enter_slowly(abi::scope_site& site, scope_path* parent,
                                                unsigned options) noexcept {
        if (options & abi::scope_options::borrowed) return parent ? borrow(*parent) : nullptr;
        const bool is_first = !this_thread.scopes;
        if (is_first && !adopt_thread()) return nullptr;
        thread_scopes& thread = *this_thread.scopes;
        scope_path* const innermost = parent_on(thread);
        if (!parent && innermost->other && !(options & abi::scope_options::detached)) {
            scope_node& around = thread.frames.innermost();  // its time is running already
            around.follow_resets(measured_.resets());
            around.calls.add(measured_.is_stopped() ? 0 : 1);
            return nullptr;
        }
        scope_node* const node = node_named(site, parent ? *parent : *innermost, options);
        scope_frame* frame =
            open_quickly(thread, options & abi::scope_options::detached ? nullptr : node, options);
        if (node && !frame)
            frame = open_slowly(thread, *node, {site.name, site.name_size}, options);
        if (is_first) guarded(on_first_scope_);
        return frame;
    }

    /// Takes the lock only for a name that this thread has not seen there, in any of its forms.
    scope_node* node_named(abi::scope_site& site, scope_path& parent, unsigned options) {
        const thread_scopes& thread = *this_thread.scopes;
        const text given(site.name, site.name_size);
        const bool is_exact = (options & abi::scope_options::exact_name) != 0;
        const text name = is_exact ? given : without_operator_ids(given);
        const bool may_fold = !is_exact && !(watcher_.on_begin && name == watcher_.name);
        scope_node* node = thread.find_known(&parent, name);
        if (!node && may_fold) node = thread.find_folded(&parent, name);
        if (!node) node = add_node(site, parent, name, may_fold);
        if (node && is_exact && !node->path->other)
            store_release<const void*>(site.interned, node->name);
        return node;
    }

    GPUSCOPE_COLD scope_node* add_node(const abi::scope_site& site, scope_path& parent, text name,
                                       bool may_fold) noexcept {
        scope_node* node = nullptr;
        if (!may_allocate()) return node;
        guarded([&] {
            const os::lock held(mutex_);
            scope_path& path = paths_.place(parent, name, may_fold, site.file, site.line);
            if (trace_) trace_->wanted.passes(path);  // the first answer takes memory
            node = this_thread.scopes->find(&parent, *path.name);
            if (!node) node = &add_node(parent, *path.name, path);
        });
        return node;
    }

    GPUSCOPE_COLD scope_node& add_node(const scope_path& parent, const scope_name& name,
                                       scope_path& path) {
        auto& node = this_thread.scopes->memory.make<scope_node>();
        node.parent = &parent;
        node.name = &name;
        node.path = &path;
        node.is_watched = watcher_.on_begin && &name != &itself_ &&
                          (name.value == watcher_.name || path.kind.load()->value == watcher_.name);
        return this_thread.scopes->add(node);
    }

    /// The calling thread's counters for a path that it has not entered by name. May be null.
    GPUSCOPE_NOINLINE scope_node* node_of(scope_path& path) noexcept {
        if (!this_thread.scopes) {
            if (!adopt_thread()) return nullptr;
            guarded(on_first_scope_);
        }
        scope_node* node = this_thread.scopes->find(&path, itself_);
        if (node || !may_allocate()) return node;
        guarded([&] {
            const os::lock held(mutex_);
            node = &add_node(path, itself_, path);
        });
        return node;
    }

    /// Puts a path on the calling thread's stack without counting a call.
    GPUSCOPE_NOINLINE scope_frame* borrow(scope_path& path) noexcept {
        scope_node* const node = node_of(path);
        return node ? open_slowly(*this_thread.scopes, *node, {}, abi::scope_options::borrowed)
                    : nullptr;
    }

    // Closing.

    /// Only its owner may write a thread's counters, so a scope that ends on another thread adds to
    /// that thread's.
    GPUSCOPE_NOINLINE void leave_slowly(scope_frame& frame) noexcept {
        const clock_reading now = measured_.read(clock_);
        thread_scopes& owner = *frame.owner;
        const bool is_own = &owner == this_thread.scopes;
        scope_node* node = frame.node;
        // A frame is closed already if it was shared with a scope that outlived its handler.
        if (!node || (!is_own && (stopped() || !owner.timer))) return;
        scope_path& path = *node->path;
        const clock_reading began = frame.began();
        const bool is_timed = !frame.has(scope_frame::is_untimed);
        const bool is_stacked = (frame.options & abi::scope_options::detached) == 0;
        const bool opened_slowly = frame.has(scope_frame::opened_slowly);
        const bool is_watched = opened_slowly && frame.is_watched;
        const u64 tool_range = opened_slowly ? frame.tool_range : 0;
        if (is_timed && is_stacked) check_order(frame, path, is_own);
        is_own ? owner.frames.close(frame, !is_stacked)
               : frame.node.store(nullptr, std::memory_order_release);

        const measured_call call = measured_.measure(began, now);
        if (is_own && is_stacked) owner.note_span(&path, call.ticks, now.ticks);
        if (!is_timed) return;
        if (!is_own) node = node_of(path);
        if (node) {
            node->follow_resets(now.resets);
            node->calls.add(call.counts_late ? 1 : 0);
            node->ticks.add(call.ticks);
            if (call.is_whole) add_duration(*node, call.ticks);
        }
        if (trace_) trace_->add_scope({&path, began.ticks, now.ticks}, owner.id);
        if (may_call_tool()) guarded([&] { nvtx_tool::end(this_thread.scopes, tool_range); });
        if (is_watched) end_watched_call();
    }

    /// Notes a scope that ends while one which began after it is open, or on another thread.
    GPUSCOPE_NOINLINE void check_order(const scope_frame& frame, const scope_path& path,
                                       bool is_own) {
        unsigned options = frame.options;
        bool is_taken_for_parent = !is_own;
        for (const scope_frame* at = &frame; is_own;) {
            if (at == frame.owner->frames.top() || !(at = at->above)) return;
            const scope_node* const later = at->node;
            if (!later) continue;
            if (at->has(scope_frame::is_untimed)) return;
            is_taken_for_parent = later->parent == &path;
            options |= at->options;
            break;
        }
        const scope_name& kind = *path.kind;
        if (!kind.ends_out_of_order) kind.ends_out_of_order = true;
        if (!is_taken_for_parent) return;
        if (!kind.overlaps) kind.overlaps = true;
        if (!overlapped_ && !(options & abi::scope_options::from_nvtx)) overlapped_ = &kind;
    }

    /// One that is long, or unlike the latest. `ticks` is negative if the counter stepped back.
    GPUSCOPE_NOINLINE void add_uncommon_call(scope_node& node, i64 ticks, u64 now) noexcept {
        ticks = larger<i64>(ticks, 0);
        node.ticks.add(ticks);
        add_duration(node, ticks);
        this_thread.scopes->note_span(node.path, ticks, now);
    }

    GPUSCOPE_NOINLINE void add_duration(scope_node& node, i64 ticks) noexcept {
        if (!node.durations.add_quickly(ticks) && !node.durations.add(ticks))
            add_new_duration(node, ticks);
    }

    GPUSCOPE_COLD void add_new_duration(scope_node& node, i64 ticks) noexcept {
        if (stopped() || inside_gpuscope ||
            os::find_interruption() == os::interruption::in_allocator)
            return;
        guarded_quickly([&] { node.durations.add_with_memory(this_thread.scopes->memory, ticks); });
    }

    GPUSCOPE_COLD void end_watched_call() noexcept {
        if (!stopped()) guarded([this] { watcher_.on_end(watcher_.subject); });
    }

    bool may_call_tool() const {
        return tool_.is_named() && !inside_gpuscope &&
               os::find_interruption() == os::interruption::none;
    }

    // Threads.

    /// False in code of the host's that we have called, such as its operator new, and in a signal
    /// handler that has interrupted us or the allocator.
    GPUSCOPE_COLD bool may_allocate() noexcept {
        if (stopped()) return on_late_scope_(), false;
        const os::interruption interrupted = os::find_interruption();
        const bool may = !inside_gpuscope && interrupted != os::interruption::in_allocator;
        if (!may && interrupted != os::interruption::none) ++skipped_in_handlers_;
        return may;
    }

    /// A new thread carries on in the tree of one that has ended. So ended threads stay in the
    /// totals, and memory follows the most threads alive at once.
    GPUSCOPE_COLD bool adopt_thread() noexcept {
        if (!may_allocate()) return false;
        guarded([this] {
            const os::lock held(mutex_);
            thread_scopes* const thread = take_idle_or_new();
            thread->works_for_caller = role() == thread_role::works_for_caller;
            thread->adopt();
            thread->has_launched = this_thread.has_launched;
            thread->has_ended = false;
            this_thread.scopes = thread;
            exit_hook_.arm(thread);
        });
        return this_thread.scopes != nullptr;
    }

    GPUSCOPE_COLD thread_scopes* take_idle_or_new() {
        thread_scopes** idle = &idle_;
        while (*idle && (*idle)->frames.innermost().path->depth) idle = &(*idle)->next_idle;
        if (thread_scopes* const thread = *idle) {
            *idle = thread->next_idle;
            return thread;
        }
        auto* const thread = new thread_scopes(root(), clock_.rough_ticks_per_us());
        thread->timer = this;
        thread->next = threads_;
        return threads_ = thread;
    }

    GPUSCOPE_COLD static void on_thread_exit(void* scopes) noexcept {
        thread_scopes& thread = *static_cast<thread_scopes*>(scopes);
        scope_timer& timer = *thread.timer;
        timer.set_current(nullptr);
        this_thread.scopes = nullptr;
        thread.has_ended = true;
        if (timer.stopped()) return;
        guarded_quickly([&] {
            const os::lock held(timer.mutex_);
            thread.next_idle = timer.idle_;
            timer.idle_ = &thread;
        });
    }

    measured_clock measured_;
    void (*on_first_scope_)();
    void (*on_late_scope_)();
    trace_feed* trace_;
    scope_watcher watcher_;
    nvtx_tool tool_;
    /// The name under which `node_of` finds its nodes.
    const scope_name itself_{"(itself)", 3};
    os::thread_exit_hook exit_hook_{on_thread_exit};
    thread_scopes* idle_ = nullptr;
    std::atomic<i64> skipped_in_handlers_{0}, skipped_in_flight_{0};
    std::atomic<const scope_name*> overlapped_{nullptr};
};

GPUSCOPE_END_DETAIL
