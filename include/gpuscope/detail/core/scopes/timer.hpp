// Times scopes on all threads.
#pragma once

#include <atomic>
#include <cstring>

#include "../../abi/runtime_table.hpp"
#include "../../platform/signals.hpp"
#include "../../platform/threads.hpp"
#include "thread_scopes.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Is told of each call of the scopes with one name, on the thread that begins or ends it. No lock
/// is held, so it may pause and resume.
struct scope_watcher {
    text name;
    void* subject = nullptr;
    /// Just before the call begins. Returns whether `on_end` is wanted for this call.
    bool (*on_begin)(void* subject) = nullptr;
    /// Just after its time has been added.
    void (*on_end)(void* subject) = nullptr;
};

class scope_timer {
public:
    /// `on_first_scope` is called as each thread has opened its first, and `on_late_scope` for
    /// new ones after `stop`. `trace` may be null.
    GPUSCOPE_COLD scope_timer(void (*on_first_scope)(), void (*on_late_scope)(), trace_feed* trace)
        : on_first_scope_(on_first_scope), on_late_scope_(on_late_scope), trace_(trace) {}

    const os::tick_clock& clock() const { return clock_; }
    scope_path& root() { return paths_.root(); }

    /// After this no lock is taken on behalf of a scope, as a forked child requires.
    void stop() {
        stopped_.store(true, std::memory_order_relaxed);
        if (trace_) trace_->queue.close();
    }
    bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

    bool paused() const { return paused_.load(std::memory_order_relaxed); }

    /// Scopes that a signal handler opened at a moment when no memory could be had for them.
    i64 skipped_in_handlers() const { return skipped_in_handlers_; }

    bool is_unlocked() { return os::is_free(mutex_); }

    /// A fork copies the paths, so no other thread may be changing them.
    bool try_lock_for_fork() { return mutex_.try_lock(); }
    void unlock_after_fork() { mutex_.unlock(); }

    /// In a forked child, the scopes that are open are the parent's. Allocates nothing.
    GPUSCOPE_COLD void leave_parents_scopes() {
        this_thread = nullptr;
        exit_hook_.arm(nullptr);
    }

    /// So are all figures so far. Call with the lock for the fork held. Allocates nothing.
    GPUSCOPE_COLD void forget_parent() {
        for (thread_scopes* thread = threads_; thread; thread = thread->next)
            thread->timer = nullptr;
        threads_ = idle_ = nullptr;
        skipped_in_handlers_ = 0;
        for (scope_path* path = &root(); path; path = path->next_in_tree()) path->correction = {};
    }

    GPUSCOPE_ALWAYS_INLINE scope_frame* enter(abi::scope_site& site) noexcept {
        thread_scopes* const thread = this_thread;
        const auto* const name = static_cast<const scope_name*>(load_acquire(site.interned));
        if (thread && name) {
            scope_node* const node = thread->find(thread->innermost().path, *name);
            if (node) return thread->open(*node, clock_);
        }
        return enter_first_time(site, nullptr);
    }

    GPUSCOPE_ALWAYS_INLINE scope_frame* enter(text name, scope_path* parent, const char* file,
                                              int line, unsigned /*options*/ = 0) noexcept {
        if (thread_scopes* const thread = this_thread) {
            const scope_path* const innermost = thread->innermost().path;
            const u64 hash = hash_bytes(name.data(), name.size());
            scope_node* const node = thread->find(
                parent ? parent : innermost, hash,
                [&](const scope_name& known) { return known.hash == hash && known.value == name; });
            if (node) return thread->open(*node, clock_);
        }
        abi::scope_site site{name.data(), name.size(), file, line, nullptr};
        return enter_first_time(site, parent);
    }

    GPUSCOPE_ALWAYS_INLINE void leave(scope_frame& frame) noexcept {
        const u64 now = clock_.now();
        if (frame.owner == this_thread) {
            frame.owner->close(frame, now);
        } else {
            leave_on_another_thread(frame, now);
        }
    }

    scope_path& current() noexcept { return this_thread ? *this_thread->innermost().path : root(); }

    /// Where a wait or an allocation of the calling thread belongs, and where a launch does.
    scope_path& path_of_work() noexcept { return current(); }
    scope_path& path_of_launch() noexcept { return current(); }

    void set_current(scope_path*) noexcept {}

    /// Call before the first scope.
    void watch(const scope_watcher& watcher) { watcher_ = watcher; }

