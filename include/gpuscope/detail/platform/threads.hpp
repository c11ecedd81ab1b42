#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <new>

#include "../base/guard.hpp"
#include "clock.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// Unlike std::mutex it cannot throw, and spares every build the cost of <mutex>.
class mutex {
public:
    void lock() { ::pthread_mutex_lock(&native_); }
    void unlock() { ::pthread_mutex_unlock(&native_); }

private:
    pthread_mutex_t native_ = PTHREAD_MUTEX_INITIALIZER;
};

class lock {
public:
    explicit lock(mutex& held) : held_(held) { held_.lock(); }
    ~lock() { held_.unlock(); }
    lock(const lock&) = delete;
    lock& operator=(const lock&) = delete;

private:
    mutex& held_;
};

GPUSCOPE_COLD inline void sleep_ns(i64 duration) {
    // The system calls that sleep are cancellation points, and unwinding through us would abort.
    int cancel_state = 0;
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const timespec span{duration / second, duration % second};
    ::nanosleep(&span, nullptr);
    ::pthread_setcancelstate(cancel_state, nullptr);
}

/// Paces a polling loop: `while (!done() && limit.wait())`.
class deadline {
public:
    explicit deadline(i64 duration) : end_(steady_ns() + duration) {}

    /// Sleeps a little longer each time; false once the time is up.
    GPUSCOPE_COLD bool wait() {
        if (steady_ns() >= end_) return false;
        sleep_ns(pause_);
        if (pause_ < 5 * millisecond) pause_ += pause_ / 4;
        return true;
    }

private:
    i64 end_;
    i64 pause_ = 20'000;
};

/// Work for one of our threads. `subject` must outlive the process: the thread may be abandoned.
struct task {
    void (*run)(void* subject);
    void* subject;
};

template <auto Method, class T>
task task_of(T& subject) {
    return {[](void* erased) { (static_cast<T*>(erased)->*Method)(); }, &subject};
}

enum class outcome { done, timed_out, no_thread };

/// Runs `work` on a new thread and waits for it at most `limit`. The thread blocks signals, so
/// it takes none of the host's, and a write to a broken pipe cannot kill the process.
GPUSCOPE_COLD inline outcome run_on_thread(task work, i64 limit) {
    struct shared_state {
        task work;
        std::atomic<bool> other_side_left{false};

        void leave() {
            if (other_side_left.exchange(true)) delete this;
        }
    };
    auto* const state = new shared_state{work};
    const auto body = [](void* erased) -> void* {
        auto* const own = static_cast<shared_state*>(erased);
        guarded([own] { own->work.run(own->work.subject); });
        own->leave();
        return nullptr;
    };

    sigset_t all{};
    sigset_t previous{};
    ::sigfillset(&all);
    // A fault is this thread's own, and if blocked would bypass the host's handler for it.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) ::sigdelset(&all, fault);
    ::pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread{};
    const int error = ::pthread_create(&thread, nullptr, body, state);
    ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (error) {
        delete state;
        return outcome::no_thread;
    }
    ::pthread_detach(thread);

    for (deadline end(limit); !state->other_side_left && end.wait();) {
    }
    const bool done = state->other_side_left;
    state->leave();
    return done ? outcome::done : outcome::timed_out;
}

inline bool run_in_background(task work) { return run_on_thread(work, 0) != outcome::no_thread; }

/// Calls a function as each thread that asked for it ends.
class thread_exit_hook {
public:
    explicit thread_exit_hook(void (*on_exit)(void*))
        : valid_(::pthread_key_create(&key_, on_exit) == 0) {}

    void arm(void* argument) const {
        if (valid_) ::pthread_setspecific(key_, argument);
    }

private:
    pthread_key_t key_{};
    bool valid_;
};

inline void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
    ::pthread_atfork(before, in_parent, in_child);
}

/// For a word of a C structure, where std::atomic cannot go.
inline const void* load_acquire(const void* const& word) {
    return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

inline void store_release(const void*& word, const void* value) {
    __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}

}  // namespace os
GPUSCOPE_END_DETAIL
