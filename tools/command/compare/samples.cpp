#include "samples.hpp"

#include <gpuscope/detail/core/totals/histogram.hpp>
#include <gpuscope/detail/report/units.hpp>

#include "../io/reader/lists.hpp"
#include "../merge/keyed_rows.hpp"
#include "../merge/merge.hpp"
#include "../merge/processes.hpp"
#include "kernel_matching.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

constexpr i64 few_calls = 10;

/// Counters leave some calls untimed; without scaling, such a run would look faster.
sample scaled_to_all_calls(i64 calls, i64 timed, maybe<i64> ns) {
    if (!calls) return {0, 0, false};
    if (!ns || !timed) return {calls, {}, false};
    if (timed >= calls) return {calls, ns, false};
    return {
        calls,
        to_ns(static_cast<double>(*ns) * static_cast<double>(calls) / static_cast<double>(timed)),
        true};
}

maybe<i64> times_calls(maybe<i64> ns, i64 calls) {
    return ns ? to_ns(static_cast<double>(*ns) * static_cast<double>(calls)) : maybe<i64>();
}

/// What a scope's children add up to.
struct inner_scopes {
    double calls = 0, host_ns = 0, wait_ns = 0;
    bool estimated = false;
};

class sampler {
public:
    sampler(arena& memory, const comparison& result)
        : memory_(memory),
          rules_(result.rules),
          in_windows_(result.compares_windows()),
          names_(result.before, result.after),
          rows_(memory) {}

    void add_run(size_t side, const report_values& run) {
        side_ = side;
        add("run", in_windows_ ? measured_time : wall_time, {},
            {0, run_time_of(run, in_windows_), false});
        add_busy_time(run);
        add_kernels(run);
        add_transfers(run);
        add_scopes(run);
    }

    list<sampled_row> rows() const { return rows_.rows; }

private:
    void add(text kind, text name, list<text> path, const sample& figure) {
        sampled_row first;
        first.row.kind = kind;
        first.row.name = name;
        if (kind == "kernel") first.row.old_name = names_.old_name(name);
        first.row.path = path;
        std::string key = key_of(path);
        format_to(key, " {} {}", {kind, name});
        memory_.append(rows_.at(key, first).sides[side_]) = figure;
    }

    /// Kernels that were not timed kept the device busy too.
    void add_busy_time(const report_values& run) {
        double untimed_ns = 0;
        for (const kernel_row& kernel : run.kernels) {
            const sample all =
                scaled_to_all_calls(kernel.count, kernel.timed_count, kernel.total_ns);
            if (all.estimated) untimed_ns += static_cast<double>(*all.ns - *kernel.total_ns);
        }
        sample busy{0, busy_time_of(run), untimed_ns > 0};
        if (busy.ns) busy.ns = to_ns(static_cast<double>(*busy.ns) + untimed_ns);
        for (const device_row& device : run.devices) busy.estimated |= device.estimated;
        add("run", busy_time, {}, busy);
    }

    void add_kernels(const report_values& run) {
        growing_list<kernel_row> matched;
        for (const kernel_row& kernel : run.kernels)
            (memory_.append(matched) = kernel).name = names_.common_name(side_, kernel.name);
        sample all{0, 0, false};
        for (const kernel_row& kernel : pool_kernels(memory_, matched)) {
            sample own = scaled_to_all_calls(kernel.count, kernel.timed_count, kernel.total_ns);
            own.typical_ns = times_calls(kernel.p50_ns, kernel.count);
            own.fastest_ns = times_calls(kernel.min_ns, kernel.count);
            if (rules_.by_median) {
                own.ns = own.typical_ns;
                own.estimated = !rules_.per_call;
            }
            add("kernel", kernel.name, {}, own);
            all = {all.calls + own.calls,
                   all.ns && own.ns ? *all.ns + std::min(*own.ns, (i64{1} << 62U) - *all.ns)
                                    : maybe<i64>(),
                   all.estimated || own.estimated || rules_.by_median};
        }
        add("total", all_kernels, {}, all);
    }

    void add_transfers(const report_values& run) {
        i64 calls = 0, timed = 0, ns = 0, bytes = 0;
        for (const list<transfer_row>& rows : {run.copies, run.memsets}) {
            for (const transfer_row& row : rows) {
                calls += row.count;
                timed += row.total_ns ? row.timed_count : 0;
                ns += row.total_ns.or_zero();
                bytes += row.bytes;
            }
        }
        sample all = scaled_to_all_calls(calls, timed, ns);
        all.contents = static_cast<double>(bytes);
        add("total", all_transfers, {}, all);
    }