    /// Where a graph's kernel belongs: `launched_in`, followed by the scopes of `captured_in` that
    /// were opened since the capture began.
    GPUSCOPE_COLD scope_path& path_in_graph(scope_path& launched_in,
                                            const scope_path& capture_began_in,
                                            const scope_path& captured_in) {
        for (const scope_path* at = &capture_began_in; at; at = at->parent) {
            if (at == &captured_in) return launched_in;
        }
        scope_path& parent = path_in_graph(launched_in, capture_began_in, *captured_in.parent);
        const os::lock held(mutex_);
        return paths_.child(parent, captured_in.name, captured_in.file.data(), captured_in.line);
    }

    /// Whether the calling thread's previous launch was long enough ago to ask where it has been.
    bool note_launch(u64 queued_ns) {
        return GPUSCOPE_LIKELY(this_thread) && this_thread->note_launch(queued_ns, clock_);
    }
    void history_of_launch(scope_history& history) { this_thread->history_of_launch(history); }

    void declare_work(double bytes, double flops) noexcept {
        if (!this_thread && may_allocate())
            guarded([this] {
                adopt_thread();
                on_first_scope_();
            });
        if (!this_thread) return;
        constexpr double limit = 1e30;  // also false for NaN
        scope_node& node = this_thread->innermost();
        if (bytes > 0 && bytes < limit) node.declared_bytes.add(bytes);
        if (flops > 0 && flops < limit) node.declared_flops.add(flops);
    }

    // Threads never learn of a pause or a reset. Their counters run on, and what they gained
    // meanwhile is subtracted.

    GPUSCOPE_COLD void pause() {
        const os::lock held(mutex_);
        stop_counting();
        paused_ = true;
    }

    GPUSCOPE_COLD void resume() {
        const os::lock held(mutex_);
        if (!paused_.exchange(false) || frozen_) return;
        if (trace_) trace_->paused_at = trace_feed::not_paused;
        fold_into_corrections(paused_at_, -1);
    }

    /// Host times stay as they are for good, while launches and records still count.
    GPUSCOPE_COLD void freeze() {
        const os::lock held(mutex_);
        stop_counting();
        frozen_ = true;
    }

    GPUSCOPE_COLD void reset() {
        const os::lock held(mutex_);
        for (scope_path* path = &root(); path; path = path->next_in_tree()) path->correction = {};
        paused_at_ = 0;  // every scope open now, or at the next resume, counts as one call
        if (!is_counting_stopped()) fold_into_corrections(0, -1);
    }

    GPUSCOPE_COLD void trace_open_scopes() {
        const os::lock held(mutex_);
        const u64 now = clock_.now();
        for (const thread_scopes* thread = threads_; thread; thread = thread->next)
            thread->trace_open_scopes(now);
    }

    /// No path is added while the result lives.
    os::lock<os::mutex> lock_paths() { return os::lock(mutex_); }

    /// Call these two with the paths locked.
    const scope_paths& paths() const { return paths_; }

    /// By the paths' numbers.
    GPUSCOPE_COLD list<host_totals> read_host_totals(arena& memory) const {
        const list<host_totals> totals = memory.make_list<host_totals>(paths_.size());
        const u64 now = clock_.now();
        for (const thread_scopes* thread = threads_; thread; thread = thread->next) {
            thread->visit_totals(now, never, [&](const scope_path& path, const host_totals& own) {
                if (!is_counting_stopped()) totals.items[path.number].add(own);
                totals.items[path.number].open += own.open;
            });
        }
        for (const scope_path* path = &paths_.root(); path; path = path->next_in_tree())
            totals.items[path->number].add(path->correction);
        return totals;
    }

private:
    static constexpr u64 never = ~u64{0};
    static inline thread_local thread_scopes* this_thread = nullptr;

    bool is_counting_stopped() const { return paused() || frozen_; }

    GPUSCOPE_COLD void stop_counting() {
        if (is_counting_stopped()) return;
        paused_at_ = clock_.now();
        if (trace_) trace_->paused_at = paused_at_;
        fold_into_corrections(never, +1);
    }

    /// False in code of the host's that we have called, such as its operator new, and in a signal
    /// handler that has interrupted us or the allocator.
    GPUSCOPE_COLD bool may_allocate() noexcept {
        if (stopped()) return on_late_scope_(), false;
        const os::interruption interrupted = os::find_interruption();
        const bool may = !inside_gpuscope && interrupted != os::interruption::in_allocator;
        if (!may && interrupted != os::interruption::none) ++skipped_in_handlers_;
        return may;
    }

