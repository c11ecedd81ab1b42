#pragma once

#include <string>
#include <vector>

namespace gpuscope::command {

/// The descriptor on which a child answers. Vendor libraries print to the standard ones.
constexpr int answer_descriptor = 3;

struct child_result {
    std::string answer;
    bool timed_out = false;
    /// 0 unless a signal ended it.
    int signal = 0;
    int exit_code = 0;
};

/// Runs this program again with `arguments`, and kills it and its children after `timeout_seconds`.
child_result run_self(std::vector<std::string> arguments, double timeout_seconds);

/// As "SIGFPE (Floating point exception)".
std::string describe_signal(int signal);

std::string own_path();

}  // namespace gpuscope::command
