// The scopes of a merged report, and how they differ between its processes.
#pragma once

#include <gpuscope/detail/base/arena.hpp>
#include <gpuscope/report.hpp>

namespace gpuscope::command {

struct merge_part {
    const report_values* report;
    /// Where its processes start in the merged report's.
    std::int64_t first_process;
};

list<scope_row> merge_scopes(detail::arena& memory, list<merge_part> parts,
                             list<process_row> processes);

/// The process that is furthest behind the median in some scope, if that matters.
maybe<finding> find_slow_process(detail::arena& memory, const report_values& merged);

}  // namespace gpuscope::command
