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

    /// Whether `now` is `read_cycle_counter`.
    bool counts_cycles() const { return use_cycles_; }

    u64 first_tick() const { return start_.ticks; }
    i64 age_ns() const { return steady_ns() - start_.ns; }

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

/// Gives `raw_steady_ns` to within a microsecond or two, mostly for the price of a tick: the
/// system's clock costs several times that. It is for one thread at a time.
class quick_raw_clock {
public:
    explicit quick_raw_clock(const tick_clock& clock) : clock_(clock) {}

    i64 now() {
        const u64 ticks = clock_.now();
        const u64 since = ticks - ticks_;
        if (GPUSCOPE_UNLIKELY(since >= reach_)) return read_and_calibrate(ticks);
        return ns_ + static_cast<i64>(since * scaled_ns_per_tick_ >> scale_bits);
    }

private:
    static constexpr u32 scale_bits = 32;

    /// A rate is used for a millisecond, having been measured over at least as long.
    GPUSCOPE_NOINLINE i64 read_and_calibrate(u64 before) {
        const i64 ns = raw_steady_ns();
        const u64 width = clock_.now() - before;
        const u64 microsecond = clock_.rough_ticks_per_us();
        const u64 ticks = before + width / 2;
        const u64 measured = ticks - ticks_;
        const bool was_preempted = width > microsecond;
        if (was_preempted || measured <= 1000 * microsecond) return ns;
        // Over a longer time the machine may have slept, which the two clocks count differently.
        const bool is_recent = measured < 100'000 * microsecond && ns - ns_ < second;
        if (is_recent) scaled_ns_per_tick_ = (static_cast<u64>(ns - ns_) << scale_bits) / measured;
        reach_ = is_recent ? 1000 * microsecond : 0;
        ticks_ = ticks;
        return ns_ = ns;
    }

    const tick_clock clock_;
    u64 ticks_ = 0;
    i64 ns_ = 0;
    u64 reach_ = 0;
    u64 scaled_ns_per_tick_ = 0;
};

/// 0 when the counter stepped back, as it can when a virtual machine migrates.
constexpr u64 ticks_between(u64 start, u64 end) { return end > start ? end - start : 0; }

/// As 2026-01-31T23:59:59Z.
struct utc_stamp {
    utc_stamp() = default;
    GPUSCOPE_COLD explicit utc_stamp(std::time_t time) {
        std::tm fields{};
        split_utc(time, fields);
        std::strftime(printed, sizeof printed, "%Y-%m-%dT%H:%M:%SZ", &fields);
    }

    char printed[32] = {};
};

}  // namespace os
GPUSCOPE_END_DETAIL
