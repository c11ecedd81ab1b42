// Reasons and errors as text.
#pragma once

#include "../../../rows.hpp"
#include "../../descriptors.hpp"
#include "../../report/short_names.hpp"
#include "page.hpp"

GPUSCOPE_BEGIN_DETAIL

GPUSCOPE_COLD inline text backend_title(text backend) {
    const backend_descriptor* const known = find_backend(backend);
    return known ? known->title : backend;
}

GPUSCOPE_COLD inline void print_reason_details(page& out, const reason& why) {
    for (const text& evidence : why.evidence)
        out.paragraph(&evidence == why.evidence.begin() ? "  Seen    " : "          ", evidence);
    out.paragraph("  Effect  ", why.effect);
    out.paragraph("  Fix     ", why.remedy);
}

inline bool concerns_everything(const reason& why) { return why.code == "window.never_opened"; }

GPUSCOPE_COLD inline bool share_a_cause(const capability_row& a, const capability_row& b) {
    return a.in_use && b.in_use && a.reason && b.reason &&
           (a.backend == b.backend || concerns_everything(*a.reason)) &&
           a.reason->code == b.reason->code && a.reason->cause == b.reason->cause;
}

/// One paragraph for each cause, naming all that it affects.
GPUSCOPE_COLD inline void print_reasons(page& out, list<capability_row> capabilities) {
    for (const capability_row& first : capabilities) {
        bool is_first = share_a_cause(first, first);
        growing_list<text> names;
        growing_list<text> devices;
        for (const capability_row& other : capabilities) {
            if (!share_a_cause(first, other)) continue;
            is_first &= &other >= &first;
            if (names.empty() || names.back() != other.name) out.memory.append(names, other.name);
            if (other.device && other.name == first.name)
                out.memory.append(devices, out.number(*other.device));
        }
        if (!is_first || names.empty()) continue;
        const bool is_plural = names.size() > 1 || is_one_of(first.name, "kernels counters");
        const text last_name = names.back();
        --names.count;
        out.blank_line();
        out.line(
            concerns_everything(*first.reason) ? "Nothing was measured: {7} [{8}]"
                                               : "{} {}{}{}{} {} {}: {} [{}]",
            {backend_title(first.backend), out.memory.join(names, ", "),
             names.empty() ? "" : " and ", last_name,
             first.device ? out.format(" on GPU {}", {out.memory.join(devices, ", ")}) : text(),
             is_plural ? "are" : "is", first.state == "partial" ? "incomplete" : "unavailable",
             first.reason->cause, first.reason->code});
        print_reason_details(out, *first.reason);
    }
}

GPUSCOPE_COLD inline text describe_extent(page& out, const char* label, const maybe<extent>& size) {
    if (!size) return {};
    return out.format(size->z != 1   ? ", {} {}x{}x{}"
                      : size->y != 1 ? ", {} {}x{}"
                                     : ", {} {}",
                      {label, size->x, size->y, size->z});
}

GPUSCOPE_COLD inline void print_launches(page& out, const char* label, list<launch_row> launches) {
    short_names names(out.memory, launches, 48);
    for (size_t i = 0; i < launches.size(); ++i) {
        const launch_row& launch = launches[i];
        out.paragraph(
            i ? "          " : label,
            out.format("{} in {}{}{}{}", {names.of(launch.name), out.path_within(launch.path, 60),
                                          describe_extent(out, "grid", launch.grid),
                                          describe_extent(out, "block", launch.block),
                                          describe_extent(out, "work items", launch.work_items)}));
    }
}

GPUSCOPE_COLD inline text describe_error(page& out, const error_row& error) {
    const text meaning = error.code_name.empty() ? text() : out.format(" ({})", {error.code_name});
    const text repeats = error.count > 1 ? out.format(", {} times", {error.count}) : text();
    if (error.kind == "device") {
        return out.format(
            error.call == "ECC" ? "{0} reported {5} (ECC){4}" : "{} reported {} {}{}{}",
            {error.device ? out.format("GPU {}", {*error.device}) : text("a GPU"), error.call,
             error.code, meaning, repeats, error.code_name});
    }
    const backend_descriptor* const backend = find_backend(error.backend);
    const bool caught_by_sync = error.kind == "fault" && error.kernel;
    return out.format(
        backend && backend->has_hexadecimal_codes ? "{}{} returned {:#x}{} in {}{}{}"
                                                  : "{}{} returned {}{} in {}{}{}",
        {caught_by_sync ? "the wait after " : "", error.call, error.code, meaning,
         out.path_within(error.path, 60), out.location(error.file, error.line), repeats});
}

GPUSCOPE_COLD inline void print_error(page& out, const char* prefix, const error_row& error) {
    out.line("{}{} error: {}", {prefix, backend_title(error.backend), describe_error(out, error)});
    if (error.kind == "inherited") {
        out.paragraph("  Cause   ",
                      "not this call: it passed on the error that an earlier launch left");
        return;
    }
    if (error.kind == "device") {
        out.paragraph("  Cause   ", "the GPU itself, or the work of any process on it");
        return out.paragraph("  Fix     ",
                             "read the driver's messages in the kernel's log, with dmesg");
    }
    const bool fault = error.kind == "fault";
    out.paragraph(
        "  Cause   ",
        !fault ? "the call itself was refused"
        : error.kernel
            ? "a kernel faulted, and GPUSCOPE=sync caught it"
            : "work on the device faulted earlier, and this call was the first to see it");
    if (!error.stream.empty()) out.paragraph("  Stream  ", error.stream);
    if (error.kernel) {
        launch_row kernel = *error.kernel;
        print_launches(out, "  Kernel  ", {&kernel, 1});
    }
    if (error.suspects.empty() || (fault && error.kernel)) return;
    out.paragraph("  Before  ",
                  fault ? "suspects, not proof: launches since the last good wait, latest first"
                        : "suspects, not proof: the launches before it, latest first");
    print_launches(out, "          ", error.suspects);
    if (fault) out.paragraph("  Fix     ", "run with GPUSCOPE=sync to have the kernel named");
}

enum class gravity { corrected, failed_call, device_error, fault };

inline gravity gravity_of(const error_row& error) {
    if (error.kind == "fault") return gravity::fault;
    if (error.kind != "device") return gravity::failed_call;
    return error.code ? gravity::device_error : gravity::corrected;
}

/// The first of the gravest errors in full; then a line each for a few more.
GPUSCOPE_COLD inline void print_errors(page& out, list<error_row> errors) {
    constexpr i64 max_lines = 4;
    if (errors.empty()) return;
    const error_row* leading = errors.begin();
    for (const error_row& error : errors) {
        if (gravity_of(error) > gravity_of(*leading)) leading = &error;
    }
    out.blank_line();
    print_error(out, "", *leading);
    i64 lines = 0;
    i64 unlisted = 0;
    for (const error_row& error : errors) {
        if (&error == leading) continue;
        if (error.other || ++lines > max_lines) {
            unlisted += error.count;
        } else {
            out.line("Also: {}{}",
                     {describe_error(out, error),
                      error.kind == "inherited" ? "; left by an earlier launch" : ""});
        }
    }
    if (unlisted) out.line("Also: {} more failing calls", {unlisted});
}

GPUSCOPE_END_DETAIL
