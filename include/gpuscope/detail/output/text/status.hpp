// Sentences on how much of a run was measured and on how its devices fared, for every view.
#pragma once

#include "../../report/analysis/verdicts.hpp"
#include "../../report/units.hpp"

GPUSCOPE_BEGIN_DETAIL

inline i64 wall_time_of(const report_values& report) {
    i64 wall_ns = 0;
    for (const process_row& process : report.processes) wall_ns += process.wall_ns;
    return wall_ns;
}

inline bool window_never_opened(const report_values& report) {
    return !report.window.empty() && report.measured_ns == 0;
}

/// As "measured 1.00 s in 3 windows"; empty unless the run had a window.
GPUSCOPE_COLD inline text describe_windows(units& say, const report_values& report) {
    if (report.window.empty() || !report.measured_ns) return {};
    if (window_never_opened(report)) return "measured nothing";
    return say.format(
        report.window_count.or_zero() > 1 ? "measured {} in {} windows" : "measured {}",
        {say.duration(report.measured_ns), report.window_count.or_zero()});
}

/// Empty if all of the run was measured.
GPUSCOPE_COLD inline text describe_measured_time(units& say, const report_values& report) {
    const i64 wall_ns = wall_time_of(report);
    if (report.measured_ns.value_or(wall_ns) >= wall_ns) return {};
    return say.format(
        report.window.empty() ? "Measured {} of {}; the rest was paused or came before a reset."
        : window_never_opened(report)
            ? "Measured none of {1}, with the window {2}."
            : "Measured {} of {}, with the window {}. Totals are not scaled up.",
        {say.duration(report.measured_ns), say.duration(wall_ns), say.fit(report.window, 200)});
}

/// The figures that were read, as "312 W, 1.25 kJ, 1755 MHz"; empty if there are none.
GPUSCOPE_COLD inline text describe_telemetry(units& say, const device_row& device) {
    if (!device.telemetry) return {};
    const device_telemetry& read = *device.telemetry;
    growing_list<text> parts;
    if (read.energy_joules) say.memory.append(parts, say.quantity(*read.energy_joules, "J"));
    const struct {
        const char* pattern;
        maybe<double> value;
    } figures[] = {{"{:.0f} W", read.mean_power_watts},
                   {"{:.0f} MHz", read.mean_clock_mhz},
                   {"up to {:.0f} C", read.max_temperature_c},
                   // A verdict cites these.
                   {"SMs {:.0f}%", read.verdict ? maybe<double>() : read.sm_active_percent},
                   {"memory {:.0f}%", read.verdict ? maybe<double>() : read.memory_percent}};
    for (const auto& figure : figures) {
        if (figure.value) say.memory.append(parts, figure.pattern, {*figure.value});
    }
    const throttled_time throttled = read.throttled_ns.or_zero();
    if (throttled.power.or_zero())
        say.memory.append(parts, "power-throttled {}",
                          {say.share(throttled.power, read.covered_ns)});
    if (throttled.thermal.or_zero())
        say.memory.append(parts, "heat-throttled {}",
                          {say.share(throttled.thermal, read.covered_ns)});
    if (throttled.power == 0 && throttled.thermal == 0) say.memory.append(parts, "not throttled");
    if (const i64 others = read.other_processes.or_zero())
        say.memory.append(parts, "{} other process{}", {others, others == 1 ? "" : "es"});
    return say.memory.join(parts, ", ");
}

GPUSCOPE_END_DETAIL
