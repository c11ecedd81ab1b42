// The verbs and their options, except `doctor`. Each returns its exit code, or throws bad_input.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuscope::command {

struct report_options {
    std::vector<std::string> inputs;
    bool all = false;
    bool csv = false;
    bool json = false;
    bool prometheus = false;
    std::optional<std::string> table;
    std::optional<std::string> html;
};

struct merge_options {
    std::vector<std::string> inputs;
    std::string output;
    bool json = false;
};

/// Thresholds are as they were typed.
struct compare_options {
    std::string before, after;
    std::optional<std::string> threshold, min_change, min_host_change;
    bool gpu_only = false;
    bool median = false;
    bool per_call = false;
    bool all = false;
    bool json = false;
};

struct watch_options {
    std::string directory;
    bool once = false;
    std::optional<std::string> prometheus;
};

int run_report(const report_options& options);
int run_merge(const merge_options& options);
int run_compare(const compare_options& options);
int run_watch(const watch_options& options);

struct run_options {
    std::vector<std::string> program;
    bool counters = false;
    bool trace = false;
    bool sync = false;
    bool telemetry = false;
    bool quiet = false;
    std::optional<std::string> out, filter, metrics, interval, window;
};

/// Profiles a program that was not built for gpuscope, and ends this process as the program ends.
[[noreturn]] void run_program(const run_options& options);

}  // namespace gpuscope::command
