// Turns single totals into rows of the report.
#pragma once

#include "../../rows.hpp"
#include "../core/launches/error_log.hpp"
#include "../core/totals/work.hpp"
#include "scope_folding.hpp"

GPUSCOPE_BEGIN_DETAIL

template <class Row>
void set_extents(Row& row, const abi::launch_shape& shape) {
    const extent grid{static_cast<i64>(shape.grid[0]), static_cast<i64>(shape.grid[1]),
                      static_cast<i64>(shape.grid[2])};
    if (shape.block[0]) {
        row.grid = grid;
        row.block = extent{shape.block[0], shape.block[1], shape.block[2]};
    } else if (shape.grid[0]) {
        row.work_items = grid;
    }
}

GPUSCOPE_COLD inline text describe_stream(arena& memory, u64 stream) {
    if (stream == abi::queue_key::no_stream) return {};
    if (stream == abi::queue_key::default_stream) return "default";
    return stream % 2 ? text("per-thread default") : memory.format("{:#x}", {stream});
}

GPUSCOPE_COLD inline launch_row make_launch_row(arena& memory, const launch_note& launch) {
    launch_row row;
    row.name = launch.kernel->name;
    row.path = launch.path->names(memory);
    row.stream = describe_stream(memory, launch.queue.stream);
    set_extents(row, launch.shape);
    return row;
}

GPUSCOPE_COLD inline void append_launch_rows(arena& memory, growing_list<launch_row>& rows,
                                             const suspect_list& launches) {
    for (size_t i = 0; i < launches.count; ++i)
        memory.append(rows) = make_launch_row(memory, launches.launches[i]);
}

GPUSCOPE_COLD inline error_row make_error_row(arena& memory, text backend,
                                              const logged_error& error) {
    constexpr const char* kinds[] = {"refused", "inherited", "fault"};
    error_row row;
    row.backend = backend;
    row.call = error.call;
    row.code = error.code;
    row.code_name = error.code_name;
    row.kind = kinds[static_cast<size_t>(error.kind)];
    row.count = error.count;
    row.path = error.path->names(memory);
    row.file = error.path->file;
    row.line = error.path->line;
    row.stream = describe_stream(memory, error.stream);
    if (error.culprit.kernel) row.kernel = make_launch_row(memory, error.culprit);
    growing_list<launch_row> suspects;
    append_launch_rows(memory, suspects, error.suspects);
    row.suspects = suspects;
    return row;
}

template <class Row>
int by_falling_time(const Row& a, const Row& b) {
    const int order = larger_first(a.total_ns.or_zero(), b.total_ns.or_zero());
    return order ? order : larger_first(a.count, b.count);
}

inline int by_falling_work(const kernel_in_scope& a, const kernel_in_scope& b) {
    int order = larger_first(a.work.total_ns, b.work.total_ns);
    if (!order) order = larger_first(a.work.count, b.work.count);
    return order ? order : larger_first(b.path->number, a.path->number);
}

template <class Row>
Row& append_tally(arena& memory, growing_list<Row>& rows, const tally& work) {
    Row& row = memory.append(rows);
    row.count = work.count;
    row.total_ns = work.time();
    return row;
}

/// Device memory traffic of an average launch, by the shapes that were sampled; 0 without any.
GPUSCOPE_COLD inline double memory_bytes_per_launch(list<shape_row> shapes) {
    double bytes = 0;
    double launches = 0;
    for (const shape_row& shape : shapes) {
        for (const counter_row& counter : shape.counters) {
            if (counter.name != "memory_bytes") continue;
            bytes += counter.value * static_cast<double>(shape.count);
            launches += static_cast<double>(shape.count);
        }
    }
    return launches > 0 ? bytes / launches : 0;
}

GPUSCOPE_COLD inline list<shape_row> make_shape_rows(arena& memory, const kernel_totals& totals,
                                                     const work_totals& all) {
    const u32 device = totals.device->index;
    const sampled_kernel* const samples = all.by_launch.find(*totals.kernel, device);
    growing_list<shape_row> rows;
    for (const auto* entry = totals.shapes.first; entry; entry = entry->next) {
        const abi::launch_shape& known = entry->key;
        shape_row& row = append_tally(memory, rows, entry->work);
        set_extents(row, known);
        const sampled_shape* const sampled = samples ? samples->find(known) : nullptr;
        row.counters =
            sampled ? sampled->means(memory)
                    : all.by_interval.of_shape(memory, *totals.kernel, device, known, entry->work);
        if (entry->max_clustered_blocks)
            row.max_clustered_blocks = static_cast<i64>(entry->max_clustered_blocks);
        if (known.registers >= 0) row.registers = known.registers;
        if (known.static_shared_bytes >= 0) row.static_shared_bytes = known.static_shared_bytes;
        if (known.dynamic_shared_bytes >= 0) row.dynamic_shared_bytes = known.dynamic_shared_bytes;
    }
    sort_rows<by_falling_time<shape_row>>(rows);
    if (totals.shapes.other.count || rows.empty())
        append_tally(memory, rows, totals.shapes.other).other = true;
    return rows;
}

