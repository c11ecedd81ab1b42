// The gpuscope command: arguments in, verb out.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <gpuscope/version.hpp>

#include "doctor/doctor.hpp"
#include "doctor/probe.hpp"
#include "verbs.hpp"

#if defined(_WIN32)
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <gpuscope/detail/platform/windows/wide.hpp>
#endif

namespace {

using namespace gpuscope::command;

/// All text in the command is UTF-8, which on Windows has to be asked for. Returns the arguments
/// after the program's name.
std::vector<std::string> use_utf8(int argc, char** argv) {
#if defined(_WIN32)
    static const UINT consoles_own = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    std::atexit([] { SetConsoleOutputCP(consoles_own); });
    for (FILE* const stream : {stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);

    gpuscope::detail::arena memory;
    wchar_t** const wide = CommandLineToArgvW(GetCommandLineW(), &argc);
    std::vector<std::string> arguments;
    for (int i = 1; i < argc; ++i)
        arguments.emplace_back(
            gpuscope::detail::os::narrow(memory, wide[i], wcslen(wide[i])).view());
    static_cast<void>(argv);
    return arguments;
#else
    return {argv + 1, argv + argc};
#endif
}

CLI::Option* add_text(CLI::App* verb, const char* name, std::optional<std::string>& value,
                      const char* type, const char* help) {
    const auto keep = [&value](const std::string& typed) { value = typed; };
    return verb->add_option_function<std::string>(name, keep, help)->type_name(type);
}

template <class Value>
void add_required(CLI::App* verb, const char* name, Value& value, const char* type,
                  const char* help) {
    verb->add_option(name, value, help)->required()->type_name(type);
}

CLI::App* add_run(CLI::App& app, run_options& options) {
    CLI::App* const verb =
        app.add_subcommand("run", "Profile a program that was not built for gpuscope");
    add_text(verb, "-o,--out", options.out, "DIR", "Write report files there");
    verb->add_flag("--counters", options.counters, "Read hardware counters");
    verb->add_flag("--trace", options.trace, "Write a timeline for Perfetto");
    verb->add_flag("--sync", options.sync, "Wait after every launch, to name a faulting kernel");
    verb->add_flag("--telemetry", options.telemetry,
                   "Read each device's power, clocks and throttling");
    verb->add_flag("--quiet", options.quiet, "Print no summary");
    add_text(verb, "--filter", options.filter, "GLOBS",
             "The scopes or kernels that counters, trace and sync apply to");
    add_text(verb, "--window", options.window, "WHEN",
             "Measure only then, as in after=30s,for=5s or scope=step,skip=10,count=20");
    add_text(verb, "--metrics", options.metrics, "NAMES", "Other counters than the default ones");
    add_text(verb, "--interval", options.interval, "SECONDS", "Between snapshots (default 1)");
    verb->footer("The program and its arguments follow: gpuscope run [options] -- program args");
    return verb;
}

/// Takes the program off the end of the arguments of `run`, so that none of its own is parsed.
std::vector<std::string> take_program(std::vector<std::string>& arguments, const CLI::App& verb) {
    auto at = arguments.begin() + 1;
    for (; at != arguments.end() && *at != "--" && (*at)[0] == '-'; ++at) {
        const CLI::Option* const option = verb.get_option_no_throw(*at);
        if (option && option->get_items_expected_min() > 0 && at + 1 != arguments.end()) ++at;
    }
    std::vector<std::string> program(at + (at != arguments.end() && *at == "--"), arguments.end());
    arguments.erase(at, arguments.end());
    return program;
}

CLI::App* add_report(CLI::App& app, report_options& options) {
    CLI::App* const verb =
        app.add_subcommand("report", "Print a report's summary again, or as CSV, HTML or metrics");
    add_required(verb, "reports", options.inputs, "PATH",
                 "Report files or directories; several are shown merged");
    verb->add_flag("--all", options.all, "Show every row");
    CLI::Option* const csv = verb->add_flag("--csv", options.csv, "Print a table as CSV");
    CLI::Option* const table = add_text(verb, "--table", options.table, "NAME",
                                        "Which table, as CSV: kernels (default) or scopes");
    CLI::Option* const html =
        add_text(verb, "--html", options.html, "FILE", "Write a page that needs no network");
    CLI::Option* const json =
        verb->add_flag("--json", options.json, "Print the report as JSON")->excludes(csv, table);
    verb->add_flag("--prometheus", options.prometheus, "Print metrics in Prometheus' text format")
        ->excludes(csv, table, html, json);
    return verb;
}

CLI::App* add_watch(CLI::App& app, watch_options& options) {
    CLI::App* const verb =
        app.add_subcommand("watch", "Show what live processes did since their previous snapshot");
    add_required(verb, "directory", options.directory, "DIR", "Their GPUSCOPE_OUT");
    verb->add_flag("--once", options.once, "Print one interval and exit");
    add_text(verb, "--prometheus", options.prometheus, "FILE",
             "Keep metrics there for a node exporter, which reads *.prom");
    return verb;
}

CLI::App* add_merge(CLI::App& app, merge_options& options) {
    CLI::App* const verb =
        app.add_subcommand("merge", "Join the reports of a job's ranks into one");
    add_required(verb, "reports", options.inputs, "PATH", "Report files or directories");
    add_required(verb, "-o,--output", options.output, "FILE", "The report to write");
    verb->add_flag("--json", options.json, "Print JSON instead of the summary");
    return verb;
}

CLI::App* add_compare(CLI::App& app, compare_options& options) {
    CLI::App* const verb = app.add_subcommand(
        "compare", "Show what changed between two runs, and fail on a regression");
    add_required(verb, "old", options.before, "PATH", "A report, or a directory of repeats");
    add_required(verb, "new", options.after, "PATH", "The same, after the change");
    add_text(verb, "--threshold", options.threshold, "PERCENT",
             "Ignore changes up to this share (default 5%)");
    add_text(verb, "--min-change", options.min_change, "TIME",
             "Ignore changes up to this time (default 100us)");
    add_text(verb, "--min-host-change", options.min_host_change, "TIME",
             "The same for host time (default 10ms)");
    verb->add_flag("--gpu-only", options.gpu_only, "Do not judge host time");
    verb->add_flag("--median", options.median,
                   "Judge only kernels, by their median call; for busy machines");
    verb->add_flag("--per-call", options.per_call,
                   "Judge the time of one call; for runs of different length");
    verb->add_flag("--all", options.all, "Show every row");
    verb->add_flag("--json", options.json, "Print JSON instead of text");
    verb->footer("Exit code: 0 no regression, 1 a regression, 2 not comparable or bad input.");
    return verb;
}

int dispatch(std::vector<std::string> arguments) {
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

    run_options to_run;
    report_options to_report;
    merge_options to_merge;
    compare_options to_compare;
    watch_options to_watch;
    CLI::App* const run = add_run(app, to_run);
    CLI::App* const report = add_report(app, to_report);
    CLI::App* const merge = add_merge(app, to_merge);
    CLI::App* const compare = add_compare(app, to_compare);
    CLI::App* const watch = add_watch(app, to_watch);

    std::string probe_name;
    int probe_device = 0;
    CLI::App* const probe = app.add_subcommand("probe")->group("");  // doctor's child processes
    probe->add_option("name", probe_name)->required();
    probe->add_option("device", probe_device);

    if (!arguments.empty() && arguments[0] == "run") to_run.program = take_program(arguments, *run);
    try {
        app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
        if (*run && to_run.program.empty()) throw CLI::RequiredError("The program to run");
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : exit_bad_input;
    }
    if (*doctor) return run_doctor(options);
    if (*run) run_program(to_run);
    if (*report) return run_report(to_report);
    if (*merge) return run_merge(to_merge);
    if (*compare) return run_compare(to_compare);
    if (*watch) return run_watch(to_watch);
    if (*probe) return run_probe(probe_name, probe_device);
    std::fputs(app.help().c_str(), stderr);
    return exit_bad_input;
}

}  // namespace

int main(int argc, char** argv) {
    try {
        return dispatch(use_utf8(argc, argv));
    } catch (const std::bad_alloc&) {
        std::fputs(
            "gpuscope: memory ran out; give fewer reports at once, or allow it more memory\n",
            stderr);
        return gpuscope::command::exit_bad_input;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "gpuscope: %s\n", error.what());
        return gpuscope::command::exit_bad_input;
    }
}
