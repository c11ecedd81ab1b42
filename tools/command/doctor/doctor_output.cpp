#include <algorithm>
#include <gpuscope/detail/output/json/report.hpp>
#include <gpuscope/detail/output/text/explanations.hpp>

#include "doctor.hpp"

GPUSCOPE_BEGIN_DETAIL
GPUSCOPE_ROW(command::system_fact, GPUSCOPE_FIELD(label, plain), GPUSCOPE_FIELD(value, plain));
GPUSCOPE_END_DETAIL

namespace gpuscope::command {

using namespace detail;

namespace {

list<capability_row> unfolded_capabilities(arena& memory, const examination& exam) {
    growing_list<capability_row> rows;
    for (const capability_row& row : exam.capabilities) {
        const auto is_own = [&](const folded_backend& each) { return each.name == row.backend; };
        if (std::none_of(exam.folded.begin(), exam.folded.end(), is_own)) memory.append(rows) = row;
    }
    return rows;
}

/// The back ends where a capability works, or where it does not. Where a back end's devices differ,
/// they are named.
text places_of(arena& memory, list<capability_row> rows, text capability, bool works) {
    growing_list<text> places;
    for (const backend_descriptor& backend : backend_descriptors) {
        growing_list<text> devices;
        bool on_all = true;
        for (const capability_row& row : rows) {
            if (row.backend != backend.name || row.name != capability) continue;
            on_all &= !row.reason == works;
            if (!row.reason == works) memory.append(devices, "{}", {row.device.or_zero()});
        }
        if (devices.empty()) continue;
        memory.append(places, on_all ? "{}" : "{} (GPU {})",
                      {backend.title, memory.join(devices, ", ")});
    }
    return memory.join(places, works ? " and " : " or ");
}

text verdict_on(arena& memory, list<capability_row> rows) {
    const text timed = places_of(memory, rows, "kernels", true);
    const text untimed = places_of(memory, rows, "kernels", false);
    if (timed.empty()) {
        return untimed.empty()
                   ? "Not ready: no GPU was found, so only host scopes can be timed."
                   : memory.format("Not ready: kernels cannot be timed on {}.", {untimed});
    }
    if (!untimed.empty())
        return memory.format("Partly ready: kernels can be timed on {}, but not on {}.",
                             {timed, untimed});
    const text counted = places_of(memory, rows, "counters", true);
    const bool has_telemetry = !places_of(memory, rows, "telemetry", true).empty();
    return memory.format(
        "Ready: kernels can be timed on {}, {}.",
        {timed, counted.empty()
                    ? (has_telemetry ? "with telemetry but without counters" : "without counters")
                : counted == timed ? "with counters"
                                   : memory.format("with counters on {}", {counted})});
}

}  // namespace

std::string examination_as_text(const examination& exam) {
    std::string printed;
    page out(printed);
    const list<capability_row> capabilities = unfolded_capabilities(out.memory, exam);
    printed.append(verdict_on(out.memory, capabilities).view()) += "\n\n";  // never wrapped
    out.line("gpuscope doctor " GPUSCOPE_VERSION);
    text previous_label;
    for (const system_fact& fact : exam.system) {
        out.paragraph(out.format("{:<10}", {fact.label == previous_label ? text() : fact.label}),
                      fact.value);
        previous_label = fact.label;
    }
    for (const device_row& device : exam.devices) {
        out.paragraph(out.format("GPU {:<6}", {device.id}),
                      out.format("{}: {}", {backend_title(device.backend), device.name}));
    }
    for (const folded_backend& each : exam.folded) {
        out.paragraph(
            &each == exam.folded.begin() ? "Not here  " : "          ",
            out.format("{}: {} [{}]", {backend_title(each.name), each.lack, each.reason_code}));
    }

    table rows(out, "lll");
    for (const capability_row& row : capabilities) {
        rows.row({out.format("{}.{}", {row.backend, row.name}),
                  row.device ? out.format("GPU {}", {*row.device}) : text(),
                  row.reason ? out.format("unavailable [{}]", {row.reason->code}) : text("ok")});
    }
    if (!capabilities.empty()) rows.print();
    print_reasons(out, capabilities);
    for (const capability_row& row : capabilities) {
        if (row.name != "tracing" || row.note.empty()) continue;
        out.blank_line();
        out.paragraph({}, row.note);
    }
    return printed;
}

std::string examination_as_json(const examination& exam) {
    std::string printed;
    report_json json(printed);
    json.open(nullptr, '{');
    json.string("format", "gpuscope-doctor");
    json.number("version", 1);
    json.string("producer", "gpuscope " GPUSCOPE_VERSION);
    json.rows("system", exam.system);
    json.rows("devices", exam.devices);
    json.rows("capabilities", exam.capabilities);
    json.close('}');
    return printed + '\n';
}

}  // namespace gpuscope::command
