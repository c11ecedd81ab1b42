// What changed between two sets of repeated runs. docs/command.md has the rules.
#pragma once

#include <vector>

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

struct comparison_rules {
    double threshold_percent = 5;
    std::int64_t min_change_ns = 100'000;
    /// Host time is the noisier: it holds start-up, compiling and whatever else the machine does.
    std::int64_t min_host_change_ns = 10'000'000;
    /// The same for wall time, where a side has no repeats to show how much a start varies.
    std::int64_t start_up_noise_ns = 100'000'000;
    bool gpu_only = false;
    /// Judge kernels by their median call, and nothing else.
    bool by_median = false;
    /// Judge the time of one call, and nothing that grows with the length of a run.
    bool per_call = false;
};

/// One figure over the repeats of one side.
struct repeated_time {
    std::int64_t calls = 0;
    std::int64_t min_ns = 0;
    std::int64_t median_ns = 0;
    std::int64_t max_ns = 0;
    /// The range, less the outer quarters where there are four repeats or more.
    std::int64_t spread_ns = 0;
    /// Scaled up from the calls that were timed, from the median call, or from several threads.
    bool estimated = false;
};

inline constexpr text wall_time = "wall time";
/// Takes its place where both sides had windows, or were paused or reset.
inline constexpr text measured_time = "measured time";
inline constexpr text busy_time = "device busy time";
inline constexpr text all_kernels = "all kernels";
inline constexpr text all_transfers = "all copies and memsets";
inline constexpr const char* latency_kinds = "scope_p50 scope_p99 scope_max";

struct change {
    /// "run", "total", "kernel", "scope_gpu", "scope_host", or one of `latency_kinds`.
    text kind;
    /// For a scope, its path joined by slashes. A run's or total's is one of those above.
    text name;
    /// A kernel's name on the old side, if a rebuild changed it.
    text old_name;
    list<text> path;
    /// Its times are those of one call.
    bool per_call = false;
    /// Absent on a side that lacks the row or its time.
    maybe<repeated_time> before, after;
    /// "regression", "improvement", "below_threshold", "within_spread", "due_to_overlap",
    /// "due_to_child", "appeared", "vanished", "not_measured" or "not_judged".
    text status;

    /// The size that a change in this direction must pass to stand out from the repeats.
    maybe<std::int64_t> range_ns() const;
    std::int64_t growth_ns() const {
        return after.or_zero().median_ns - before.or_zero().median_ns;
    }
    maybe<double> percent() const;
    bool is_latency() const;
    bool is_run_time() const { return kind == "run" && name != busy_time; }
};

struct compared_side {
    text source;
    std::vector<report_values> runs;
    /// For each run, its file or directory.
    std::vector<text> sources;
    /// Why its runs are no repeats of each other; otherwise empty.
    text obstacle;
    /// Some of its reports have neither a run nor a rank.
    bool is_grouped_by_time = false;
};

struct comparison {
    comparison_rules rules;
    compared_side before, after;
    /// Why there is no verdict; empty if there is one.
    growing_list<text> obstacles;
    growing_list<text> notes;
    /// By falling size of the change.
    list<change> changes;

    std::size_t count(text status) const;
    std::int64_t min_wall_change_ns() const;
    /// Whether `measured_time` is compared, rather than `wall_time`.
    bool compares_windows() const;
    /// How much longer gpuscope held a median new run up than an old one. It may be negative.
    std::int64_t hold_up_growth_ns() const;
};

/// Merges the reports of each run into one. The result points into `reports` and `memory`.
compared_side group_into_runs(detail::arena& memory, text source,
                              const std::vector<loaded_report>& reports);

/// Every row, judged, by falling size of its change. Both sides must have runs.
list<change> find_changes(detail::arena& memory, const comparison& result);

comparison compare(detail::arena& memory, compared_side before, compared_side after,
                   const comparison_rules& rules);

std::string comparison_as_text(const comparison& result, bool every_row);
std::string comparison_as_json(const comparison& result);

}  // namespace gpuscope::command
