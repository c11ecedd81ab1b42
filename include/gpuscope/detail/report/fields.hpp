// The fields of each kind of row, in the order of the report file. These tables drive the JSON
// writer, the reader, sums and merges, CSV, and the snapshots of another release's module.
#pragma once

#include "../../rows.hpp"
#include "field_rules.hpp"

#define GPUSCOPE_FIELD(member, rules) \
    member_kind<decltype(row::member)>::describe(#member, offsetof(row, member), rules)

#define GPUSCOPE_ROW(Row, ...)                             \
    template <>                                            \
    struct fields_of<Row> : rule {                         \
        using row = Row;                                   \
        static constexpr abi::field all[] = {__VA_ARGS__}; \
    }

#pragma push_macro("FIELD")
#undef FIELD
#define FIELD GPUSCOPE_FIELD

GPUSCOPE_BEGIN_DETAIL

GPUSCOPE_ROW(extent, FIELD(x, required | may_be_negative), FIELD(y, required | may_be_negative),
             FIELD(z, required | may_be_negative));

GPUSCOPE_ROW(histogram_bucket, FIELD(from_ns, required), FIELD(count, required | summed));

GPUSCOPE_ROW(reason, FIELD(code, plain), FIELD(cause, plain), FIELD(evidence, plain),
             FIELD(effect, plain), FIELD(remedy, plain));

GPUSCOPE_ROW(process_row, FIELD(program, plain), FIELD(host, plain), FIELD(pid, required),
             FIELD(rank, may_be_negative), FIELD(start, plain), FIELD(wall_ns, nullable | summed),
             FIELD(complete, optional), FIELD(missing_gpu_data, optional), FIELD(run, optional),
             FIELD(command, optional), FIELD(job_size, optional), FIELD(ended_by, optional),
             FIELD(next_snapshot_ns, optional));

GPUSCOPE_ROW(capability_row, FIELD(backend, required), FIELD(name, required),
             FIELD(state, required), FIELD(in_use, plain), FIELD(device, optional),
             FIELD(reason, optional), FIELD(note, optional));

GPUSCOPE_ROW(idle_time, FIELD(host_ns, summed), FIELD(queued_ns, summed), FIELD(brief_ns, summed),
             FIELD(startup_ns, summed), FIELD(round_trip_ns, optional | summed));

GPUSCOPE_ROW(device_limits, FIELD(compute_capability, plain), FIELD(units, plain),
             FIELD(threads_per_unit, plain), FIELD(registers_per_unit, plain),
             FIELD(shared_bytes_per_unit, plain), FIELD(peak_bytes_per_second, optional),
             FIELD(peak_flops, optional));

GPUSCOPE_ROW(verdict, FIELD(limit, plain), FIELD(evidence, plain), FIELD(advice, plain));

GPUSCOPE_ROW(throttled_time, FIELD(power, optional), FIELD(thermal, optional));

GPUSCOPE_ROW(telemetry_sample, FIELD(end_ns, required), FIELD(covered_ns, required),
             FIELD(power_watts, optional), FIELD(clock_mhz, optional),
             FIELD(temperature_c, optional), FIELD(throttled_percent, optional),
             FIELD(sm_active_percent, optional), FIELD(memory_percent, optional));

GPUSCOPE_ROW(absent_values, FIELD(keys, plain), FIELD(cause, plain));

GPUSCOPE_ROW(device_telemetry, FIELD(source, optional), FIELD(covered_ns, optional),
             FIELD(energy_joules, optional), FIELD(mean_power_watts, optional),
             FIELD(power_limit_watts, optional), FIELD(mean_clock_mhz, optional),
             FIELD(max_clock_mhz, optional), FIELD(rated_clock_mhz, optional),
             FIELD(max_temperature_c, optional), FIELD(throttled_ns, optional),
             FIELD(other_processes, optional), FIELD(utilization_percent, optional),
             FIELD(sm_active_percent, optional), FIELD(occupancy_percent, optional),
             FIELD(tensor_active_percent, optional), FIELD(memory_percent, optional),
             FIELD(part_of, optional), FIELD(verdict, optional), FIELD(absent, optional),
             FIELD(samples, optional));

GPUSCOPE_ROW(device_row, FIELD(id, required), FIELD(process, optional), FIELD(backend, plain),
             FIELD(index, plain), FIELD(uuid, nullable), FIELD(name, nullable),
             FIELD(busy_ns, summed), FIELD(span_ns, summed), FIELD(estimated, optional),
             FIELD(idle, plain), FIELD(overlap_ns, plain), FIELD(queue_delay_ns, may_be_negative),
             FIELD(limits, plain), FIELD(paused_ns, optional | summed),
             FIELD(held_up_ns, optional | summed), FIELD(has_unseen_work, optional | largest),
             FIELD(telemetry, optional));

GPUSCOPE_ROW(counter_row, FIELD(name, required), FIELD(metric, plain), FIELD(value, required),
             FIELD(samples, summed));

GPUSCOPE_ROW(process_share, FIELD(process, required), FIELD(host_ns, plain),
             FIELD(kernel_ns, plain), FIELD(wait_ns, optional), FIELD(collective_ns, optional));

GPUSCOPE_ROW(spread, FIELD(count, required), FIELD(min_ns, required), FIELD(median_ns, required),
             FIELD(max_ns, required), FIELD(slowest_process, required),
             FIELD(slowest_rank, may_be_negative));

GPUSCOPE_ROW(scope_row, FIELD(path, required), FIELD(other, optional | largest),
             FIELD(file, optional), FIELD(line, only_with("file")),
             FIELD(calls, figure | not_rolled_up), FIELD(open, optional | summed | not_rolled_up),
             FIELD(host_ns, figure | not_rolled_up), FIELD(wait_count, figure),
             FIELD(wait_ns, figure), FIELD(kernel_count, figure), FIELD(timed_count, figure),
             FIELD(kernel_ns, figure), FIELD(idle_ns, figure), FIELD(copy_count, figure),
             FIELD(copy_bytes, figure), FIELD(copy_ns, figure), FIELD(pageable_ns, figure),
             FIELD(memset_count, figure), FIELD(memset_ns, figure), FIELD(allocation_count, figure),
             FIELD(allocation_bytes, figure), FIELD(allocation_ns, figure),
             FIELD(peak_bytes, largest | in_csv), FIELD(declared_bytes, optional | figure),
             FIELD(declared_flops, optional | figure),
             FIELD(estimated_memory_bytes, optional | figure), FIELD(counters, optional),
             FIELD(host_spread, optional), FIELD(kernel_spread, optional),
             FIELD(by_process, optional), FIELD(compile_count, optional | figure),
             FIELD(compile_ns, optional | figure), FIELD(inferred, optional | largest),
             FIELD(numbered, optional | largest), FIELD(p50_ns, optional | in_csv),
             FIELD(p99_ns, optional | in_csv),
             FIELD(max_ns, optional | largest | not_rolled_up | in_csv),
             FIELD(histogram, optional));

GPUSCOPE_ROW(occupancy_estimate, FIELD(percent, required), FIELD(limit, required),
             FIELD(blocks_per_unit, plain));

GPUSCOPE_ROW(shape_row, FIELD(other, optional), FIELD(grid, optional), FIELD(block, optional),
             FIELD(work_items, optional), FIELD(registers, plain),
             FIELD(static_shared_bytes, plain), FIELD(dynamic_shared_bytes, plain),
             FIELD(count, required | summed), FIELD(total_ns, summed), FIELD(occupancy, optional),
             FIELD(counters, optional), FIELD(max_clustered_blocks, optional));

GPUSCOPE_ROW(kernel_scope_row, FIELD(other, optional), FIELD(path, only_without("other")),
             FIELD(count, required | summed), FIELD(total_ns, summed));

GPUSCOPE_ROW(kernel_row, FIELD(device, required), FIELD(name, required), FIELD(symbol, plain),
             FIELD(other, optional), FIELD(count, required | figure), FIELD(timed_count, figure),
             FIELD(total_ns, figure), FIELD(min_ns, smallest | in_csv),
             FIELD(max_ns, largest | in_csv), FIELD(p50_ns, in_csv), FIELD(p99_ns, in_csv),
             FIELD(verdict, optional), FIELD(no_counters, optional), FIELD(shapes, plain),
             FIELD(scopes, plain), FIELD(histogram, plain));

GPUSCOPE_ROW(transfer_row, FIELD(device, required), FIELD(direction, optional),
             FIELD(count, required | summed), FIELD(timed_count, summed),
             FIELD(bytes, required | summed), FIELD(total_ns, summed),
             FIELD(pageable_bytes, optional | summed),
             FIELD(pageable_ns, only_with("pageable_bytes") | summed),
             FIELD(small_count, only_with("direction") | summed),
             FIELD(small_ns, only_with("direction") | summed));

GPUSCOPE_ROW(launch_row, FIELD(name, plain), FIELD(path, plain), FIELD(grid, optional),
             FIELD(block, optional), FIELD(work_items, optional), FIELD(stream, nullable));

GPUSCOPE_ROW(error_row, FIELD(backend, plain), FIELD(call, plain), FIELD(other, optional),
             FIELD(code, null_with("other") | required | may_be_negative),
             FIELD(code_name, nullable), FIELD(kind, nullable), FIELD(count, required | summed),
             FIELD(path, plain), FIELD(file, optional), FIELD(line, only_with("file")),
             FIELD(stream, nullable), FIELD(kernel, optional), FIELD(suspects, plain),
             FIELD(device, optional));

GPUSCOPE_ROW(finding, FIELD(kind, plain), FIELD(stake_ns, may_be_negative), FIELD(message, plain));

GPUSCOPE_ROW(lost_counts, FIELD(dropped, summed), FIELD(untimed, summed), FIELD(missing, summed),
             FIELD(pending, summed));

GPUSCOPE_ROW(report_values, FIELD(complete, required | smallest), FIELD(processes, required),
             FIELD(capabilities, required), FIELD(devices, required), FIELD(scopes, required),
             FIELD(kernels, required), FIELD(copies, required), FIELD(memsets, plain),
             FIELD(peak_bytes, largest), FIELD(wait_ns, summed), FIELD(findings, plain),
             FIELD(errors, required), FIELD(latest_launches, only_without("complete")),
             FIELD(lost, required | summed), FIELD(notes, plain),
             FIELD(measured_ns, optional | summed), FIELD(held_up_ns, optional | summed),
             FIELD(compile_ns, optional | summed), FIELD(window, optional),
             FIELD(window_count, optional | summed), FIELD(reset_count, optional | summed));

constexpr unsigned count_fields(const abi::row_type& type) {
    unsigned count = 0;
    for (const abi::field& field : type)
        count += 1 + (field.type == abi::field_type::row ? count_fields(*field.row) : 0);
    return count;
}

/// For `abi::shared_report`. Fields are only ever added, so this rises by itself with each one.
constexpr unsigned layout_number(const abi::row_type& report) { return count_fields(report) - 243; }
inline constexpr unsigned report_layout = layout_number(row_type_of<report_values>);

GPUSCOPE_END_DETAIL

#pragma pop_macro("FIELD")
