// Turns the totals of one scope path into its row of the report.
#pragma once

#include "../../rows.hpp"
#include "../core/scopes/timer.hpp"

GPUSCOPE_BEGIN_DETAIL

inline i64 ticks_to_ns(i64 ticks, double ns_per_tick) {
    return ticks > 0 ? static_cast<i64>(static_cast<double>(ticks) * ns_per_tick) : 0;
}

GPUSCOPE_COLD inline void name_row(arena& memory, scope_row& row, const scope_path& path) {
    row.path = path.names(memory);
    row.other = path.other;
    row.inferred = path.depth && path.name->is_inferred;
    row.numbered = path.numbered;
    if (path.other) row.file = {};
}

GPUSCOPE_COLD inline void fill_latency(arena& memory, scope_row& row, const histogram& durations,
                                       i64 longest_ns) {
    row.histogram = durations.buckets(memory);
    if (row.histogram.empty()) return;
    row.max_ns = larger(longest_ns, row.histogram.back().from_ns);
    row.p50_ns = percentile(row, 50);
    row.p99_ns = percentile(row, 99);
}

GPUSCOPE_COLD inline void fill_host_figures(arena& memory, scope_row& row, const scope_path& path,
                                            const host_totals& host, double ns_per_tick) {
    name_row(memory, row, path);
    row.file = path.file;
    row.line = path.line;
    row.open = host.open;
    if (path.depth && !row.inferred) {
        row.calls = host.calls;
        row.host_ns = ticks_to_ns(host.ticks, ns_per_tick);
        fill_latency(memory, row, host.durations, ticks_to_ns(host.longest_ticks, ns_per_tick));
    }
    if (host.declared_bytes > 0) row.declared_bytes = host.declared_bytes;
    if (host.declared_flops > 0) row.declared_flops = host.declared_flops;
}

/// Only where GPU work was being measured, since a count of 0 would otherwise be invented.
GPUSCOPE_COLD inline void fill_gpu_figures(scope_row& row, const scope_work& work,
                                           double ns_per_tick) {
    row.wait_count = work.wait_count;
    row.wait_ns = ticks_to_ns(work.wait_ticks, ns_per_tick);
    row.kernel_count = work.kernels.count;
    row.timed_count = work.kernels.timed_count;
    row.kernel_ns = work.kernels.time();
    row.copy_count = work.copies.count;
    row.copy_bytes = work.copies.bytes;
    row.copy_ns = work.copies.time();
    row.pageable_ns = work.pageable_ns;
    row.memset_count = work.memsets.count;
    row.memset_ns = work.memsets.time();
    row.allocation_count = work.allocations.count;
    row.allocation_bytes = work.allocations.bytes;
    row.allocation_ns = ticks_to_ns(work.allocation_ticks, ns_per_tick);
    row.peak_bytes = work.peak_bytes;
    // What was declared once, in a capture, says nothing of the time of many replays.
    if (work.is_replayed) row.declared_bytes = row.declared_flops = {};
    if (!work.compile_count) return;
    row.compile_count = work.compile_count;
    row.compile_ns = ticks_to_ns(work.compile_ticks, ns_per_tick);
}

/// Says what the scope rows leave out, or may have in the wrong place.
GPUSCOPE_COLD inline void add_scope_notes(arena& memory, report_values& report,
                                          const scope_timer& scopes) {
    list<text>& notes = report.notes;
    bool has_other = false;
    for (const scope_row& row : report.scopes) has_other |= row.other;
    if (has_other) {
        memory.extend(notes,
                      "Scopes beyond {} paths, {} levels or 4 MiB of names are summed as (other).",
                      {scope_paths::max_paths, scope_paths::max_depth});
    }
    if (const scope_name* const name = scopes.overlapped()) {
        memory.extend(notes,
                      "Scopes overlapped on a thread, as those of coroutines and fibers do; one is "
                      "\"{}\". Calls and host times are exact, but launches and inner scopes may "
                      "be under the wrong one. Use gpuscope::async_scope for a scope that stays "
                      "open while its task is suspended.",
                      {name->value});
    }
    if (const i64 count = scopes.skipped_in_flight()) {
        memory.extend(notes, "{} scopes are not counted: their thread had {} open already.",
                      {count, frame_stack::max_frames});
    }
    if (!scopes.tool_failure().empty()) {
        memory.extend(notes, "Scopes do not reach the tool in NVTX_INJECTION64_PATH: {}.",
                      {scopes.tool_failure()});
    }
}

GPUSCOPE_END_DETAIL
