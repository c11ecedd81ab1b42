// The text printed at exit: status first, then findings and tables, then what is missing and why.
#pragma once

#include "../../report/rollups.hpp"
#include "explanations.hpp"
#include "kernel_table.hpp"
#include "scope_counters.hpp"
#include "scope_table.hpp"
#include "status.hpp"

GPUSCOPE_BEGIN_DETAIL

class summary {
public:
    summary(std::string& out, const report_values& report) : out_(out), report_(report) {}

    GPUSCOPE_COLD void print() {
        print_status();
        print_losses();
        print_errors(out_, report_.errors);
        print_findings();
        scope_table(out_, report_).print();
        print_scope_counters(out_, report_);
        kernel_table(out_, report_).print();
        print_device_verdicts();
        print_transfers();
        print_concurrency();
        print_reasons(out_, report_.capabilities);
        print_notes();
    }

    // The parts are public for the command, which sets them among longer tables.

    GPUSCOPE_COLD void print_status() {
        const text windows = describe_windows(out_, report_);
        for (const process_row& process : report_.processes) {
            out_.line("gpuscope | {}, pid {}{} | {}{}{}{}",
                      {out_.fit(process.program, windows.empty() ? 40 : 20), process.pid,
                       process.rank ? out_.format(", rank {}", {*process.rank}) : text(),
                       process.wall_ns ? out_.duration(process.wall_ns) : "n/a",
                       report_.complete ? text()
                       : process.ended_by.empty()
                           ? text(" so far")
                           : out_.format(
                                 process.ended_by == "_exit" ? ", failed with {}" : ", ended by {}",
                                 {process.ended_by}),
                       windows.empty() ? "" : " | ", windows});
        }
        for (const device_row& device : report_.devices) print_device(device);
        if (report_.devices.empty() && !window_never_opened(report_)) print_absence_of_work();
        print_unmeasured_time();
    }

    GPUSCOPE_COLD void print_unmeasured_time() {
        if (const text measured = describe_measured_time(out_, report_); !measured.empty())
            out_.paragraph({}, measured);
        // Less than this changes no figure that is printed.
        bool matters = report_.held_up_ns.or_zero() > wall_time_of(report_) / 200;
        for (const device_row& device : report_.devices)
            matters |= device.held_up_ns.or_zero() > device.span_ns.or_zero() / 200;
        if (matters && report_.held_up_ns) {
            out_.line(
                "gpuscope held the program up for {}. Host times include that; GPU shares do "
                "not.",
                {out_.duration(report_.held_up_ns)});
        }
    }

    GPUSCOPE_COLD text state_of(const device_row& device, text capability) const {
        for (const capability_row& row : report_.capabilities) {
            if (row.backend == device.backend && row.name == capability &&
                (!row.device || row.device == device.id)) {
                return row.state;
            }
        }
        return "unused";
    }

    GPUSCOPE_COLD void print_device(const device_row& device) {
        const text number = out_.format("GPU {}", {device.id});
        const text busy =
            !device.busy_ns
                ? text("no times")
                : out_.format("busy {}{} of {} ({})",
                              {device.has_unseen_work ? "at least "
                               : device.estimated     ? "an estimated "
                                                      : "",
                               out_.duration(device.busy_ns), out_.duration(device.span_ns),
                               out_.share(device.busy_ns, device.span_ns)});
        const text status =
            out_.format("{}  kernels {}  counters {}",
                        {busy, state_of(device, "kernels"), state_of(device, "counters")});
        const bool same_number = device.index == device.id;
        const text own_number =
            out_.format("{} device {}", {backend_title(device.backend), device.index});
        const text name = device.name.empty() ? own_number
                          : same_number       ? device.name
                                              : out_.format("{} ({})", {device.name, own_number});
        const size_t used = number.size() + status.size() + 4;
        out_.line("{}  {}  {}",
                  {number, out_.fit(name, used + 16 < page::columns ? page::columns - used : 16),
                   status});
        if (const text figures = describe_telemetry(out_, device); !figures.empty())
            out_.paragraph(out_.format("{:{}}Whole GPU: ", {"", number.size() + 2}), figures);
    }

    GPUSCOPE_COLD void print_device_verdicts() {
        bool is_first = true;
        for (const device_row& device : report_.devices) {
            if (!device.telemetry || !device.telemetry->verdict) continue;
            if (is_first) out_.blank_line();
            is_first = false;
            const verdict& judged = *device.telemetry->verdict;
            out_.line("GPU {} as a whole, by its telemetry: {}; {}",
                      {device.id, describe_verdict(out_.memory, judged), judged.advice});
        }
    }

    /// Back ends that the program shows no sign of using get only this one line.
    GPUSCOPE_COLD void print_absence_of_work() {
        bool any_on = false;
        text aside;
        for (const capability_row& row : report_.capabilities) {
            if (row.name != "kernels") continue;
            if (row.in_use && row.reason)
                return out_.line("GPU work was not measured; the reason is below.");
            any_on |= row.state != "off";
            if (row.reason && aside.empty()) {
                aside = out_.format(" {}: {} [{}]", {backend_title(row.backend), row.reason->cause,
                                                     row.reason->code});
            }
        }
        if (any_on && !report_.lost.pending)
            out_.line("No GPU work was seen{}.{}",
                      {report_.window.empty() ? "" : " in the measured time", aside});
    }

    GPUSCOPE_COLD void print_losses() {
        const lost_counts& lost = report_.lost;
        growing_list<text> parts;
        if (lost.dropped) out_.memory.append(parts, "{} dropped", {lost.dropped});
        if (lost.untimed) out_.memory.append(parts, "{} without times", {lost.untimed});
        if (lost.missing) out_.memory.append(parts, "{} missing", {lost.missing});
        if (lost.pending) out_.memory.append(parts, "{} pending", {lost.pending});
        if (parts.empty() || (report_.devices.empty() && !lost.pending)) return;
        out_.line("GPU totals are lower bounds. Records: {}.", {out_.memory.join(parts, ", ")});
    }

