// Which processes belong to one run. docs/command.md has the rules.
#pragma once

#include <vector>

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

/// The places of one run's processes in their list.
using run_members = std::vector<std::size_t>;

/// Of a process's `start`; 0 if that is no time.
double seconds_since_epoch(text utc);

/// Every process is in exactly one run. The earliest run comes first.
std::vector<run_members> find_runs(list<process_row> processes);

}  // namespace gpuscope::command
