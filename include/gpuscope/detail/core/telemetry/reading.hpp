// What a device says of itself at one moment, whichever vendor made it.
#pragma once

#include <atomic>

#include "../../../rows.hpp"
#include "../../platform/clock.hpp"

GPUSCOPE_BEGIN_DETAIL

namespace quantity {
enum index : size_t {
    // These three become rates, from two readings. A reading has joules so far, and 1 or 0.
    energy,
    power_throttled,
    thermal_throttled,
    // Means over the time before the reading.
    power,
    utilization,
    sm_active,
    occupancy,
    tensor_active,
    memory,
    // Of the moment.
    clock,
    temperature,
    other_processes,
    power_limit,
    rated_clock,
    // These have no value, but can be lacking.
    xid_errors,
    ecc_errors,
    count
};
}  // namespace quantity

struct device_error {
    const char* call = "";
    i64 code = 0;
    text meaning;
    i64 count = 0;
};

/// Its texts live for ever.
struct device_reading {
    static constexpr size_t max_errors = 16;

    const char* source = "";
    text part_of;
    /// In the report's units.
    maybe<double> values[quantity::count];
    /// The device's own count of the time under its power cap.
    maybe<i64> power_capped_ns;
    /// Why a value was missing, the first time that it was.
    text lacks[quantity::count];
    /// The first failure that is more than a sensor which the device does not have.
    maybe<reason> problem;
    /// All since the first reading.
    device_error errors[max_errors];
    size_t error_count = 0;
    i64 unlisted_errors = 0;
};

struct reading_time {
    /// Since the process's start, and on the clock of the records.
    i64 age_ns = 0, record_ns = 0;
    /// All time, and the measured part of it.
    i64 ticks = 0, measured_ticks = 0;
    bool is_measuring = false;
};

/// Lets a report tell that the thread which reads the devices is stuck, and where.
struct telemetry_progress {
    static constexpr i64 limit = 2 * second;

    bool is_overdue() const {
        const i64 since = began_ns;
        return since && os::steady_ns() - since >= limit;
    }

    /// 0 between rounds of readings.
    std::atomic<i64> began_ns{0};
    std::atomic<const char*> call{""};
    std::atomic<bool> was_reset{false};
};

GPUSCOPE_END_DETAIL
