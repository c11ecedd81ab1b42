// Joins the reports of a job's processes into one.
#pragma once

#include <vector>

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

/// `parts` must not be empty, and may be merged reports themselves. The result points into them
/// and into `memory`. Throws bad_input if it would be past a limit.
report_values merge_reports(detail::arena& memory, const std::vector<loaded_report>& parts);

/// Like merge_reports, but a lone report stays as it is.
inline report_values as_one_report(detail::arena& memory, const std::vector<loaded_report>& parts) {
    return parts.size() == 1 ? parts[0].values : merge_reports(memory, parts);
}

struct merge_part {
    const report_values* report;
    /// Where its processes start in the merged report's.
    std::int64_t first_process;
};

/// `merged` has its processes, devices and kernels already.
list<scope_row> merge_scopes(detail::arena& memory, list<merge_part> parts,
                             const report_values& merged);

/// The same for errors that are counted in one row.
std::string identity_of(const error_row& error);

/// Only for a report that is being merged, in which a device's id is its place.
inline std::int64_t process_of(const report_values& merged, const kernel_row& kernel) {
    return merged.devices[static_cast<std::size_t>(kernel.device)].process.or_zero();
}

/// Sets each scope's spread over the processes that finished.
void add_spreads_to_scopes(report_values& merged);

/// The process that holds the others up, if one does.
maybe<finding> find_slow_process(detail::arena& memory, const report_values& merged);

/// One row for each name, summed over devices, by falling time. Percentiles come from the summed
/// histograms. `device` then means nothing; a shape's counters are those of one device.
list<kernel_row> pool_kernels(detail::arena& memory, list<kernel_row> kernels);

/// The kernels as the page shows them.
inline list<kernel_row> by_name_if_merged(detail::arena& memory, const report_values& report) {
    return is_merged(report) ? pool_kernels(memory, report.kernels) : report.kernels;
}

/// The summary and the findings rely on what a process always writes, such as a shape for each
/// kernel. These rows have it, with placeholders that hold no figure.
list<kernel_row> with_placeholders(detail::arena& memory, list<kernel_row> kernels);

}  // namespace gpuscope::command
