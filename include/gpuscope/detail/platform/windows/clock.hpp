#pragma once

#include <ctime>

#include "../../base/types.hpp"
#include "api.hpp"

#if !defined(__GNUC__)
#include <intrin.h>
#endif

GPUSCOPE_BEGIN_DETAIL
namespace os {

GPUSCOPE_NOINLINE inline i64 steady_ns() {
    long long count = 0;
    long long hertz = 1;
    win32::QueryPerformanceCounter(reinterpret_cast<_LARGE_INTEGER*>(&count));
    win32::QueryPerformanceFrequency(reinterpret_cast<_LARGE_INTEGER*>(&hertz));
    return count / hertz * second + count % hertz * second / hertz;
}

/// No vendor's clock follows the time of day here.
constexpr i64 time_of_day_offset_ns() { return 0; }

inline i64 raw_steady_ns() { return steady_ns(); }

#if defined(__GNUC__)
inline u64 read_cycle_counter() { return __builtin_ia32_rdtsc(); }

inline void query_processor(int (&answer)[4], u32 leaf) {
    __asm__("cpuid"
            : "=a"(answer[0]), "=b"(answer[1]), "=c"(answer[2]), "=d"(answer[3])
            : "a"(leaf), "c"(0));
}
#else
inline u64 read_cycle_counter() { return __rdtsc(); }

inline void query_processor(int (&answer)[4], u32 leaf) { __cpuid(answer, static_cast<int>(leaf)); }
#endif

inline u64 rough_cycles_per_us() { return 3000; }

/// The processor says that it runs at one rate in every power state.
GPUSCOPE_COLD inline bool cycle_counter_is_trustworthy() {
    constexpr u32 power_management = 0x80000007;
    int answer[4] = {};
    query_processor(answer, 0x80000000);
    if (static_cast<u32>(answer[0]) < power_management) return false;
    query_processor(answer, power_management);
    return (answer[3] & 0x100) != 0;
}

inline void split_utc(std::time_t time, std::tm& fields) { ::gmtime_s(&fields, &time); }

}  // namespace os
GPUSCOPE_END_DETAIL