    void add_scopes(const report_values& run) {
        arena scratch;
        const list<scope_total> totals = roll_up(scratch, run.scopes);
        std::vector<inner_scopes> inner(totals.size());
        std::vector<sample> host(totals.size());
        for (size_t i = totals.size(); i-- > 0;) {
            const scope_row& scope = run.scopes[i];
            const auto host_ns = static_cast<double>(scope.host_ns.or_zero());
            // Children on several threads take longer than their parent, and wait longer too.
            const bool is_threaded =
                scope.host_ns && inner[i].host_ns > host_ns && inner[i].wait_ns > 0;
            const double wait_ns =
                static_cast<double>(scope.wait_ns.or_zero()) +
                inner[i].wait_ns * (is_threaded ? host_ns / inner[i].host_ns : 1);
            host[i].estimated = is_threaded || inner[i].estimated;
            if (scope.host_ns) host[i].ns = to_ns(std::max(host_ns - wait_ns, 0.0));
            if (totals[i].parent == npos) continue;
            inner_scopes& siblings = inner[totals[i].parent];
            siblings.calls += inner[i].calls + static_cast<double>(scope.calls.or_zero());
            if (scope.inferred) continue;  // their waits are no part of this thread's time
            siblings.host_ns += scope.host_ns ? host_ns : inner[i].host_ns;
            siblings.wait_ns += wait_ns;
            siblings.estimated |= host[i].estimated;
        }
        std::vector<i64> outer_calls(totals.size());
        for (size_t i = 0; i < totals.size(); ++i) {
            const scope_total& total = totals[i];
            const i64 calls = total.calls.or_zero();
            if (total.parent != npos) {
                const i64 around = totals[total.parent].calls.or_zero();
                outer_calls[i] = around ? around : outer_calls[total.parent];
            }
            // Other threads' work, and the scopes of a graph that was only replayed.
            const bool was_entered = !total.inferred && (calls || total.host_ns.or_zero());
            const text name = units(memory_).scope_path(total.path);
            const auto add_scope = [&](text kind, sample figure) {
                figure.calls = was_entered || !rules_.per_call ? calls : outer_calls[i];
                figure.outer_calls = outer_calls[i];
                figure.is_cut = has_timed_windows(run) && figure.calls < few_calls &&
                                finished_calls(total) < figure.calls;
                figure.contents = inner[i].calls;
                figure.launches = total.kernel_count.or_zero();
                add(kind, name, total.path, figure);
            };
            add_scope("scope_gpu",
                      total.kernel_count
                          ? scaled_to_all_calls(*total.kernel_count, total.timed_count.or_zero(),
                                                total.kernel_ns.or_zero())
                          : sample());
            if (total.path.empty() || !was_entered) continue;
            add_scope("scope_host", host[i]);
            add_latency(name, run.scopes[i]);
        }
    }

    void add_latency(text name, const scope_row& scope) {
        const i64 calls = scope.histogram.empty() ? scope.calls.or_zero() : finished_calls(scope);
        if (calls < 2 || !scope.p50_ns || !scope.p99_ns || !scope.max_ns) return;
        add("scope_p50", name, scope.path, {calls, scope.p50_ns, false});
        add("scope_p99", name, scope.path, {calls, scope.p99_ns, false, scope.p50_ns});
        add("scope_max", name, scope.path, {calls, scope.max_ns, false});
    }

    arena& memory_;
    const comparison_rules& rules_;
    bool in_windows_;
    kernel_matching names_;
    keyed_rows<sampled_row> rows_;
    size_t side_ = 0;
};

}  // namespace

list<sampled_row> take_samples(arena& memory, const comparison& result) {
    sampler samples(memory, result);
    for (const report_values& run : result.before.runs) samples.add_run(0, run);
    for (const report_values& run : result.after.runs) samples.add_run(1, run);
    return samples.rows();
}

i64 launches_in(const report_values& run) {
    i64 count = 0;
    for (const kernel_row& kernel : run.kernels) count += kernel.count;
    return count;
}

maybe<i64> run_time_of(const report_values& run, bool in_windows) {
    return in_windows ? run.measured_ns.or_zero() / static_cast<i64>(run.processes.size())
                      : longest_run_ns(run);
}

maybe<i64> busy_time_of(const report_values& run) {
    maybe<i64> sum;
    for (const device_row& device : run.devices) {
        if (!device.busy_ns) return {};
        add_measured(sum, device.busy_ns);
    }
    return sum;
}

double work_time_of(const report_values& run) {
    i64 ns = 0;
    for (const kernel_row& kernel : run.kernels) ns += kernel.total_ns.or_zero();
    for (const list<transfer_row>& rows : {run.copies, run.memsets}) {
        for (const transfer_row& row : rows) ns += row.total_ns.or_zero();
    }
    return static_cast<double>(ns);
}

}  // namespace gpuscope::command
