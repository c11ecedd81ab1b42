// Which figure of a report is which metric. What was not measured has no series.
#include "metrics.hpp"

#include <gpuscope/detail/report/rollups.hpp>
#include <gpuscope/detail/report/units.hpp>

#include "../merge/device_health.hpp"
#include "../merge/processes.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

// The node exporter drops a metric whose help differs between two files, so these texts are as
// fixed as the names.
constexpr metric run_time{"gpuscope_run_seconds_total", "Time since the process started."};
constexpr metric measured_time{"gpuscope_measured_seconds_total",
                               "Time in windows and outside pauses. All other counters are of it."};
constexpr metric wait_time{"gpuscope_wait_seconds_total",
                           "Time in which some thread waited for a device."};
constexpr metric held_up_time{"gpuscope_held_up_seconds_total",
                              "Time in which gpuscope held some thread up."};
constexpr metric windows{"gpuscope_windows_total", "Windows of measurement that have opened."};
constexpr metric peak_memory{"gpuscope_peak_memory_bytes", "The most device memory held at once."};
constexpr metric lost_records{"gpuscope_lost_records_total",
                              "GPU records that were dropped, untimed or missing."};
constexpr metric pending_records{"gpuscope_pending_records",
                                 "Launches whose records had not arrived."};
constexpr metric capability{"gpuscope_capability_info",
                            "What a back end can measure, and the code of the reason if not all."};
constexpr metric all_errors{"gpuscope_errors_total", "Failed GPU calls and errors of devices."};
constexpr metric errors{"gpuscope_call_errors_total", "Errors by call and code.", "call"};

constexpr metric device_info{"gpuscope_device_info", "The name and UUID of a device."};
constexpr metric busy_time{"gpuscope_device_busy_seconds_total",
                           "Time in which a device ran timed work of this process."};
constexpr metric span_time{"gpuscope_device_span_seconds_total",
                           "Measured time from a device's first work to its last."};
constexpr metric unseen_work{"gpuscope_device_unseen_work",
                             "1 if the device may have run work that was not timed."};
constexpr metric transfer_bytes{"gpuscope_transfer_bytes_total", "Bytes of copies and memsets."};
constexpr metric transfer_time{"gpuscope_transfer_seconds_total", "Time of copies and memsets."};

constexpr metric energy{"gpuscope_device_energy_joules_total",
                        "Energy of the whole device, whoever used it."};
constexpr metric throttled_time{"gpuscope_device_throttled_seconds_total",
                                "Time in which the clock was held down. Causes can overlap."};
constexpr metric read_time{"gpuscope_device_telemetry_seconds_total",
                           "Time that the device's telemetry is of."};
constexpr metric power{"gpuscope_device_power_watts", "Recent mean power of the whole device."};
constexpr metric power_limit{"gpuscope_device_power_limit_watts", "The device's power limit."};
constexpr metric clock_rate{"gpuscope_device_clock_hertz", "Recent mean clock rate."};
constexpr metric temperature{"gpuscope_device_temperature_celsius", "Recent highest temperature."};
constexpr metric other_processes{"gpuscope_device_other_processes",
                                 "The most other processes seen on the device at once."};
constexpr metric sm_active{"gpuscope_device_sm_active_ratio",
                           "Recent activity of the whole device's multiprocessors."};
constexpr metric memory_use{"gpuscope_device_memory_bandwidth_ratio",
                            "Recent share of the whole device's peak memory bandwidth."};
constexpr metric occupancy{"gpuscope_device_occupancy_ratio",
                           "Mean occupancy of the whole device over the run."};
constexpr metric tensor_active{"gpuscope_device_tensor_active_ratio",
                               "Mean activity of the whole device's tensor cores over the run."};

constexpr metric kernel_calls{"gpuscope_kernel_calls_total", "Executions of a kernel.", "kernel"};
constexpr metric kernel_time{"gpuscope_kernel_seconds_total",
                             "Time of a kernel's timed executions.", "kernel"};

