// The gpuscope command: arguments in, verb out.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <gpuscope/version.hpp>

#include "doctor/doctor.hpp"
#include "doctor/probe.hpp"

namespace {

int run(int argc, char** argv) {
    using namespace gpuscope::command;
    CLI::App app("Companion to the gpuscope SDK", "gpuscope");
    app.set_version_flag("--version", "gpuscope " GPUSCOPE_VERSION);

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
