// The command's dealings with files and standard streams. Paths are UTF-8, and failures are thrown
// as bad_input.
#pragma once

#include <vector>

#include "reader/report_reader.hpp"

namespace gpuscope::command {

/// Loads the named files and the reports in the named directories, each process once. Shows its
/// progress on a terminal.
std::vector<loaded_report> load_reports(const std::vector<std::string>& arguments);

/// Whether a file of that name, without its directory, is one that GPUSCOPE_OUT gets.
bool is_report_name(std::string_view name);

/// Replaces the file in one step, or leaves it as it was. Refuses to replace one of `inputs`, or a
/// report that a program wrote.
void write_file(const std::string& path, std::string_view content,
                const std::vector<loaded_report>& inputs);

void write_to_stdout(std::string_view content);

/// One line on standard error.
void warn(text message);

bool stderr_is_terminal();

}  // namespace gpuscope::command