/// Also adds the kernel's estimated memory traffic to `bytes_by_scope`, by the paths' numbers.
GPUSCOPE_COLD inline void fill_kernel_row(arena& memory, kernel_row& row,
                                          const kernel_totals& totals, const work_totals& all,
                                          double* bytes_by_scope, scope_folding& folding) {
    row.name = totals.kernel->name;
    row.symbol = totals.kernel->symbol;
    row.other = totals.kernel->other;
    row.timed_count = totals.work.timed_count;
    if (row.timed_count) {
        row.min_ns = totals.min_ns;
        row.max_ns = totals.max_ns;
        row.histogram = totals.durations.buckets(memory);
        row.p50_ns = percentile(row, 50);
        row.p99_ns = percentile(row, 99);
    }
    row.shapes = make_shape_rows(memory, totals, all);

    const double bytes = memory_bytes_per_launch(row.shapes);
    growing_list<kernel_in_scope> all_scopes;
    for (const kernel_in_scope* entry = totals.scopes; entry; entry = entry->next) {
        bytes_by_scope[entry->path->number] += bytes * static_cast<double>(entry->work.count);
        memory.append(all_scopes) = *entry;
    }
    folding.fold(all_scopes);
    sort_rows<by_falling_work>(all_scopes);
    growing_list<kernel_scope_row> scopes;
    tally other = totals.other_scopes;
    for (const kernel_in_scope& entry : all_scopes) {
        if (scopes.size() < work_totals::listed_scopes) {
            append_tally(memory, scopes, entry.work).path = entry.path->names(memory);
        } else {
            other.add(entry.work);
        }
    }
    if (other.count) append_tally(memory, scopes, other).other = true;
    row.scopes = scopes;
}

/// For a kernel of a device whose counters were read; empty if it has some.
GPUSCOPE_COLD inline text why_no_counters(const kernel_row& row, const kernel_totals& totals,
                                          const work_totals& all) {
    for (const shape_row& shape : row.shapes) {
        if (!shape.counters.empty()) return {};
    }
    const u32 device = totals.device->index;
    if (all.by_interval.in_use()) return all.by_interval.obstacle(*totals.kernel, device);
    const sampled_kernel* const samples = all.by_launch.find(*totals.kernel, device);
    return samples ? samples->obstacle : "launched only by graphs, which are left alone";
}

GPUSCOPE_COLD inline void append_transfer_row(arena& memory, growing_list<transfer_row>& rows,
                                              i64 device, const char* direction,
                                              const transfer_totals& totals) {
    const tally& work = totals.all;
    if (!work.count) return;
    transfer_row& row = append_tally(memory, rows, work);
    row.device = device;
    row.direction = direction;
    row.timed_count = work.timed_count;
    row.bytes = work.bytes;
    row.pageable_bytes = totals.pageable.bytes;
    row.pageable_ns = totals.pageable.total_ns;
    row.small_count = totals.tiny.count;
    row.small_ns = totals.tiny.total_ns;
}

/// Returns whether its idle time could be explained.
GPUSCOPE_COLD inline bool fill_device_times(device_row& row, const device_totals& device,
                                            const timeline::idle_attribution& to) {
    if (device.time.empty()) return false;
    const timeline_sums sums = device.time.sums(to);
    const i64 overlap = sums.kernels.ns + sums.transfers.ns - sums.all.ns;
    row.busy_ns = sums.all.ns;
    row.span_ns = device.time.span_ns(sums);
    if (sums.paused_ns) row.paused_ns = sums.paused_ns;
    if (sums.held_up_ns) row.held_up_ns = sums.held_up_ns;
    row.overlap_ns = larger<i64>(overlap, 0);
    row.estimated = device.time.estimated() || sums.idle_scopes_estimated;
    // A few records are off whenever the host's clock is stepped.
    if (device.off_the_clock > device.queued_count / 10) return false;
    row.idle = {sums.idle_for_host_ns, sums.idle_while_queued_ns, sums.brief_while_queued_ns,
                sums.idle_at_start_ns, sums.round_trip_ns};
    if (device.queued_count)
        row.queue_delay_ns =
            static_cast<i64>(device.queue_delay_ns / static_cast<double>(device.queued_count));
    return true;
}

GPUSCOPE_END_DETAIL
