// Turns what the devices of a back end have said into rows of the report.
#pragma once

#include "../backend/backend.hpp"
#include "sensor.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Decides which figures of one device can be given, and says why the others cannot.
class telemetry_row_builder {
public:
    GPUSCOPE_COLD static device_telemetry build(arena& memory, const device_health& health) {
        return telemetry_row_builder(memory, health).read();
    }

private:
    /// Energy is counted in steps of 100 ms, and power is a mean over the second before.
    static constexpr double least_ns = 2e9;

    telemetry_row_builder(arena& memory, const device_health& health)
        : memory_(memory), health_(health), sums_(health.since.whole) {}

    GPUSCOPE_COLD device_telemetry read() {
        device_telemetry row;
        row.source = health_.latest.source;
        row.part_of = health_.latest.part_of;
        row.covered_ns = sums_.covered_ns;
        maybe<double> joules = total(quantity::energy);
        const bool stood_still = joules && *joules <= 0;
        if (stood_still) add_absent("energy_joules", "the GPU's count of energy stood still");
        if (joules && !stood_still) row.energy_joules = *joules / 1e9;
        if (!joules) explain(quantity::energy, "energy_joules");
        row.mean_power_watts = row.energy_joules ? sums_.mean(quantity::energy)
                                                 : mean(quantity::power, "mean_power_watts");
        row.power_limit_watts = latest(quantity::power_limit, "power_limit_watts");
        row.rated_clock_mhz = latest(quantity::rated_clock, "rated_clock_mhz");
        row.mean_clock_mhz = mean(quantity::clock, "mean_clock_mhz");
        row.max_clock_mhz = highest(quantity::clock, "max_clock_mhz");
        row.max_temperature_c = highest(quantity::temperature, "max_temperature_c");
        const throttled_time throttled{time(quantity::power_throttled, "throttled_ns.power"),
                                       time(quantity::thermal_throttled, "throttled_ns.thermal")};
        if (throttled.power || throttled.thermal) row.throttled_ns = throttled;
        if (const maybe<double> others = highest(quantity::other_processes, "other_processes"))
            row.other_processes = static_cast<i64>(*others);
        row.utilization_percent = mean(quantity::utilization, "utilization_percent");
        row.sm_active_percent = mean(quantity::sm_active, "sm_active_percent");
        row.occupancy_percent = mean(quantity::occupancy, "occupancy_percent");
        row.tensor_active_percent = mean(quantity::tensor_active, "tensor_active_percent");
        row.memory_percent = mean(quantity::memory, "memory_percent");
        add_absent("xid", health_.latest.lacks[quantity::xid_errors]);
        add_absent("ecc", health_.latest.lacks[quantity::ecc_errors]);
        row.absent = absent_;
        row.samples = memory_.make_list<telemetry_sample>(health_.since.sample_count);
        for (size_t i = 0; i < row.samples.size(); ++i)
            row.samples.items[i] = health_.since.samples[i].as_row();
        return row;
    }

    /// A total that leaves out part of the time would pass for that of all of it.
    GPUSCOPE_COLD maybe<double> total(size_t what) const {
        const double ns = sums_.of[what].ns;
        const double needed = what == quantity::energy ? least_ns : least_ns / 4;
        const bool is_whole = ns >= needed && ns >= 0.99 * static_cast<double>(sums_.covered_ns);
        return is_whole ? sums_.of[what].total : maybe<double>();
    }

    GPUSCOPE_COLD maybe<i64> time(size_t what, const char* key) {
        const maybe<double> ns = explained(total(what), what, key);
        return ns ? smaller(static_cast<i64>(*ns), sums_.covered_ns) : maybe<i64>();
    }

    GPUSCOPE_COLD maybe<double> mean(size_t what, const char* key) {
        const double needed = what >= quantity::clock       ? 0
                              : what >= quantity::sm_active ? least_ns / 4
                                                            : least_ns;
        return explained(sums_.of[what].ns >= needed ? sums_.mean(what) : maybe<double>(), what,
                         key);
    }

    GPUSCOPE_COLD maybe<double> highest(size_t what, const char* key) {
        return explained(sums_.highest(what), what, key);
    }

    GPUSCOPE_COLD maybe<double> latest(size_t what, const char* key) {
        return explained(health_.latest.values[what], what, key);
    }

    GPUSCOPE_COLD maybe<double> explained(maybe<double> value, size_t what, const char* key) {
        if (!value) explain(what, key);
        return value;
    }

    GPUSCOPE_COLD void explain(size_t what, const char* key) {
        const device_reading& latest = health_.latest;
        // Where there is energy, the lack of a sensor for power is not what matters.
        const bool is_given =
            latest.values[what] || (what == quantity::power && latest.values[quantity::energy]);
        const bool is_short = static_cast<double>(sums_.covered_ns) < least_ns;
        const text lack = latest.lacks[what];
        add_absent(key, lack.empty() || (is_given && is_short)
                            ? "too little measured time was read: it takes 2 s, in stretches that "
                              "no pause breaks up"
                            : lack);
    }

