// The figures that are compared, taken from each run.
#pragma once

#include <algorithm>
#include <cmath>

#include "comparison.hpp"

namespace gpuscope::command {

/// A row's figure in one run.
struct sample {
    std::int64_t calls = 0;
    maybe<std::int64_t> ns;
    bool estimated = false;
    /// Of a kernel: what `ns` would be if all calls were like the median one, or the fastest.
    /// A scope's p99 has its p50 as the first.
    maybe<std::int64_t> typical_ns = {}, fastest_ns = {};
    /// How much work the calls hold: the calls of a scope's inner scopes, or the bytes of copies.
    double contents = 0;
    /// Of a scope, children included.
    std::int64_t launches = 0;
    /// Of a scope: the calls of the nearest scope around it that has any.
    std::int64_t outer_calls = 0;
    /// Of a scope: it has so few calls that those which a window's edge has cut decide their mean.
    bool is_cut = false;
};

struct sampled_row {
    /// Without its times and status.
    change row;
    /// Old and new. A run that lacks the row has no sample.
    growing_list<sample> sides[2];
};

list<sampled_row> take_samples(detail::arena& memory, const comparison& result);

std::int64_t launches_in(const report_values& run);

/// The wall time of the longest process, or with `in_windows` the measured time of a mean one.
maybe<std::int64_t> run_time_of(const report_values& run, bool in_windows);

/// Absent unless every device has one.
maybe<std::int64_t> busy_time_of(const report_values& run);

/// The sum of the times of all kernels, copies and memsets, as far as they were timed.
double work_time_of(const report_values& run);

inline std::int64_t to_ns(double value) {
    return static_cast<std::int64_t>(std::min(std::round(value), 0x1p62));
}

}  // namespace gpuscope::command
