// Turns the totals of one scope path into its row of the report.
#pragma once

#include "../../rows.hpp"
#include "../core/scopes/paths.hpp"

GPUSCOPE_BEGIN_DETAIL

inline i64 ticks_to_ns(i64 ticks, double ns_per_tick) {
    return ticks > 0 ? static_cast<i64>(static_cast<double>(ticks) * ns_per_tick) : 0;
}

GPUSCOPE_COLD inline void fill_host_figures(arena& memory, scope_row& row, const scope_path& path,
                                            const host_totals& host, double ns_per_tick) {
    row.path = path.names(memory);
    row.other = path.other;
    row.file = path.file;
    row.line = path.line;
    row.open = host.open;
    if (path.depth) {
        row.calls = host.calls;
        row.host_ns = ticks_to_ns(host.ticks, ns_per_tick);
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
    if (!work.compile_count) return;
    row.compile_count = work.compile_count;
    row.compile_ns = ticks_to_ns(work.compile_ticks, ns_per_tick);
}

GPUSCOPE_END_DETAIL
