// Turns a device's ticks, which have few bits and wrap, into times on the host's clock.
#pragma once

#include "facts.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

class device_clock {
public:
    /// How far the two clocks may disagree.
    static constexpr i64 slack_ns = millisecond;

    GPUSCOPE_COLD void describe(const device_properties& device) {
        // Drivers from before API 1.2 give nanoseconds whatever they are asked.
        const auto resolution = static_cast<double>(device.timer_resolution);
        ns_per_tick_ = resolution > 1e5 ? 1e9 / resolution : resolution;
        ticks_per_ns_ = resolution > 0 ? 1 / ns_per_tick_ : 0;
        u32 bits = device.kernel_timestamp_bits;
        if (device.timestamp_bits && device.timestamp_bits < bits) bits = device.timestamp_bits;
        mask_ = bits >= 64 ? ~u64{0} : (u64{1} << bits) - 1;
        wrap_ns_ = (static_cast<double>(mask_) + 1) * ns_per_tick_;
    }

    bool usable() const { return ns_per_tick_ > 0 && mask_; }
    /// Whether its times can be compared with the host's.
    bool is_mapped() const { return mapped_; }
    double wrap_ns() const { return wrap_ns_; }

    bool needs_pairing(i64 now) const { return now - paired_at_ > 100 * millisecond; }

    /// Moves the mapping only once the clocks have drifted, so that neighbouring kernels do not
    /// come to overlap by the noise of a reading.
    GPUSCOPE_COLD void pair(const vendor_api& api, handle device, run_log& log) {
        u64 host = 0;
        u64 ticks = 0;
        const i64 before = os::raw_steady_ns();
        const result returned = api.get_clocks(device, &host, &ticks);
        paired_at_ = os::raw_steady_ns();
        if (!log.check("zeDeviceGetGlobalTimestamps", returned)) return;
        auto ns = static_cast<i64>(host);
        i64 noise = 2000;
        if (ns < before || ns > paired_at_) {  // the driver reads another host clock
            noise += (paired_at_ - before) / 2;
            ns = before + (paired_at_ - before) / 2;
        }
        const i64 drift = mapped_ ? to_host(ticks, ns) - ns : 0;
        if (mapped_ && drift < noise && drift > -noise) return;
        host_ns_ = ns;
        ticks_ = ticks;
        mapped_ = true;
    }

    i64 duration(const kernel_timestamps& stamps) const {
        const double ns = static_cast<double>((stamps.end - stamps.start) & mask_) * ns_per_tick_;
        return ns < 1e18 ? rounded(ns) : -1;
    }

    /// For an instant that is less than three quarters of a wrap before `now`.
    i64 to_host(u64 ticks, i64 now) {
        if (!host_ns_) {  // with no reading of both clocks, at least keep the work in order
            host_ns_ = now;
            ticks_ = ticks;
        }
        return place(ticks, mask_, now);
    }

    /// A metric report is stamped in nanoseconds, from 32 bits or more of a clock that runs at up
    /// to four times the device's rate. Its frequency is a round number, which the device's
    /// properties only approach.
    GPUSCOPE_COLD i64 report_to_host(double ns, i64 now) const {
        const auto kilohertz = static_cast<double>(rounded(1e6 / ns_per_tick_));
        return place(static_cast<u64>(rounded(ns * kilohertz / 1e6)), mask_ & 0x3fffffffU, now);
    }

private:
    static i64 rounded(double value) {
        return value > -4e18 && value < 4e18 ? static_cast<i64>(value + (value < 0 ? -0.5 : 0.5))
                                             : 0;
    }

    i64 place(u64 ticks, u64 mask, i64 now) const {
        const u64 latest =
            static_cast<u64>(rounded(static_cast<double>(now - host_ns_) * ticks_per_ns_)) +
            mask / 4;
        const auto since_pairing = static_cast<i64>(latest - ((ticks_ + latest - ticks) & mask));
        return host_ns_ + rounded(static_cast<double>(since_pairing) * ns_per_tick_);
    }

    double ns_per_tick_ = 0;
    double ticks_per_ns_ = 0;
    double wrap_ns_ = 0;
    u64 mask_ = 0;
    i64 host_ns_ = 0;
    u64 ticks_ = 0;
    i64 paired_at_ = -second;
    bool mapped_ = false;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