constexpr metric scope_calls{"gpuscope_scope_calls_total", "Calls of a scope.", "scope"};
constexpr metric scope_host_time{"gpuscope_scope_host_seconds_total",
                                 "Host time of a scope, with its children.", "scope"};
constexpr metric scope_wait_time{"gpuscope_scope_wait_seconds_total",
                                 "Time that a scope waited for devices, without its children.",
                                 "scope"};
constexpr metric scope_kernel_time{"gpuscope_scope_kernel_seconds_total",
                                   "Time of a scope's kernels, without its children.", "scope"};
constexpr metric scope_p50{"gpuscope_scope_p50_seconds", "Median host time of a scope's calls."};
constexpr metric scope_p99{"gpuscope_scope_p99_seconds",
                           "99th percentile of the host time of a scope's calls."};
constexpr metric scope_max{"gpuscope_scope_max_seconds", "Host time of a scope's longest call."};

maybe<double> amount(maybe<i64> count) {
    return count ? static_cast<double>(*count) : maybe<double>();
}

maybe<double> seconds(maybe<i64> ns) { return ns ? *amount(ns) / 1e9 : maybe<double>(); }
maybe<double> ratio(maybe<double> percent) { return percent ? *percent / 100 : percent; }

std::string label(const char* name, i64 value) {
    return command::label(name, string_view(std::to_string(value)));
}
using command::label;

std::string place_of(const process_row& process) {
    return label("host", process.host) + label("pid", process.pid) +
           (process.rank ? label("rank", *process.rank) : "");
}

/// In a container, each start of a service has the same host and pid.
std::string labels_of(const report_values& report) {
    const process_row& first = report.processes[0];
    return label("command", command_of(first)) +
           (is_merged(report) ? label("merged", static_cast<i64>(report.processes.size()))
                              : place_of(first)) +
           label("start", first.start);
}

/// By index, since ids shift when another device gets its first work.
std::map<i64, std::string> labels_of_devices(const report_values& report) {
    std::map<i64, std::string> labels;
    for (const device_row& device : report.devices) {
        const process_row& owner = report.processes[static_cast<size_t>(device.process.or_zero())];
        labels[device.id] = (is_merged(report) ? place_of(owner) : "") +
                            label("backend", device.backend) + label("device", device.index);
    }
    return labels;
}

void add_process(metric_set& set, const report_values& report) {
    if (const i64 ns = summed_wall_ns(report)) set.add(run_time, {}, seconds(ns));
    set.add(measured_time, {}, seconds(report.measured_ns));
    set.add(wait_time, {}, seconds(report.wait_ns));
    set.add(held_up_time, {}, seconds(report.held_up_ns));
    set.add(windows, {}, amount(report.window_count));
    set.add(peak_memory, {}, amount(report.peak_bytes));
    bool sees_calls = !report.errors.empty();
    for (const capability_row& row : report.capabilities) {
        if (!row.in_use || row.state == "off") continue;
        sees_calls |= row.name == "kernels" && row.state != "unavailable";
        set.add(capability,
                label("backend", row.backend) + label("capability", row.name) +
                    label("state", row.state) +
                    (row.reason ? label("reason", row.reason->code) : ""),
                1.0);
    }
    if (!sees_calls) return;
    const lost_counts& lost = report.lost;
    set.add(lost_records, {}, amount(lost.dropped + lost.untimed + lost.missing));
    set.add(pending_records, {}, amount(lost.pending));
    // Prometheus sees no rise in a series that begins at 1, so this one is there from the start.
    set.add(all_errors, {}, 0.0);
    for (const error_row& error : report.errors) {
        const std::string labels =
            label("backend", error.backend) + label("call", error.call) +
            (error.other ? "" : label("code", error.code) + label("kind", error.kind));
        set.add(all_errors, {}, amount(error.count));
        set.add(errors, labels, amount(error.count), *amount(error.count));
    }
}

