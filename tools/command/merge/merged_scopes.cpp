#include "merge.hpp"

#include <cmath>
#include <gpuscope/detail/base/kernel_names.hpp>
#include <map>
#include <utility>

#include "../io/reader/lists.hpp"
#include "keyed_rows.hpp"
#include "scope_sums.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

struct scope_sum {
    merged_row<scope_row> figures;
    growing_list<counter_row> counters;
    growing_list<process_share> shares;
    growing_list<histogram_bucket> histogram;
    /// Some process's kernels come without a count of the timed ones.
    bool timed_is_unknown;
    /// Some process finished calls that are in no histogram, as those of earlier releases are.
    bool latency_is_unknown;
    /// Declared by processes that measured no GPU work.
    maybe<double> untimed_bytes, untimed_flops;
};

/// Averages over time, so each process weighs by its samples.
void add_counters(arena& memory, growing_list<counter_row>& sums, list<counter_row> counters) {
    constexpr size_t most_counters = 1000;
    for (const counter_row& counter : counters) {
        counter_row* sum = sums.items;
        while (sum != sums.end() && (sum->name != counter.name || sum->metric != counter.metric))
            ++sum;
        if (sum == sums.end()) {
            if (sums.size() == most_counters)
                throw bad_input("a scope is past the limit of {} counters", {most_counters});
            memory.append(sums) = counter;
        } else if (counter.samples) {
            sum->samples += counter.samples;
            sum->value += (counter.value - sum->value) * static_cast<double>(counter.samples) /
                          static_cast<double>(sum->samples);
        }
    }
}

void add_figures(arena& memory, scope_sum& sum, scope_row scope) {
    scope_row& row = sum.figures.sum;
    row.path = scope.path;
    if (row.file.empty()) {
        row.file = scope.file;
        row.line = scope.line;
    }
    if (!scope.kernel_count) {
        add_measured(sum.untimed_bytes, std::exchange(scope.declared_bytes, {}));
        add_measured(sum.untimed_flops, std::exchange(scope.declared_flops, {}));
    }
    sum.figures.add(scope);
    sum.timed_is_unknown |= scope.kernel_count.or_zero() && !scope.timed_count;
    add_counters(memory, sum.counters, scope.counters);
    add_histogram(memory, sum.histogram, scope.histogram);
}

/// By process and scope, children included.
using collective_times = std::map<std::pair<i64, std::string>, i64>;

collective_times time_in_collectives(const report_values& merged) {
    collective_times times;
    for (const kernel_row& kernel : merged.kernels) {
        if (!is_collective(kernel.name)) continue;
        for (const kernel_scope_row& scope : kernel.scopes) {
            if (scope.other) continue;
            list<text> path = scope.path;
            do {
                times[{process_of(merged, kernel), key_of(path)}] += scope.total_ns.or_zero();
            } while (path.count && --path.count);
        }
    }
    return times;
}

scope_row finish(scope_sum sum, const collective_times& collectives) {
    sum.figures.drop_unknown_zeros();
    scope_row& row = sum.figures.sum;
    row.counters = sum.counters;
    row.by_process = sum.shares;
    // Beside work that has a time, the rest would inflate the rates.
    if (!row.declared_bytes && !row.declared_flops && !row.kernel_count) {
        row.declared_bytes = sum.untimed_bytes;
        row.declared_flops = sum.untimed_flops;
    }
    bool finite = std::isfinite(row.declared_bytes.or_zero() + row.declared_flops.or_zero() +
                                row.estimated_memory_bytes.or_zero());
    for (const counter_row& counter : row.counters) finite &= std::isfinite(counter.value);
    if (!finite) throw bad_input("together, the reports' declared work or counters are too large");
    if (sum.timed_is_unknown) row.timed_count = {};
    if (sum.latency_is_unknown) {
        row.max_ns = {};
    } else {
        row.histogram = sum.histogram;
        set_percentiles(row);
    }
    const std::string key = key_of(row.path);
    for (process_share* share = sum.shares.items; share != sum.shares.end(); ++share) {
        const auto found = collectives.find({share->process, key});
        share->collective_ns = found != collectives.end() && share->kernel_ns
                                   ? std::min(found->second, *share->kernel_ns)
                                   : maybe<i64>();
    }
    return row;
}

}  // namespace

list<scope_row> merge_scopes(arena& memory, list<merge_part> parts, const report_values& merged) {
    keyed_rows<scope_sum> sums(memory);
    for (const auto& [report, first_process] : parts) {
        arena scratch;
        const list<scope_total> totals = roll_up(scratch, report->scopes);
        // In such a report, a scope lacks a histogram only if pauses cut all its calls.
        const bool keeps_latency =
            !is_merged(*report) &&
            std::any_of(totals.begin(), totals.end(),
                        [](const scope_row& row) { return row.max_ns.has_value(); });
        for (size_t i = 0; i < totals.size(); ++i) {
            const scope_row& scope = report->scopes[i];
            scope_sum& sum = sums.at(key_of(scope.path), {});
            add_figures(memory, sum, scope);
            sum.latency_is_unknown |=
                !keeps_latency && scope.histogram.empty() && scope.calls.or_zero() > scope.open;
            if (!is_merged(*report)) {
                memory.append(sum.shares) = {
                    first_process, scope.host_ns, totals[i].kernel_time(), totals[i].wait_ns, {}};
                continue;
            }
            for (const process_share& share : scope.by_process)
                (memory.append(sum.shares) = share).process += first_process;
        }
    }
    const collective_times collectives = time_in_collectives(merged);
    growing_list<scope_row> rows;
    for (const scope_sum& sum : sums.rows) memory.append(rows) = finish(sum, collectives);
    return in_tree_order(memory, rows);
}

}  // namespace gpuscope::command
