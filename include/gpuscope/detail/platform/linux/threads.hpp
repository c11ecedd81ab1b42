#pragma once

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <initializer_list>

#include "../guard.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// Threads start and work while another holds the loader's lock, and until the process is gone.
constexpr bool holds_loader_lock() { return false; }
constexpr bool in_teardown() { return false; }

/// Unlike std::mutex it cannot throw, and spares every build the cost of <mutex>.
class mutex {
public:
    void lock() { ::pthread_mutex_lock(&native_); }
    bool try_lock() { return ::pthread_mutex_trylock(&native_) == 0; }
    void unlock() { ::pthread_mutex_unlock(&native_); }

private:
    pthread_mutex_t native_ = PTHREAD_MUTEX_INITIALIZER;
};

GPUSCOPE_COLD inline void sleep_ns(i64 duration) {
    const cancellation_deferred deferred;
    const timespec span{duration / second, duration % second};
    ::nanosleep(&span, nullptr);
}

constexpr int futex_wait_private = 128, futex_wake_private = 129;

/// A sleep of one thread that another can cut short, also from a signal handler.
class wakeable_sleep {
public:
    /// Returns at once if `wake` has been called since the last sleep.
    GPUSCOPE_COLD void sleep(i64 duration) {
        const timespec span{duration / second, duration % second};
        ::syscall(SYS_futex, &woken_, futex_wait_private, 0, &span);
        woken_ = 0;
    }

    GPUSCOPE_COLD void wake() {
        woken_ = 1;
        ::syscall(SYS_futex, &woken_, futex_wake_private, 1);
    }

private:
    std::atomic<u32> woken_{0};
};

/// For the locks that every launch takes, and holds for a moment. A waiter looks again and again,
/// so there is no wake-up to lose, and a plain store releases the lock. Waking a sleeper safely
/// would take an atomic exchange, which adds a tenth to our share of a CUDA launch.
class brief_mutex {
public:
    void lock() {
        if (!try_lock()) wait();
    }
    bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
    void unlock() { held_.store(false, std::memory_order_release); }

private:
    /// Spins for about as long as the lock is usually held, and then lets its holder run.
    GPUSCOPE_COLD void wait() {
        for (;; sleep_ns(10'000)) {
            for (int spins = 0; spins < 4000; ++spins) {
                if (!held_.load(std::memory_order_relaxed) && try_lock()) return;
            }
        }
    }

    std::atomic<bool> held_{false};
};

inline u32 thread_id() { return static_cast<u32>(::syscall(SYS_gettid)); }

/// Ends in a NUL.
struct thread_name {
    char letters[16];
};

/// Of the calling thread. Safe in a signal handler.
GPUSCOPE_COLD inline thread_name name_of_thread() {
    thread_name name{};
    ::prctl(PR_GET_NAME, name.letters);
    return name;
}

inline u32 main_thread_id() { return static_cast<u32>(::getpid()); }
inline bool on_main_thread() { return thread_id() == main_thread_id(); }

/// How many threads the process has at this instant; 0 without /proc. It takes no descriptor.
GPUSCOPE_COLD inline i64 thread_count() {
    struct stat directory {};
    return ::stat("/proc/self/task", &directory) == 0 ? static_cast<i64>(directory.st_nlink) - 2
                                                      : 0;
}

using thread_result = void*;

/// The thread blocks signals, so it takes none of the host's, and a write to a broken pipe cannot
/// kill the process.
GPUSCOPE_COLD inline bool start_joinable_thread(pthread_t& thread, thread_result (*body)(void*),
                                                void* argument) {
    sigset_t all{};
    sigset_t previous{};
    ::sigfillset(&all);
    // A fault is this thread's own, and if blocked would bypass the host's handler for it.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) ::sigdelset(&all, fault);
    ::pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int error = ::pthread_create(&thread, nullptr, body, argument);
    ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return !error;
}

GPUSCOPE_COLD inline bool start_thread(thread_result (*body)(void*), void* argument) {
    pthread_t thread{};
    return start_joinable_thread(thread, body, argument) && ::pthread_detach(thread) == 0;
}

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

}  // namespace os
GPUSCOPE_END_DETAIL
