#pragma once

#include <atomic>
#include <type_traits>

#include "../base/types.hpp"

GPUSCOPE_BEGIN_DETAIL

/// A number that one thread adds to and any thread may read. That thread's signal handlers may add
/// to a whole number too.
template <class T>
class owned_counter {
public:
    void add(T amount) {
        if constexpr (std::is_integral_v<T>) {
#if defined(__linux__) && defined(__x86_64__)
            // One instruction, which no signal can split, and without the price of a bus lock.
            __asm__ volatile("add{q %1, %0| %0, %1}"
                             : "+m"(value_)
                             : "er"(amount)
                             : "cc", "memory");
            return;
#elif defined(__linux__)
            value_.fetch_add(amount, std::memory_order_release);
            return;
#endif
        }
        value_.store(value_.load(std::memory_order_relaxed) + amount, std::memory_order_release);
    }

    void clear() { value_.store(T{}, std::memory_order_relaxed); }

    T read() const { return value_.load(std::memory_order_acquire); }

private:
    std::atomic<T> value_{};
};

GPUSCOPE_END_DETAIL