    GPUSCOPE_COLD void add_absent(const char* key, text cause) {
        if (cause.empty()) return;
        absent_values* same = absent_.items;
        while (same != absent_.end() && same->cause != cause) ++same;
        if (same == absent_.end()) same = &memory_.append(absent_);
        same->cause = cause;
        memory_.extend(same->keys, key);
    }

    arena& memory_;
    const device_health& health_;
    const telemetry_sums& sums_;
    growing_list<absent_values> absent_;
};

GPUSCOPE_COLD inline void append_device_errors(arena& memory, growing_list<error_row>& rows,
                                               const device_row& device,
                                               const device_reading& reading) {
    for (size_t i = 0; i < reading.error_count + (reading.unlisted_errors > 0); ++i) {
        error_row& row = memory.append(rows);
        row.other = i == reading.error_count;
        const device_error error =
            row.other ? device_error{"", 0, {}, reading.unlisted_errors} : reading.errors[i];
        row.backend = device.backend;
        row.kind = "device";
        row.device = device.id;
        row.call = row.other ? text(overflow_name) : error.call;
        row.code = error.code;
        row.code_name = error.meaning;
        row.count = error.count;
    }
}

/// Fills in the telemetry of `devices`, which are those of `backend`, and returns the capability.
/// Call with `totals_mutex` held.
GPUSCOPE_COLD inline capability_row add_telemetry(arena& memory, const run_state& run,
                                                  const backend_state& backend,
                                                  const backend_status& status,
                                                  list<device_row> devices,
                                                  growing_list<error_row>& errors) {
    capability_row capability;
    bool any_read = false;
    reason_draft draft(memory, without_telemetry);
    if (run.telemetry.is_overdue() && !backend.devices.empty()) {
        draft.see("{} had not returned after 2 s", {run.telemetry.call.load()});
        capability.reason = draft.conclude("telemetry.timeout", "the driver does not answer",
                                           "see whether nvidia-smi or xpu-smi hangs too, and "
                                           "look in the kernel's log");
    }
    for (device_row* row = devices.items; row != devices.end(); ++row) {
        const device_health* const health = backend.health_of(static_cast<u32>(row->index));
        if (health) append_device_errors(memory, errors, *row, health->latest);
        if (health && health->was_read) {
            row->telemetry = telemetry_row_builder::build(memory, *health);
            any_read = true;
        }
        if (capability.reason) continue;
        if (health && health->latest.problem) {
            capability.reason = health->latest.problem;
        } else if (health && !row->telemetry && *health->latest.source) {
            draft.see(health->latest.lacks[quantity::clock]);
            capability.reason =
                draft.conclude("telemetry.unsupported", "the GPU has none of these sensors",
                               "use a whole GPU, and not a virtual one; or update its driver");
        } else if (!row->telemetry) {
            capability.note = memory.format(
                "GPU {} has no telemetry: it was not yet known to be in use.", {row->id});
        }
    }
    if (devices.empty() && !capability.reason && !status.problem_spares_telemetry)
        capability.reason = status.problem;
    if (any_read && capability.reason) {
        reason why = *capability.reason;
        why.effect = "some figures of telemetry are missing, or cover only part of the run";
        capability.reason = why;
    }
    if (any_read && capability.note.empty())
        capability.note = "Telemetry covers the whole device, whoever used it.";
    capability.state =
        capability.reason ? (any_read ? "partial" : "unavailable") : (any_read ? "ok" : "unused");
    return capability;
}

/// Empty unless the scope's own kernels alone filled three samples of a device.
GPUSCOPE_COLD inline list<counter_row> activity_of(arena& memory, run_state& run,
                                                   const scope_path& path) {
    static constexpr const char* names[][2] = {
        {"sm_active_percent", "NVML_GPM_METRIC_SM_UTIL"},
        {"occupancy_percent", "NVML_GPM_METRIC_SM_OCCUPANCY"},
        {"tensor_active_percent", "NVML_GPM_METRIC_ANY_TENSOR_UTIL"},
        {"memory_percent", "NVML_GPM_METRIC_DRAM_BW_UTIL"}};
    if (path.work.kernels.total_ns < second) return {};
    const os::lock held(run.totals_mutex);
    scope_activity sum{&path};
    for (const backend_state* const backend : run.backends) {
        for (const device_identity& device : backend->devices) {
            if (device.health) device.health->since.by_scope.add_to(sum);
        }
    }
    const list<counter_row> rows =
        memory.make_list<counter_row>(sum.samples < 3 ? 0 : std::size(names));
    for (size_t i = 0; i < rows.size(); ++i)
        rows.items[i] = {names[i][0], names[i][1], sum.totals[i] / sum.ns, sum.samples};
    return rows;
}

GPUSCOPE_END_DETAIL
