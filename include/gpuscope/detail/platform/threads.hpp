#pragma once

#include <atomic>
#include <new>

#include "../abi/atomic_word.hpp"
#include "clock.hpp"
#include "guard.hpp"
#include "lock.hpp"
#include "system.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// Paces a polling loop: `while (!done() && limit.wait())`.
class deadline {
public:
    explicit deadline(i64 duration) : end_(steady_ns() + duration) {}

    /// Sleeps a little longer each time; false once the time is up.
    GPUSCOPE_COLD bool wait() {
        const i64 now = steady_ns();
        if (now >= end_ + stopped_ns_) return false;
        sleep_ns(pause_);
        stopped_ns_ += larger<i64>(0, steady_ns() - now - longest_sleep);
        if (pause_ < 5 * millisecond) pause_ += pause_ / 4;
        return true;
    }

    /// Time in which the process was stopped, as by Ctrl-Z or a debugger. It does not count, since
    /// the thread that is waited for was stopped too.
    i64 stopped_ns() const { return stopped_ns_; }

private:
    static constexpr i64 longest_sleep = 100 * millisecond;

    i64 end_;
    i64 stopped_ns_ = 0;
    i64 pause_ = 20'000;
};

/// Polls until `is_done()`, for at most `limit`. Returns whether it is.
template <class IsDone>
GPUSCOPE_ALWAYS_INLINE bool wait_until(i64 limit, IsDone is_done) {
    for (deadline end(limit); !is_done();) {
        if (!end.wait()) return false;
    }
    return true;
}

/// Work for one of our threads. `subject` must outlive the process: the thread may be abandoned.
struct task {
    void (*run)(void* subject);
    void* subject;
};

template <auto Method, class T>
task task_of(T& subject) {
    return {[](void* erased) { (static_cast<T*>(erased)->*Method)(); }, &subject};
}

/// A thread takes itself off this count a moment before it has ended.
inline std::atomic<int> own_thread_count{0};

enum class outcome { done, timed_out, no_thread };

/// Runs `work` on a new thread and waits for it at most `limit`.
GPUSCOPE_COLD inline outcome run_on_thread(task work, i64 limit) {
    struct shared_state {
        task work;
        std::atomic<bool> other_side_left{false};

        void leave() {
            if (other_side_left.exchange(true)) delete this;
        }
    };
    if (limit > 0 ? holds_loader_lock() : in_teardown()) return outcome::no_thread;
    auto* const state = new (std::nothrow) shared_state{work};
    if (!state) return outcome::no_thread;
    const auto body = [](void* erased) -> thread_result {
        auto* const own = static_cast<shared_state*>(erased);
        on_own_thread = true;
        guarded([own] { own->work.run(own->work.subject); });
        own->leave();
        --own_thread_count;
        return {};
    };
    ++own_thread_count;
    if (!start_thread(body, state)) {
        --own_thread_count;
        delete state;
        return outcome::no_thread;
    }
    const bool done = wait_until(limit, [=] { return state->other_side_left.load(); });
    state->leave();
    return done ? outcome::done : outcome::timed_out;
}

inline bool run_in_background(task work) { return run_on_thread(work, 0) != outcome::no_thread; }

/// In a DLL on Windows the runtime finishes starting on a thread, once the loader's lock is free.
class late_start {
public:
    void await() noexcept {
        if (on_windows && is_pending_.load(std::memory_order_acquire)) wait();
    }

    void end() { is_pending_ = false; }

private:
    GPUSCOPE_COLD void wait() noexcept {
        const saved_errors saved;
        if (holds_loader_lock()) return;
        wait_until(5 * second, [this] { return !is_pending_; });
        end();  // a start that is overdue holds up no later caller
    }

    std::atomic<bool> is_pending_{true};
};

/// Gives threads of ours that are ending the time to be gone, since unshare and setns refuse a
/// process with more than one.
GPUSCOPE_COLD inline void await_end_of_own_threads() {
    wait_until(second, [] { return !own_thread_count || thread_count() <= 1; });
    wait_until(20 * millisecond, [] { return thread_count() <= 1; });
}

}  // namespace os
GPUSCOPE_END_DETAIL
