// Keeps a process's figures from counting twice.
#pragma once

#include <vector>

#include "reader/report_reader.hpp"

namespace gpuscope::command {

/// The same in all the reports of one process.
std::string identity_of(const process_row& process);

/// Leaves out, with a line on standard error, a merged report whose parts are there too, and a
/// snapshot whose process has a later report. Throws bad_input if only some of the parts are there.
std::vector<loaded_report> without_repeats(std::vector<loaded_report> reports);

}  // namespace gpuscope::command
