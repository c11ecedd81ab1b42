#include "probe.hpp"

#include <cstdlib>
#include <gpuscope/detail/output/json/report.hpp>
#include <gpuscope/detail/platform/libraries.hpp>
#include <gpuscope/detail/platform/process.hpp>
#include <stdexcept>

#include "../io/child_process.hpp"

namespace gpuscope::command {
namespace {

using namespace detail;

/// Lines are told apart by the record separator, since the JSON has line breaks of its own.
void send(std::string message) { send_answer(message += '\x1e'); }

void send(const probe_result& found) {
    std::string message;
    report_json json(message);
    json.open(nullptr, '{');
    json.members(row_type_of<probe_result>, &found);
    json.close('}');
    send(message);
}

}  // namespace

arena& probe_memory() {
    static arena memory;
    return memory;
}

void announce(const std::string& step) {
    std::string message;
    json_writer(message).string(nullptr, string_view(step));
    send(message);
}

probe_result failure(const char* code, text cause, text evidence, text effect, text remedy) {
    reason why{code, cause, {}, effect, remedy};
    probe_memory().extend(why.evidence, "{}", {evidence});
    probe_result found;
    found.why = why;
    return found;
}

settings probe_settings(text mode) {
    raw_settings raw;
    raw.mode = mode;
    raw.library_path = os::variable_or_empty("GPUSCOPE_LIBRARY_PATH");
    raw.home = os::home_directory();
    return parse_settings(probe_memory(), raw);
}

probe_result start_gpuscope(text backend, text capability) {
    arena& memory = probe_memory();
    os::set_variable(
        "GPUSCOPE",
        memory
            .format("{},quiet,{}",
                    {backend, is_one_of(capability, "counters telemetry") ? capability : ""})
            .data());
    for (const char* const name :
         {"GPUSCOPE_OUT", "GPUSCOPE_FILTER", "GPUSCOPE_RUN", "GPUSCOPE_WINDOW"})
        os::set_variable(name, nullptr);
    text error;
    // Asking waits for its back ends.
    if (os::library::open(memory, library_file(memory).data(), error) && enabled()) return {};
    return failure("doctor.no_library", "libgpuscope, which the checks use, will not load", error,
                   "tracing could not be checked", "install the command together with libgpuscope");
}

probe_result finish_gpuscope(text backend, text capability, bool expect_work) {
    announce("collecting the records");
    if (capability == "tracing") capability = "kernels";
    finish();
    static const report last = snapshot();
    probe_result found;
    for (const capability_row& row : last.capabilities) {
        if (row.backend != backend || row.name != capability) continue;
        found.why = row.reason;
        found.note = row.note;
        if (row.reason || !expect_work || row.state == "ok") return found;
    }
    return failure("unknown", "a kernel ran but was not seen, and the evidence does not say why",
                   "no call failed", "GPU work would be missing from reports",
                   "report this with the output of gpuscope doctor");
}

int run_probe(const std::string& name, int device) {
    const size_t dot = name.find('.');
    const backend_descriptor* const backend = find_backend(string_view(name).substr(0, dot));
    if (dot == npos || !backend) throw std::invalid_argument("no such probe: " + name);
    probe_function* const probe = probes_by_descriptor[backend - backend_descriptors];
    send(probe(slice(string_view(name), dot + 1), static_cast<size_t>(device)));
    std::_Exit(0);  // a vendor's teardown is not what was asked about
}

}  // namespace gpuscope::command
