// The boundary between the host and our code.
#pragma once

#include <atomic>
#include <cerrno>

#include "types.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Set while this thread runs our code, which may call back into the host (its operator new) or a
/// vendor. Scopes and vendor calls seen meanwhile are ours, not the program's.
inline thread_local bool inside_gpuscope = false;

/// How many steps were given up, nearly always for lack of memory. The report says so.
inline std::atomic<i64> abandoned_steps{0};

/// Runs `step` so that neither an exception nor a change of errno reaches the host.
template <class Step>
GPUSCOPE_ALWAYS_INLINE void guarded(Step step) noexcept {
    const int saved_errno = errno;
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
    errno = saved_errno;
}

GPUSCOPE_END_DETAIL
