#pragma once

#include <ctime>

#include "files.hpp"

#if defined(_WIN32)
#include "windows/clock.hpp"
#else
#include "linux/clock.hpp"
#endif

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// The cheapest clock that can be trusted. Its rate is measured over the run itself, so starting
/// it takes no time.
class tick_clock {
public:
    tick_clock() : use_cycles_(cycle_counter_is_trustworthy()), start_(sample()) {}

    u64 now() const { return use_cycles_ ? read_cycle_counter() : static_cast<u64>(steady_ns()); }

    /// Good enough for a threshold.
    u64 rough_ticks_per_us() const { return use_cycles_ ? rough_cycles_per_us() : 1000; }

    GPUSCOPE_COLD double ns_per_tick() const {
        const reading end = sample();
        if (!use_cycles_ || end.ticks <= start_.ticks) return 1;
        return static_cast<double>(end.ns - start_.ns) /
               static_cast<double>(end.ticks - start_.ticks);
    }

private:
    struct reading {
        u64 ticks;
        i64 ns;
    };

    /// The tightest of a few tries, since the thread may be preempted between the two clocks.
    GPUSCOPE_COLD reading sample() const {
        reading best{};
        u64 best_width = ~u64{0};
        for (int attempt = 0; attempt < 4; ++attempt) {
            const u64 before = now();
            const i64 ns = steady_ns();
            const u64 width = now() - before;
            if (width >= best_width) continue;
            best_width = width;
            best = {before + width / 2, ns};
        }
        return best;
    }

    bool use_cycles_;
    reading start_;
};

/// 0 when the counter stepped back, as it can when a virtual machine migrates.
constexpr u64 ticks_between(u64 start, u64 end) { return end > start ? end - start : 0; }

/// As 2026-01-31T23:59:59Z.
GPUSCOPE_COLD inline text format_utc(arena& memory, std::time_t time) {
    std::tm fields{};
    char printed[32];
    split_utc(time, fields);
    const size_t size = std::strftime(printed, sizeof printed, "%Y-%m-%dT%H:%M:%SZ", &fields);
    return memory.copy({printed, size});
}

}  // namespace os
GPUSCOPE_END_DETAIL
