// The processes of a report: what to call them, and what is wrong with them.
#pragma once

#include <vector>

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

class process_names {
public:
    process_names(detail::arena& memory, list<process_row> processes);

    /// "rank 2", or "pid 4121" where ranks do not tell them apart.
    text of(std::int64_t process) const;
    /// The first few, and a count of the rest.
    text of_all(const std::vector<std::int64_t>& processes) const;
    /// "ranks" or "processes".
    text plural() const { return ranks_differ_ ? "ranks" : "processes"; }
    /// As "4 ranks of 1 run".
    text census() const;
    /// As "solver, pid 4121" or "solver, 4 ranks on 2 hosts".
    text title() const;

private:
    detail::arena& memory_;
    list<process_row> processes_;
    bool ranks_differ_;
};

/// With its script, where the report gives that.
inline text command_of(const process_row& process) {
    return process.command.empty() ? process.program : process.command;
}

/// Absent if no process has a run time.
maybe<std::int64_t> longest_run_ns(const report_values& report);

std::int64_t summed_wall_ns(const report_values& report);

/// Whether the clock opens and closes its windows, whatever the program is doing.
inline bool has_timed_windows(const report_values& report) {
    return !report.window.empty() && report.window != "manual" &&
           report.window.view().find("scope=") == std::string_view::npos;
}

/// Whether some process had windows, or was paused or reset. A report without `measured_ns` does
/// not tell.
inline bool is_partly_measured(const report_values& report) {
    return report.measured_ns && *report.measured_ns < summed_wall_ns(report);
}

/// Why the report's kernel times are absent or lower bounds; empty if they are whole.
text missing_gpu_data(detail::arena& memory, const report_values& report);

/// Sentences on the processes of a merged report that left only a snapshot, lack GPU data or are
/// absent.
list<text> process_gaps(detail::arena& memory, const report_values& report);

/// The same, and on those that failed or that a signal ended, and on the runs if there are several.
list<text> process_warnings(detail::arena& memory, const report_values& report);

}  // namespace gpuscope::command
