#include "verbs.hpp"

#include <gpuscope/detail/output/json/report.hpp>
#include <gpuscope/detail/report/units.hpp>

#include "compare/comparison.hpp"
#include "io/files.hpp"
#include "io/typed_values.hpp"
#include "merge/merge.hpp"
#include "merge/processes.hpp"
#include "merge/runs.hpp"
#include "report/endings.hpp"
#include "report/metrics.hpp"
#include "report/time_account.hpp"
#include "report/views.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

constexpr int exit_regression = 1;
constexpr int exit_not_comparable = 2;

std::string json_of(const report_values& report) {
    std::string json;
    write_json(json, report);
    return json;
}

/// Reports that are each within the reader's limits may be past them together.
std::string readable_json_of(const report_values& merged) {
    std::string json = json_of(merged);
    try {
        if (json.size() > max_report_bytes)
            throw bad_input("is too large: the limit is {} MiB", {max_report_bytes >> 20U});
        parse_report(json);
    } catch (const bad_input& cause) {
        throw bad_input(
            "the merged report is not written, since it could not be read again: it {}. gpuscope "
            "report shows the reports merged without writing them",
            {cause.what()});
    }
    return json;
}

/// A table has no room for what concerns the whole report.
void warn_of_gaps(arena& memory, const report_values& report) {
    for (const text sentence : describe_unmeasured_time(memory, report)) warn(sentence);
    const list<text> warnings = process_warnings(memory, report);
    for (const text warning : warnings) warn(warning);
    if (!warnings.empty()) return;
    if (const text ending = describe_ending(memory, report); !ending.empty()) warn(ending);
    if (const text cause = missing_gpu_data(memory, report); !cause.empty())
        warn(memory.format("GPU data is missing: {}", {cause}));
}

std::string merge_result_as_json(arena& memory, const report_values& merged, text output) {
    std::string written;
    report_json json(written);
    json.open(nullptr, '{');
    json.string("output", output);
    json.boolean("complete", merged.complete);
    json.number("runs", static_cast<i64>(find_runs(merged.processes).size()));
    json.rows("processes", merged.processes);
    json.strings("warnings", process_warnings(memory, merged));
    json.rows("findings", merged.findings);
    json.close('}');
    return written + '\n';
}

}  // namespace

int run_report(const report_options& options) {
    const std::string table = plain_word(options.table.value_or("kernels"));
    if (table != "kernels" && table != "scopes")
        throw bad_input("--table takes kernels or scopes, not \"{}\"", {*options.table});

    const std::vector<loaded_report> inputs = load_reports(options.inputs);
    if (options.prometheus) {
        write_to_stdout(reports_as_metrics(inputs));
        return 0;
    }
    arena memory;
    const report_values report = as_one_report(memory, inputs);
    if (options.html) write_file(*options.html, report_as_html(report), inputs);
    if (options.json) {
        write_to_stdout(inputs.size() > 1 ? readable_json_of(report) : json_of(report));
    } else if (options.csv || options.table) {
        write_to_stdout(table == "scopes" ? scopes_as_csv(report) : kernels_as_csv(report));
        warn_of_gaps(memory, report);
    } else if (options.html && !options.all) {
        warn(memory.format("wrote {}", {*options.html}));
    } else {
        write_to_stdout(summary_of(report, options.all));
    }
    return 0;
}

int run_merge(const merge_options& options) {
    const std::vector<loaded_report> inputs = load_reports(options.inputs);
    arena memory;
    const report_values merged = merge_reports(memory, inputs);
    const std::string json = readable_json_of(merged);
    const text output = string_view(options.output);
    // First, so that no file is left if memory runs out.
    const std::string result = options.json ? merge_result_as_json(memory, merged, output)
                                            : summary_of(merged).append(memory.format(
                                                  "\nReport: {}\n", {printable(memory, output)}));
    write_file(options.output, json, inputs);
    write_to_stdout(result);
    return 0;
}

int run_compare(const compare_options& options) {
    comparison_rules rules;
    if (options.threshold)
        rules.threshold_percent = parse_percent("--threshold", *options.threshold);
    if (options.min_change) {
        rules.min_change_ns = parse_duration_ns("--min-change", *options.min_change);
        rules.min_host_change_ns = std::max(rules.min_host_change_ns, rules.min_change_ns);
    }
    if (options.min_host_change) {
        rules.min_host_change_ns = parse_duration_ns("--min-host-change", *options.min_host_change);
        rules.start_up_noise_ns = 0;
    }
    rules.per_call = options.per_call;
    rules.gpu_only = options.gpu_only;
    rules.by_median = options.median;

    const std::vector<loaded_report> before = load_reports({options.before});
    const std::vector<loaded_report> after = load_reports({options.after});
    arena memory;
    const comparison result =
        compare(memory, group_into_runs(memory, string_view(options.before), before),
                group_into_runs(memory, string_view(options.after), after), rules);
    write_to_stdout(options.json ? comparison_as_json(result)
                                 : comparison_as_text(result, options.all));
    if (!result.obstacles.empty()) return exit_not_comparable;
    return result.count("regression") ? exit_regression : 0;
}

}  // namespace gpuscope::command
