// In a DLL on Windows the runtime finishes starting on a thread, once the loader's lock is free.
#pragma once

#include <atomic>

#include "../platform/threads.hpp"

GPUSCOPE_BEGIN_DETAIL

class late_start {
public:
    /// Waits, so that work which the caller is about to launch is seen, and so that the end of the
    /// process does not cut the start-up snapshot off.
    void await() noexcept {
        if (os::on_windows && is_pending_.load(std::memory_order_acquire)) wait();
    }

    void end() { is_pending_ = false; }

private:
    GPUSCOPE_COLD void wait() noexcept {
        const saved_errors saved;
        if (os::holds_loader_lock()) return;
        os::wait_until(5 * second, [this] { return !is_pending_; });
        end();  // a start that is overdue holds up no later caller
    }

    std::atomic<bool> is_pending_{true};
};

GPUSCOPE_END_DETAIL
