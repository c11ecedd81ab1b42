// `gpuscope doctor`: runs the probes and gathers their results.
#include "doctor.hpp"

#include <algorithm>
#include <cstdio>
#include <gpuscope/detail/base/unicode.hpp>
#include <gpuscope/detail/core/settings.hpp>
#include <stdexcept>

#include "../io/child_process.hpp"
#include "../io/reader/fields.hpp"
#include "probe.hpp"

namespace gpuscope::command {
namespace {

using namespace detail;

constexpr const char* capability_names[] = {"driver", "tracing", "kernels", "counters",
                                            "telemetry"};

class doctor {
public:
    doctor(examination& exam, double timeout_seconds)
        : exam_(exam), memory_(exam.memory), timeout_seconds_(timeout_seconds) {}

    /// A capability whose foundation is missing gets that reason instead of a probe.
    void examine(const backend_descriptor& examined) {
        const text backend = examined.name;
        const probe_result driver = probe(backend, "driver");
        for (const text detail : driver.details) exam_.add_fact(examined.driver_label, detail);
        add(backend, "driver", driver);

        probe_result tracing = driver;
        if (!driver.why && examined.library_label) {
            tracing = probe(backend, "library");
            for (const text detail : tracing.details)
                exam_.add_fact(examined.library_label, detail);
        }
        if (!tracing.why) tracing = probe(backend, "tracing");
        add(backend, "tracing", tracing);

        const size_t first_id = exam_.devices.size();
        for (const text name : driver.devices) {
            device_row& device = memory_.append(exam_.devices);
            device.id = static_cast<i64>(exam_.devices.size() - 1);
            device.backend = backend;
            device.index = device.id - static_cast<i64>(first_id);
            device.name = name;
        }
        for (const char* const capability : {"kernels", "counters", "telemetry"}) {
            const probe_result& foundation = text(capability) == "telemetry" ? driver : tracing;
            if (driver.devices.empty()) add(backend, capability, tracing);
            for (size_t id = first_id; id < exam_.devices.size(); ++id) {
                const device_row& device = exam_.devices[id];
                add(backend, capability,
                    foundation.why ? foundation : probe(backend, capability, device.index),
                    device.id);
            }
        }
    }

private:
    void add(text backend, text name, const probe_result& found, maybe<i64> device = {}) {
        memory_.append(exam_.capabilities) = {
            backend, name, found.why ? "unavailable" : "ok", true, device, found.why, found.note};
    }

    probe_result probe(text backend, text part, i64 device = 0) {
        const text name = memory_.format("{}.{}", {backend, part});
        const child_result child =
            run_self({"probe", name.data(), std::to_string(device)}, timeout_seconds_);
        text step = "starting the probe";
        for (text rest = string_view(child.answer), line;
             !(line = next_field(rest, "\x1e")).empty();) {
            if (rest.empty()) break;  // the child died in the middle of this one
            const json_value message = parse_json(memory_, line);
            if (const text* const announced = std::get_if<text>(&message.content)) {
                step = *announced;
                continue;
            }
            probe_result found;
            object_reader(message, answers_).read_row(row_type_of<probe_result>, &found);
            return found;
        }

        const text how_it_ended = child.timed_out
                                      ? memory_.format("was stopped after {} s", {timeout_seconds_})
                                      : memory_.copy(string_view(describe(child.how)));
        const bool is_optional = is_one_of(part, "counters telemetry");
        return failure(
            child.timed_out ? "doctor.timeout" : "doctor.crashed",
            memory_.format("the probe {} at this step: {}",
                           {child.timed_out ? "hung" : "died", step}),
            memory_.format("the {} probe {}", {name, how_it_ended}),
            is_optional
                ? memory_.format("a program that asks for {} would probably do the same", {part})
            : part == "driver" ? "any program that uses this driver would probably do the same"
                               : "a program run with GPUSCOPE=1 would probably do the same",
            is_optional
                ? memory_.format("leave {} out of GPUSCOPE, and reinstall or update the {}",
                                 {part, part == "counters" ? "toolkit" : "driver"})
                : "reinstall or update the driver and toolkit; GPUSCOPE=host keeps clear of them");
    }

    /// Holds the texts of the results.
    loaded_report answers_;
    examination& exam_;
    arena& memory_;
    double timeout_seconds_;
};

/// As "a, b or c".
text backend_names(arena& memory) {
    growing_list<text> names;
    for (const backend_descriptor& each : backend_descriptors) memory.append(names, each.name);
    return memory.format("{} or {}",
                         {memory.join({names.items, names.size() - 1}, ", "), names.back()});
}

/// As pairs of back end and capability.
std::vector<std::pair<text, text>> parse_requirements(arena& memory,
                                                      const std::vector<std::string>& arguments) {
    std::vector<std::pair<text, text>> required;
    for (const std::string& argument : arguments) {
        for (text rest = unwrap(string_view(argument)), typed;
             !(typed = next_field(rest, ",; \t\r\n\"'")).empty();) {
            text word = normalise_word(memory, typed);
            const text backend = next_field(word, ".:/");
            const text capability = slice(word, 1);
            if (!find_backend(backend) || std::count(std::begin(capability_names),
                                                     std::end(capability_names), capability) == 0) {
                throw std::invalid_argument(
                    memory
                        .format("--require does not know \"{}\"; it takes {}, a dot, and driver, "
                                "tracing, kernels, counters or telemetry",
                                {printable(memory, slice(typed, 0, 60)), backend_names(memory)})
                        .data());
            }
            required.emplace_back(backend, capability);
        }
    }
    if (required.empty() && !arguments.empty())
        throw std::invalid_argument("--require is empty; name a capability such as cuda.kernels");
    return required;
}

/// A probe that died, or a back end that was asked for, is always told in full.
void fold_absent_backends(examination& exam, const std::vector<std::pair<text, text>>& required) {
    for (const capability_row& row : exam.capabilities) {
        if (row.name != "driver" || !row.reason || starts_with(row.reason->code, "doctor."))
            continue;
        const bool is_required =
            std::any_of(required.begin(), required.end(),
                        [&](const auto& each) { return each.first == row.backend; });
        const text lack = is_required ? text() : missing_hardware(exam, row.backend);
        if (!lack.empty()) exam.memory.append(exam.folded) = {row.backend, lack, row.reason->code};
    }
}

}  // namespace

int run_doctor(const doctor_options& options) {
    examination exam;
    const auto required = parse_requirements(exam.memory, options.required);
    describe_system(exam);
    doctor examiner(exam, options.timeout_seconds);
    for (const backend_descriptor& backend : backend_descriptors) examiner.examine(backend);
    fold_absent_backends(exam, required);
    std::fputs((options.json ? examination_as_json(exam) : examination_as_text(exam)).c_str(),
               stdout);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");

    int exit_code = 0;
    for (const auto& [backend, name] : required) {
        for (const capability_row& row : exam.capabilities) {
            if (row.backend != backend || row.name != name || !row.reason) continue;
            std::fputs(exam.memory
                           .format("gpuscope: {}.{} is required but unavailable [{}]\n",
                                   {backend, name, row.reason->code})
                           .data(),
                       stderr);
            exit_code = exit_requirement_unmet;
            break;
        }
    }
    return exit_code;
}

}  // namespace gpuscope::command