void add_telemetry(metric_set& set, const std::string& labels, const device_telemetry& read) {
    const telemetry_sample recent = latest_sample(read);
    set.add(energy, labels, read.energy_joules);
    set.add(throttled_time, labels + label("cause", "power"),
            seconds(read.throttled_ns.or_zero().power));
    set.add(throttled_time, labels + label("cause", "thermal"),
            seconds(read.throttled_ns.or_zero().thermal));
    if (read.covered_ns) set.add(read_time, labels, seconds(read.covered_ns));
    set.add(power, labels, recent.power_watts);
    set.add(power_limit, labels, read.power_limit_watts);
    if (recent.clock_mhz) set.add(clock_rate, labels, *recent.clock_mhz * 1e6);
    set.add(temperature, labels, recent.temperature_c);
    set.add(other_processes, labels, amount(read.other_processes));
    set.add(sm_active, labels, ratio(recent.sm_active_percent));
    set.add(memory_use, labels, ratio(recent.memory_percent));
    set.add(occupancy, labels, ratio(read.occupancy_percent));
    set.add(tensor_active, labels, ratio(read.tensor_active_percent));
}

void add_devices(metric_set& set, const report_values& report) {
    const std::map<i64, std::string> labels_of = labels_of_devices(report);
    for (const device_row& device : report.devices) {
        const std::string& labels = labels_of.at(device.id);
        set.add(device_info, labels + label("name", device.name) + label("uuid", device.uuid), 1.0);
        set.add(busy_time, labels, seconds(device.busy_ns));
        set.add(span_time, labels, seconds(device.span_ns));
        if (device.busy_ns) set.add(unseen_work, labels, device.has_unseen_work ? 1.0 : 0.0);
        if (device.telemetry)
            add_telemetry(set, labels + label("uuid", physical_uuid(device)), *device.telemetry);
    }
    for (const kernel_row& kernel : report.kernels) {
        const std::string labels = labels_of.at(kernel.device) + label("kernel", kernel.name);
        const double weight = seconds(kernel.total_ns).or_zero();
        set.add(kernel_calls, labels, amount(kernel.count), weight);
        set.add(kernel_time, labels, seconds(kernel.total_ns), weight);
    }
    for (const list<transfer_row>& rows : {report.copies, report.memsets}) {
        for (const transfer_row& row : rows) {
            const std::string labels =
                labels_of.at(row.device) +
                label("direction", row.direction.empty() ? "memset" : row.direction);
            set.add(transfer_bytes, labels, amount(row.bytes));
            set.add(transfer_time, labels, seconds(row.total_ns));
        }
    }
}

void add_scopes(metric_set& set, const report_values& report) {
    arena memory;
    const list<scope_total> totals = roll_up(memory, report.scopes);
    for (size_t i = 0; i < totals.size(); ++i) {
        const scope_row& scope = report.scopes[i];
        const std::string labels = label("scope", units(memory).scope_path(scope.path));
        const double weight =
            seconds(scope.host_ns.or_zero() + totals[i].kernel_ns.or_zero()).or_zero();
        set.add(scope_calls, labels, amount(scope.calls), weight);
        set.add(scope_host_time, labels, seconds(scope.host_ns), weight);
        set.add(scope_wait_time, labels, seconds(scope.wait_ns), weight);
        set.add(scope_kernel_time, labels, seconds(scope.kernel_ns), weight);
        set.add(scope_p50, labels, seconds(scope.p50_ns), weight);
        set.add(scope_p99, labels, seconds(scope.p99_ns), weight);
        set.add(scope_max, labels, seconds(scope.max_ns), weight);
    }
}

}  // namespace

metric_set metrics_of(const report_values& report) {
    metric_set set(labels_of(report));
    add_process(set, report);
    add_devices(set, report);
    add_scopes(set, report);
    return set;
}

std::string reports_as_metrics(const std::vector<loaded_report>& reports) {
    std::vector<metric_set> sets;
    sets.reserve(reports.size());
    std::vector<metric_set*> places;
    std::map<std::string, size_t> uses;
    for (const loaded_report& report : reports) {
        metric_set& set = sets.emplace_back(metrics_of(report.values));
        set.set_namesake(++uses[set.labels()]);
        places.push_back(&set);
    }
    return in_text_format(places);
}

}  // namespace gpuscope::command