    GPUSCOPE_COLD void print_findings() {
        if (report_.findings.empty()) return;
        out_.blank_line();
        out_.line("Look here first");
        for (size_t i = 0; i < report_.findings.size(); ++i)
            out_.paragraph(out_.format(" {}. ", {i + 1}), report_.findings[i].message);
    }

    GPUSCOPE_COLD void add_time(growing_list<text>& parts, const char* pattern, maybe<i64> ns) {
        if (ns.or_zero() > 0) out_.memory.append(parts, pattern, {out_.duration(ns)});
    }

    GPUSCOPE_COLD void print_concurrency() {
        print_host_and_device();
        if (report_.compile_ns.or_zero() < millisecond) return;
        if (report_.devices.empty()) out_.blank_line();
        out_.line("Compiling     {} on the host, loading modules included",
                  {out_.duration(report_.compile_ns)});
    }

    /// For the busiest device.
    GPUSCOPE_COLD void print_host_and_device() {
        const device_row* device = nullptr;
        for (const device_row& each : report_.devices) {
            if (each.span_ns && each.busy_ns.or_zero() > (device ? *device->busy_ns : 0))
                device = &each;
        }
        if (!device) return;
        out_.blank_line();
        const idle_time& idle = device->idle;
        const i64 idle_ns = *device->span_ns - *device->busy_ns;
        growing_list<text> parts;
        // The host is taken to wait only while the device works.
        if (report_.wait_ns && !device->has_unseen_work)
            add_time(parts, "both worked about {}", *device->busy_ns - *report_.wait_ns);
        add_time(parts, "the host waited {}", report_.wait_ns);
        add_time(parts,
                 device->has_unseen_work ? "the GPU was idle or running unseen work for {}"
                 : !idle.host_ns         ? "{} of the GPU's time is not accounted for"
                                         : "the GPU idled {}",
                 idle_ns);
        const text label = report_.devices.size() > 1
                               ? out_.format("Host, GPU {:<3} ", {device->id})
                               : text("Host and GPU  ");
        if (!parts.empty()) out_.paragraph(label, out_.memory.join(parts, ", "));

        parts = {};
        add_time(parts, "{} for the host", idle.host_ns);
        add_time(parts, "{} between queued work", idle.queued_ns);
        add_time(parts, "{} starting up", idle.startup_ns);
        add_time(parts, "{} other",
                 idle_ns - idle.host_ns.or_zero() - idle.queued_ns.or_zero() -
                     idle.startup_ns.or_zero());
        if (idle.host_ns && !parts.empty())
            out_.paragraph("GPU idle      ", out_.memory.join(parts, ", "));

        parts = {};
        add_time(parts, "work began a mean {} after its launch", device->queue_delay_ns);
        add_time(parts, "transfers overlapped kernels {}", device->overlap_ns);
        i64 kernel_ns = 0;
        for (const kernel_row& kernel : report_.kernels)
            kernel_ns += kernel.device == device->id ? kernel.total_ns.or_zero() : 0;
        if (kernel_ns > *device->busy_ns + *device->busy_ns / 100)
            out_.memory.append(parts, "kernels overlapped, so their times exceed the busy time");
        if (!parts.empty()) out_.paragraph("Queues        ", out_.memory.join(parts, ", "));
    }

    /// Summed over devices, to keep to one screen.
    GPUSCOPE_COLD void print_transfers() {
        const list<transfer_total> totals = sum_transfers(out_.memory, report_);
        table rows(out_, "lrrrr");
        rows.row({"Transfer", "calls", "bytes", "total", "rate"});
        for (const transfer_total& sum : totals) {
            rows.row({sum.direction, out_.number(sum.count), out_.bytes(sum.bytes),
                      out_.duration(sum.total_ns),
                      out_.rate(static_cast<double>(sum.bytes), sum.time_of_all(), "B/s")});
        }
        if (!totals.empty()) rows.print();
    }

    GPUSCOPE_COLD void print_notes() {
        growing_list<text> notes;
        for (const capability_row& row : report_.capabilities) {
            bool has_device = false;
            for (const device_row& device : report_.devices)
                has_device |= device.backend == row.backend;
            if (has_device && !row.note.empty()) out_.memory.append(notes, row.note);
        }
        for (const device_row& device : report_.devices) {
            if (!device.telemetry) continue;
            for (const absent_values& values : device.telemetry->absent) {
                const text note = out_.format("Telemetry has no {}: {}",
                                              {out_.memory.join(values.keys, ", "), values.cause});
                if (!is_among(note, notes)) out_.memory.append(notes, note);
            }
        }
        for (const text note : report_.notes) out_.memory.append(notes, note);
        if (!notes.empty()) out_.blank_line();
        for (const text note : notes) out_.paragraph({}, note);
    }

private:
    page out_;
    const report_values& report_;
};

/// Whether something that the program uses could not be measured, wholly or in part.
GPUSCOPE_COLD inline bool lacks_measurements(const report_values& report) {
    for (const capability_row& row : report.capabilities) {
        if (row.in_use && row.reason) return true;
    }
    return false;
}

/// In place of the summary, when another rank prints one for the job. Nothing if all went well.
GPUSCOPE_COLD inline void print_trouble(std::string& printed, const report_values& report) {
    if (report.errors.empty() && !lacks_measurements(report)) return;
    summary(printed, report).print_status();
    page out(printed);
    print_errors(out, report.errors);
    print_reasons(out, report.capabilities);
}

GPUSCOPE_END_DETAIL
