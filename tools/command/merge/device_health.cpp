#include "device_health.hpp"

#include <cmath>
#include <gpuscope/detail/report/units.hpp>
#include <map>

#include "../io/reader/lists.hpp"
#include "processes.hpp"
#include "runs.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

constexpr text counted_elsewhere =
    "where processes shared a GPU, only the row of one of them has it";

const process_row& owner_of(const report_values& report, const device_row& device) {
    return report.processes[static_cast<size_t>(device.process.or_zero())];
}

/// The lives of some processes, from start to end in seconds, that do not overlap.
class timetable {
public:
    /// Returns false if it overlaps one of them.
    bool add(const process_row& process) {
        const double start = seconds_since_epoch(process.start);
        const double end = start + static_cast<double>(process.wall_ns) / 1e9;
        for (auto other = end_by_start_.upper_bound(end); other != end_by_start_.begin();) {
            const auto [other_start, other_end] = *--other;
            // A start is known only to the second, so one that follows may seem to overlap a
            // little.
            const double least = std::min({1.0, (end - start) / 2, (other_end - other_start) / 2});
            if (std::min(end, other_end) - std::max(start, other_start) >= least) return false;
            if (other_start < start) break;
        }
        end_by_start_.emplace(start, end);
        return true;
    }

private:
    std::multimap<double, double> end_by_start_;
};

}  // namespace

text physical_uuid(const device_row& device) {
    const text whole = device.telemetry.or_zero().part_of;
    return whole.empty() ? device.uuid : whole;
}

telemetry_sample latest_sample(const device_telemetry& read) {
    if (!read.samples.empty()) return read.samples.back();
    telemetry_sample whole;
    whole.power_watts = read.mean_power_watts;
    whole.clock_mhz = read.mean_clock_mhz;
    whole.temperature_c = read.max_temperature_c;
    whole.sm_active_percent = read.sm_active_percent;
    whole.memory_percent = read.memory_percent;
    return whole;
}

maybe<throttling> throttling_of(const report_values& report, const device_row& device) {
    const device_telemetry read = device.telemetry.or_zero();
    const auto [power, thermal] = read.throttled_ns.or_zero();
    if (!power && !thermal) return {};
    const i64 ns = std::max(power.or_zero(), thermal.or_zero());
    const i64 of_ns = read.covered_ns ? read.covered_ns : owner_of(report, device).wall_ns;
    return throttling{power == ns ? "power" : "heat", ns, std::max(ns, of_ns)};
}

text describe(arena& memory, const throttling& slowed) {
    return memory.format("by {} for {} of the time",
                         {slowed.cause, units(memory).share(slowed.ns, slowed.of_ns)});
}

std::vector<const device_row*> devices_with_telemetry(const report_values& report) {
    std::vector<double> throttled_ns;
    for (const device_row& device : report.devices) {
        const throttling slowed = throttling_of(report, device).or_zero();
        throttled_ns.push_back(slowed.matters() ? static_cast<double>(slowed.ns) : 0);
    }
    std::vector<const device_row*> devices;
    for (const size_t place : heaviest_first(throttled_ns)) {
        if (report.devices[place].telemetry) devices.push_back(&report.devices[place]);
    }
    return devices;
}

i64 strangers_on_devices(const report_values& report) {
    std::map<string_view, i64> users;
    for (const device_row& device : report.devices) ++users[device.uuid];
    i64 most = 0;
    for (const device_row& device : report.devices) {
        const i64 own = device.uuid.empty() ? 0 : users[device.uuid] - 1;
        most = std::max(most, device.telemetry.or_zero().other_processes.or_zero() - own);
    }
    return most;
}

void count_energy_once(arena& memory, report_values& merged) {
    std::vector<double> energies;
    for (const device_row& device : merged.devices)
        energies.push_back(device.telemetry.or_zero().energy_joules.or_zero());
    std::map<std::pair<string_view, string_view>, timetable> counted;
    for (const size_t place : heaviest_first(energies)) {
        device_row& device = merged.devices.items[place];
        device_telemetry read = device.telemetry.or_zero();
        const text uuid = physical_uuid(device);
        if (!read.energy_joules || uuid.empty()) continue;
        // Containers on one machine have host names of their own. NVIDIA's UUIDs are unique anyway,
        // while Intel's are made of the model and the slot.
        const process_row& owner = owner_of(merged, device);
        if (counted[{device.backend == "cuda" ? text() : owner.host, uuid}].add(owner)) continue;
        growing_list<absent_values> absent;
        for (const absent_values& known : read.absent) memory.append(absent) = known;
        absent_values& added = memory.append(absent);
        memory.extend(added.keys, "energy_joules");
        added.cause = counted_elsewhere;
        read.absent = absent;
        read.energy_joules = {};
        device.telemetry = read;
    }
}

text describe_energy(arena& memory, const report_values& merged) {
    maybe<double> joules;
    size_t shared = 0, unread = 0;
    for (const device_row& device : merged.devices) {
        const device_telemetry read = device.telemetry.or_zero();
        if (read.energy_joules) {
            joules = joules.or_zero() + *read.energy_joules;
        } else {
            ++(!read.absent.empty() && read.absent.back().cause == counted_elsewhere ? shared
                                                                                     : unread);
        }
    }
    if (!joules || !std::isfinite(*joules)) return {};
    return memory.format(
        "Energy: {}{} in all.{}{}",
        {shared + unread ? "at least " : "", units(memory).quantity(*joules, "J"),
         shared ? " A GPU that processes shared counts once, by the one that read most." : "",
         unread
             ? memory.format(" It was not read on {} of {} GPUs.", {unread, merged.devices.size()})
             : text()});
}

maybe<finding> find_throttled_processes(arena& memory, const report_values& merged) {
    std::vector<i64> processes;
    const device_row* worst = nullptr;
    throttling most;
    for (const device_row& device : merged.devices) {
        const throttling slowed = throttling_of(merged, device).or_zero();
        if (!slowed.matters()) continue;
        const i64 process = device.process.or_zero();
        if (processes.empty() || processes.back() != process) processes.push_back(process);
        if (slowed.ns <= most.ns) continue;
        most = slowed;
        worst = &device;
    }
    if (!worst) return {};
    const process_names names(memory, merged.processes);
    const maybe<double> clock = worst->telemetry->mean_clock_mhz;
    return finding{
        "throttled", most.ns,
        memory.format("The GPU of {} (GPU {} on {}) was throttled {}{}. Check its {}.{}",
                      {names.of(worst->process.or_zero()), worst->id,
                       units(memory).fit(owner_of(merged, *worst).host, 40), describe(memory, most),
                       clock ? memory.format(", at a mean clock of {:.0f} MHz", {*clock}) : text(),
                       text(most.cause) == "power" ? "power limit" : "cooling",
                       processes.size() > 1
                           ? memory.format(" Throttled in all: {}.", {names.of_all(processes)})
                           : text()})};
}

}  // namespace gpuscope::command