    GPUSCOPE_COLD scope_frame* enter_first_time(abi::scope_site& site,
                                                scope_path* parent) noexcept {
        scope_frame* frame = nullptr;
        if (!may_allocate()) return frame;
        guarded([&] {
            const bool is_first = !this_thread;
            if (is_first) adopt_thread();
            thread_scopes& thread = *this_thread;
            scope_node& innermost = thread.innermost();
            if (!parent && innermost.path->other) {
                innermost.calls.add(1);  // its time is running already
            } else {
                frame = thread.open(node_for(site, parent ? *parent : *innermost.path), clock_);
            }
            if (is_first) on_first_scope_();
        });
        return frame;
    }

    GPUSCOPE_COLD scope_node& node_for(abi::scope_site& site, scope_path& parent) {
        const os::lock held(mutex_);
        const scope_name* name =
            paths_.intern({site.name, site.name_size}, hash_bytes(site.name, site.name_size));
        store_release<const void*>(site.interned, name);
        scope_path& path = paths_.child(parent, name, site.file, site.line);
        if (trace_) trace_->wanted.passes(path);  // the first answer takes memory
        scope_node* const known = this_thread->find(&parent, *path.name);
        return known ? *known : this_thread->add(parent, *path.name, path);
    }

    /// Coroutines can close a scope on another thread. Only its owner may write the counters, so
    /// the time goes into the path's correction.
    GPUSCOPE_COLD void leave_on_another_thread(scope_frame& frame, u64 now) noexcept {
        if (stopped() || !frame.owner->timer) return;
        frame.owner->trace_until(frame, now);
        guarded_quickly([&] {
            const os::lock held(mutex_);
            scope_path& path = *frame.node.load(std::memory_order_acquire)->path;
            if (!is_counting_stopped()) path.correction.ticks += thread_scopes::elapsed(frame, now);
            frame.node.store(nullptr, std::memory_order_release);
        });
    }

    /// A new thread carries on in the tree of one that has ended. So ended threads stay in the
    /// totals, and memory follows the most threads alive at once.
    GPUSCOPE_COLD void adopt_thread() {
        const os::lock held(mutex_);
        thread_scopes** idle = &idle_;
        while (*idle && (*idle)->innermost().path != &root()) idle = &(*idle)->next_idle;
        thread_scopes* thread = *idle;
        if (thread) {
            *idle = thread->next_idle;
        } else {
            thread = new thread_scopes(root(), clock_.rough_ticks_per_us(), trace_);
            thread->timer = this;
            thread->next = threads_;
            threads_ = thread;
        }
        thread->adopt();
        this_thread = thread;
        exit_hook_.arm(thread);
    }

    GPUSCOPE_COLD static void on_thread_exit(void* scopes) noexcept {
        scope_timer& timer = *static_cast<thread_scopes*>(scopes)->timer;
        this_thread = nullptr;
        if (timer.stopped()) return;
        guarded_quickly([&] {
            const os::lock held(timer.mutex_);
            static_cast<thread_scopes*>(scopes)->next_idle = timer.idle_;
            timer.idle_ = static_cast<thread_scopes*>(scopes);
        });
    }

    /// While paused, a correction holds the whole total; otherwise the total less the counters.
    GPUSCOPE_COLD void fold_into_corrections(u64 uncounted_since, int sign) {
        const u64 now = clock_.now();
        for (const thread_scopes* thread = threads_; thread; thread = thread->next) {
            thread->visit_totals(
                now, uncounted_since,
                [=](scope_path& path, const host_totals& own) { path.correction.add(own, sign); });
        }
    }

    os::tick_clock clock_;
    void (*on_first_scope_)();
    void (*on_late_scope_)();
    trace_feed* trace_;
    scope_watcher watcher_;
    std::atomic<bool> stopped_{false};
    os::thread_exit_hook exit_hook_{on_thread_exit};
    os::mutex mutex_;
    scope_paths paths_;
    thread_scopes* threads_ = nullptr;
    thread_scopes* idle_ = nullptr;
    std::atomic<i64> skipped_in_handlers_{0};
    /// Written under the lock, and read by launches without it.
    std::atomic<bool> paused_{false};
    bool frozen_ = false;
    u64 paused_at_ = 0;
};

GPUSCOPE_END_DETAIL
