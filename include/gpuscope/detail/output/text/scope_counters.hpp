// The counters of scopes, where a device was sampled over time.
#pragma once

#include "../../report/analysis/verdicts.hpp"
#include "page.hpp"

GPUSCOPE_BEGIN_DETAIL

GPUSCOPE_COLD inline text percentage_of(page& out, list<counter_row> counters, text name) {
    const maybe<double> value = counter_of(counters, name);
    return value ? out.format("{:.0f}%", {*value}) : text("n/a");
}

/// Telemetry gives a scope the whole device's figures, for samples that it alone filled.
inline bool has_counters(const scope_row& scope, bool from_telemetry) {
    return !scope.counters.empty() &&
           starts_with(scope.counters[0].metric, "NVML_") == from_telemetry;
}

/// The scopes with most kernel time of their own. Their other counters are in the report file.
GPUSCOPE_COLD inline void print_scope_counters(page& out, const report_values& report,
                                               bool from_telemetry) {
    constexpr size_t max_rows = 6;
    table rows(out, "lrrrrr");
    rows.row({from_telemetry ? "Whole GPU, by scope" : "Counters by scope", "samples",
              from_telemetry ? "SMs in use" : "compute active",
              from_telemetry ? "tensor units" : "stalled", "occupancy", "memory"});
    size_t shown = 0;
    for (const scope_row& scope : report.scopes) {
        if (!has_counters(scope, from_telemetry)) continue;
        size_t ahead = 0;
        for (const scope_row& other : report.scopes) {
            ahead += has_counters(other, from_telemetry) &&
                     other.kernel_ns.or_zero() > scope.kernel_ns.or_zero();
            if (ahead == max_rows) break;
        }
        if (ahead == max_rows || shown == max_rows) continue;
        ++shown;
        const maybe<double> bytes = counter_of(scope.counters, "memory_bytes");
        rows.row({out.path_within(scope.path, 40), out.number(scope.counters.front().samples),
                  percentage_of(out, scope.counters,
                                from_telemetry ? "sm_active_percent" : "compute_active_percent"),
                  percentage_of(out, scope.counters,
                                from_telemetry ? "tensor_active_percent" : "stalled_percent"),
                  percentage_of(out, scope.counters, "occupancy_percent"),
                  bytes ? out.rate(*bytes * static_cast<double>(scope.timed_count.or_zero()),
                                   scope.kernel_ns, "B/s")
                  : from_telemetry ? percentage_of(out, scope.counters, "memory_percent")
                                   : text("n/a")});
    }
    if (shown) rows.print();
}

inline void print_scope_counters(page& out, const report_values& report) {
    print_scope_counters(out, report, false);
    print_scope_counters(out, report, true);
}

GPUSCOPE_END_DETAIL
