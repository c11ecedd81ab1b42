// The gpuscope command: arguments in, verb out.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <gpuscope/version.hpp>

#include "doctor/doctor.hpp"
#include "doctor/probe.hpp"
#include "verbs.hpp"

namespace {

using namespace gpuscope::command;

CLI::Option* add_text(CLI::App* verb, const char* name, std::optional<std::string>& value,
                      const char* type, const char* help) {
    const auto keep = [&value](const std::string& typed) { value = typed; };
    return verb->add_option_function<std::string>(name, keep, help)->type_name(type);
}

CLI::App* add_report(CLI::App& app, report_options& options) {
    CLI::App* const verb =
        app.add_subcommand("report", "Print a report's summary again, or turn it into CSV or HTML");
    verb->add_option("reports", options.inputs,
                     "Report files or directories; several are shown merged")
        ->required()
        ->type_name("PATH");
    verb->add_flag("--all", options.all, "Show every row");
    CLI::Option* const csv = verb->add_flag("--csv", options.csv, "Print a table as CSV");
    CLI::Option* const table = add_text(verb, "--table", options.table, "NAME",
                                        "Which table, as CSV: kernels (default) or scopes");
    add_text(verb, "--html", options.html, "FILE", "Write a page that needs no network");
    verb->add_flag("--json", options.json, "Print the report as JSON")
        ->excludes(csv)
        ->excludes(table);
    return verb;
}

CLI::App* add_merge(CLI::App& app, merge_options& options) {
    CLI::App* const verb =
        app.add_subcommand("merge", "Join the reports of a job's ranks into one");
    verb->add_option("reports", options.inputs, "Report files or directories")
        ->required()
        ->type_name("PATH");
    verb->add_option("-o,--output", options.output, "The report to write")
        ->required()
        ->type_name("FILE");
    verb->add_flag("--json", options.json, "Print JSON instead of the summary");
    return verb;
}

CLI::App* add_compare(CLI::App& app, compare_options& options) {
    CLI::App* const verb = app.add_subcommand(
        "compare", "Show what changed between two runs, and fail on a regression");
    verb->add_option("old", options.before, "A report, or a directory of repeats")
        ->required()
        ->type_name("PATH");
    verb->add_option("new", options.after, "The same, after the change")
        ->required()
        ->type_name("PATH");
    add_text(verb, "--threshold", options.threshold, "PERCENT",
             "Ignore changes up to this share (default 5%)");
    add_text(verb, "--min-change", options.min_change, "TIME",
             "Ignore changes up to this time (default 100us)");
    add_text(verb, "--min-host-change", options.min_host_change, "TIME",
             "The same for host time (default 10ms)");
    verb->add_flag("--gpu-only", options.gpu_only, "Do not judge host time");
    verb->add_flag("--median", options.median,
                   "Judge only kernels, by their median call; for busy machines");
    verb->add_flag("--all", options.all, "Show every row");
    verb->add_flag("--json", options.json, "Print JSON instead of text");
    verb->footer("Exit code: 0 no regression, 1 a regression, 2 not comparable or bad input.");
    return verb;
}

int run(int argc, char** argv) {
    CLI::App app("Companion to the gpuscope SDK", "gpuscope");
    app.set_version_flag("--version", "gpuscope " GPUSCOPE_VERSION);
    app.require_subcommand(0, 1);  // else a directory called "report" would start a second verb

    doctor_options options;
    CLI::App* const doctor =
        app.add_subcommand("doctor", "Check what can be measured on this machine, and say why not");
    doctor->add_flag("--json", options.json, "Print JSON instead of text");
    doctor->add_option("--require", options.required,
                       "Exit with 1 unless these work, as in cuda.kernels,cuda.counters");
    doctor
        ->add_option("--timeout", options.timeout_seconds,
                     "Seconds that each probe may take (default 30)")
        ->check(CLI::Range(0.1, 3600.0));

    report_options to_report;
    merge_options to_merge;
    compare_options to_compare;
    CLI::App* const report = add_report(app, to_report);
    CLI::App* const merge = add_merge(app, to_merge);
    CLI::App* const compare = add_compare(app, to_compare);

    std::string probe_name;
    int probe_device = 0;
    CLI::App* const probe = app.add_subcommand("probe")->group("");  // doctor's child processes
    probe->add_option("name", probe_name)->required();
    probe->add_option("device", probe_device);

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : exit_bad_input;
    }
    if (*doctor) return run_doctor(options);
    if (*report) return run_report(to_report);
    if (*merge) return run_merge(to_merge);
    if (*compare) return run_compare(to_compare);
    if (*probe) return run_probe(probe_name, probe_device);
    std::fputs(app.help().c_str(), stderr);
    return exit_bad_input;
}

}  // namespace

int main(int argc, char** argv) {
    try {
        return run(argc, argv);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "gpuscope: %s\n", error.what());
        return gpuscope::command::exit_bad_input;
    }
}
