#pragma once

#include <ctime>

#include "files.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

GPUSCOPE_NOINLINE inline i64 read_clock_ns(clockid_t which) {
    timespec now{};
    ::clock_gettime(which, &now);
    return now.tv_sec * second + now.tv_nsec;
}

inline i64 steady_ns() { return read_clock_ns(CLOCK_MONOTONIC); }

/// Changes only when the time of day is set, or the machine sleeps.
GPUSCOPE_COLD inline i64 time_of_day_offset_ns() {
    i64 offset = INT64_MIN;
    for (int attempt = 0; attempt < 3; ++attempt) {  // a delay between the two makes it smaller
        const i64 time_of_day = read_clock_ns(CLOCK_REALTIME);
        const i64 seen = time_of_day - steady_ns();
        if (seen > offset) offset = seen;
    }
    return offset;
}

/// Not slewed to follow a time server. Level Zero gives host times on this clock.
inline i64 raw_steady_ns() { return read_clock_ns(CLOCK_MONOTONIC_RAW); }

#if defined(__x86_64__)
inline u64 read_cycle_counter() { return __builtin_ia32_rdtsc(); }
inline u64 rough_cycles_per_us() { return 3000; }

/// The kernel keeps time by the counter only while it is steady and agrees across cores.
GPUSCOPE_COLD inline bool cycle_counter_is_trustworthy() {
    arena memory;
    const char* const path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    return trim(read_small_file(memory, path)) == "tsc";
}
#elif defined(__aarch64__)
inline u64 read_cycle_counter() {
    u64 value = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
    return value;
}

inline u64 rough_cycles_per_us() {
    u64 hertz = 0;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return hertz / 1'000'000;
}

/// The architecture requires one fixed frequency for all cores.
inline bool cycle_counter_is_trustworthy() { return true; }
#else
inline u64 read_cycle_counter() { return 0; }
inline u64 rough_cycles_per_us() { return 0; }
inline bool cycle_counter_is_trustworthy() { return false; }
#endif

inline void split_utc(std::time_t time, std::tm& fields) { ::gmtime_r(&time, &fields); }

}  // namespace os
GPUSCOPE_END_DETAIL
