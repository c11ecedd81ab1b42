// What the devices' telemetry says, over the processes of a report.
#pragma once

#include <vector>

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

/// Of the whole GPU, where the device is a part of one. Empty if it is not known.
text physical_uuid(const device_row& device);

/// Without samples, the figures of the whole run stand in.
telemetry_sample latest_sample(const device_telemetry& read);

struct throttling {
    /// "power" or "heat", whichever held the clock down for longer.
    const char* cause = "";
    std::int64_t ns = 0;
    /// The time that `ns` is a part of.
    std::int64_t of_ns = 0;

    bool matters() const { return ns > 0 && ns >= of_ns / 20; }
};

/// Absent if it was not read.
maybe<throttling> throttling_of(const report_values& report, const device_row& device);

/// As "by power for 40% of the time".
text describe(detail::arena& memory, const throttling& slowed);

/// The most throttled first.
std::vector<const device_row*> devices_with_telemetry(const report_values& report);

/// The most processes that were on one of its devices at once, beside those of the report.
std::int64_t strangers_on_devices(const report_values& report);

/// Processes that ran on one GPU at once have each read all its energy. This leaves it to the one
/// that read the most, and tells the others' rows why they have none.
void count_energy_once(detail::arena& memory, report_values& merged);

/// A sentence on the sum of a merged report's energy; empty if none was read.
text describe_energy(detail::arena& memory, const report_values& merged);

/// Names the processes whose devices were throttled, if any were.
maybe<finding> find_throttled_processes(detail::arena& memory, const report_values& merged);

}  // namespace gpuscope::command
