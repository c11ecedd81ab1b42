// The forms in which the command shows a report.
#pragma once

#include <gpuscope/detail/report/analysis/verdicts.hpp>
#include <gpuscope/detail/report/short_names.hpp>
#include <string>

namespace gpuscope::command {

/// The text that is printed at exit; with `every_row`, no table is cut short.
std::string summary_of(const report_values& report, bool every_row = false);

/// A figure that was not measured is an empty cell, and the `note` column says why.
std::string kernels_as_csv(const report_values& report);
std::string scopes_as_csv(const report_values& report);

/// One page that needs no network. All is drawn here; its script only sorts, searches and zooms.
std::string report_as_html(const report_values& report);

/// A sentence on what the scopes' spreads leave out; empty if nothing.
text omitted_from_spreads(const report_values& report);

/// Names for `kernels` that are not cut. Those that read alike are numbered in their order, so that
/// a kernel has the same one in the full summary and on the page.
detail::short_names name_kernels(detail::arena& memory, list<kernel_row> kernels);

/// The end of a scope's path: as many whole names as a narrow column holds, and at least one.
text innermost_names(detail::arena& memory, list<text> path);

/// Its verdict, a low occupancy and why it has no counters, as far as they apply.
text describe_limits(detail::arena& memory, const kernel_row& kernel);

}  // namespace gpuscope::command
