// Says to which scope a thread's work belongs. The timer keeps the threads and paths that it reads.
#pragma once

#include <atomic>

#include "../../platform/signals.hpp"
#include "../../platform/threads.hpp"
#include "other_threads.hpp"

GPUSCOPE_BEGIN_DETAIL

class scope_attribution {
public:
    const os::tick_clock& clock() const { return clock_; }
    scope_path& root() { return paths_.root(); }
    bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

    /// No path is added while the result lives.
    os::lock<os::mutex> lock_paths() { return os::lock(mutex_); }

    /// The calling thread's innermost scope.
    scope_path& current() noexcept {
        thread_scopes* const thread = this_thread.scopes;
        return thread ? *thread->frames.innermost().path : root();
    }

    /// That, or for a thread without one the inferred row of the thread that it works for. This and
    /// the next two may take the lock of the paths.
    scope_path& path_of_work() noexcept {
        thread_scopes* const thread = this_thread.scopes;
        scope_path& own = thread ? thread->path_of_work() : root();
        return GPUSCOPE_LIKELY(own.depth) ? own : infer_path();
    }

    scope_path& path_of_launch() noexcept {
        if (GPUSCOPE_UNLIKELY(!this_thread.has_launched)) {
            this_thread.has_launched = true;
            if (this_thread.scopes) this_thread.scopes->has_launched = true;
        }
        return path_of_work();
    }

    /// A thread that only waits, as a watchdog does, holds up no other thread's scope.
    scope_path& path_of_wait() noexcept {
        return this_thread.has_launched ? path_of_work() : current();
    }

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
        return paths_.place_like(parent, captured_in);
    }

    /// Whether the calling thread's previous launch was long enough ago to ask where it has been.
    bool note_launch(u64 queued_ns, const scope_path& launched_in) {
        return GPUSCOPE_LIKELY(this_thread.scopes || launched_in.depth) &&
               this_thread.launches.note(queued_ns, clock_);
    }

    /// Empty if the time since the previous launch was all spent in the current scope.
    void history_of_launch(scope_history& history) {
        const thread_scopes* const own = this_thread.scopes;
        const bool is_on_its_own = current().depth && !own->works_for_caller;
        const served_thread served =
            is_on_its_own ? served_thread{} : thread_worked_for(threads_, own, role());
        scope_path& inferred = inferred_under(served.innermost);
        build_history(own, served.thread, root(), inferred, this_thread.launches, history);
        const scope_path& usual = current().depth ? current() : inferred;
        if (history.count == 1 && history.steps[0].path == &usual) history.count = 0;
    }

protected:
    struct thread_state {
        thread_scopes* scopes;
        thread_role role;
        bool has_launched;
        launch_times launches;
    };
    static inline thread_local thread_state this_thread{};

    thread_role role() const {
        if (this_thread.role == thread_role::unknown) this_thread.role = find_role(main_thread_);
        return this_thread.role;
    }

    /// Where the work of the calling thread belongs while it has no scope open.
    GPUSCOPE_NOINLINE scope_path& infer_path() noexcept {
        return inferred_under(thread_worked_for(threads_, this_thread.scopes, role()).innermost);
    }

    os::tick_clock clock_;
    u32 main_thread_ = os::main_thread_id();
    std::atomic<bool> stopped_{false};
    os::mutex mutex_;
    scope_paths paths_;
    /// Grows at the front under the lock, and is read without it.
    std::atomic<thread_scopes*> threads_{nullptr};

private:
    scope_path& inferred_under(scope_path* served) noexcept {
        if (!served) return root();
        if (!served->inferred_child) add_inferred_child(*served);
        scope_path* const child = served->inferred_child;
        return child ? *child : root();
    }

    /// This must also work in a vendor's callback, which is guarded already.
    GPUSCOPE_COLD void add_inferred_child(scope_path& parent) noexcept {
        if (stopped() || os::find_interruption() != os::interruption::none) return;
        guarded([&] {
            const os::lock held(mutex_);
            parent.inferred_child = &paths_.inferred_child(parent);
        });
    }
};

GPUSCOPE_END_DETAIL
