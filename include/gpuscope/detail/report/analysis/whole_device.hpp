// What limits a device whose kernels have no counters, judged by its telemetry.
#pragma once

#include "verdicts.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Absent without figures of activity, or if kernels ran too rarely for them to show.
GPUSCOPE_COLD inline maybe<verdict> judge_whole_device(arena& memory,
                                                       const device_telemetry& read) {
    const double in_use = read.utilization_percent.value_or(100);
    if (!read.sm_active_percent || !(in_use >= 10) || *read.sm_active_percent < 1) return {};
    const struct {
        const char* pattern;
        maybe<double> percent;
    } figures[] = {{"kernels ran {:.0f}% of the time", read.utilization_percent},
                   {"multiprocessors in use {:.0f}%", read.sm_active_percent},
                   {"memory at {:.0f}% of peak", read.memory_percent},
                   {"tensor units {:.0f}%", read.tensor_active_percent},
                   {"occupancy {:.0f}%", read.occupancy_percent}};
    verdict result{"unclear", {}, "only counters can tell more"};
    for (const auto& figure : figures) {
        if (figure.percent) memory.extend(result.evidence, figure.pattern, {*figure.percent});
    }
    // The figures are means over all time, so the marks are lowered by the time without kernels.
    const double saturated = 0.6 * in_use, dram = read.memory_percent.or_zero();
    if (dram >= saturated && dram >= read.tensor_active_percent.or_zero()) {
        result = {"memory_bound", result.evidence, move_fewer_bytes};
    } else if (read.tensor_active_percent.or_zero() >= saturated) {
        result = {"compute_bound", result.evidence, "do less arithmetic, or use lower precision"};
    } else if (read.utilization_percent && *read.sm_active_percent < in_use / 2) {
        result = {"too_small", result.evidence, "launch more blocks, or batch the work"};
    }
    return result;
}

GPUSCOPE_COLD inline void judge_whole_devices(arena& memory, report_values& report) {
    for (device_row* device = report.devices.items; device != report.devices.end(); ++device) {
        if (!device->telemetry) continue;
        bool has_counters = false;
        for (const kernel_row& kernel : report.kernels) {
            for (const shape_row& shape : kernel.shapes)
                has_counters |= kernel.device == device->id && !shape.counters.empty();
        }
        device_telemetry judged = *device->telemetry;
        judged.verdict = has_counters ? maybe<verdict>() : judge_whole_device(memory, judged);
        device->telemetry = judged;
    }
}

GPUSCOPE_END_DETAIL
