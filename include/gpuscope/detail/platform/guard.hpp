// The boundary between the host and our code.
#pragma once

#include <atomic>
#include <cerrno>

#include "../base/types.hpp"

#if defined(_WIN32)
#include "windows/api.hpp"
#endif

GPUSCOPE_BEGIN_DETAIL

/// Set while this thread runs our code, which may call back into the host (its operator new) or a
/// vendor. Scopes and vendor calls seen meanwhile are ours, not the program's.
inline thread_local bool inside_gpuscope = false;

/// How many steps were given up, nearly always for lack of memory. The report says so.
inline std::atomic<i64> abandoned_steps{0};

/// Puts back the error codes that the host may be about to read.
struct saved_errors {
    int number = errno;
#if defined(_WIN32)
    win32::dword last_error = win32::GetLastError();

    ~saved_errors() {
        errno = number;
        win32::SetLastError(last_error);
    }
#else
    ~saved_errors() { errno = number; }
#endif
};

/// Runs `step` so that neither an exception nor a change of error codes reaches the host.
template <class Step>
GPUSCOPE_ALWAYS_INLINE void guarded(Step step) noexcept {
    const saved_errors saved;
    const bool was_inside = inside_gpuscope;
    inside_gpuscope = true;
#if defined(__cpp_exceptions)
    try {
        step();
    } catch (...) {
        abandoned_steps.fetch_add(1, std::memory_order_relaxed);
    }
#else
    step();
#endif
    inside_gpuscope = was_inside;
}

GPUSCOPE_END_DETAIL
