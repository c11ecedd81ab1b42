// The summary of a report that was read back: the one printed at exit, with what only a file needs.
#include <gpuscope/detail/output/text/summary.hpp>

#include "../io/reader/lists.hpp"
#include "../merge/device_health.hpp"
#include "../merge/merge.hpp"
#include "../merge/processes.hpp"
#include "endings.hpp"
#include "time_account.hpp"
#include "views.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

class extended_summary {
public:
    extended_summary(std::string& out, const report_values& report, bool every_row)
        : printed_(out),
          out_(out),
          report_(report),
          usual_(out, report),
          every_row_(every_row),
          names_(out_.memory, report.processes) {}

    void print() {
        const bool merged = is_merged(report_);
        if (!merged && !every_row_) {
            usual_.print();
            return print_ending();
        }
        merged ? print_job() : usual_.print_status();
        usual_.print_losses();
        every_row_ ? print_every_error() : print_errors(out_, report_.errors);
        usual_.print_findings();
        if (merged) print_processes();
        if (merged) print_telemetry();
        scope_table(out_, report_, every_row_).print();
        print_scope_counters(out_, report_);
        print_spreads("Host", &scope_row::host_spread);
        print_spreads("GPU", &scope_row::kernel_spread);
        if (const text omitted = omitted_from_spreads(report_); !omitted.empty())
            out_.paragraph({}, omitted);
        every_row_ ? print_every_kernel() : print_pooled_kernels();
        usual_.print_device_verdicts();
        usual_.print_transfers();
        merged ? print_compilation() : usual_.print_concurrency();
        print_reasons(out_, report_.capabilities);
        usual_.print_notes();
        print_ending();
    }

private:
    void print_job() {
        out_.line("gpuscope | {} | {}{}", {names_.title(), out_.duration(longest_run_ns(report_)),
                                           has_snapshot(report_) ? " so far" : ""});
        out_.line("Merged: counts and times are sums over {}; peak memory is the most of any one.",
                  {names_.census()});
        for (const text warning : process_warnings(out_.memory, report_))
            out_.paragraph({}, warning);
        usual_.print_unmeasured_time();
        if (const text energy = describe_energy(out_.memory, report_); !energy.empty())
            out_.paragraph({}, energy);
    }

    /// The rest of that part of the summary is about one device.
    void print_compilation() {
        report_values host;
        host.compile_ns = report_.compile_ns;
        summary(printed_, host).print_concurrency();
    }

    void print_processes() {
        constexpr size_t max_rows = 8;
        std::vector<std::vector<const device_row*>> devices(report_.processes.size());
        for (const device_row& device : report_.devices)
            devices[static_cast<size_t>(device.process.or_zero())].push_back(&device);
        const bool commands_differ = std::any_of(
            report_.processes.begin(), report_.processes.end(), [&](const process_row& row) {
                return command_of(row) != command_of(report_.processes[0]);
            });
        // The GPU's name gives way to the command.
        table rows(out_, commands_differ ? "lllrr-rr" : "l-lrrlrr");
        rows.row({"Process", "command", "host", "time", "GPU", "name", "busy", "of span"});
        const size_t shown = every_row_ ? devices.size() : std::min(devices.size(), max_rows);
        for (size_t i = 0; i < shown; ++i) {
            const process_row& process = report_.processes[i];
            const text name = names_.of(static_cast<i64>(i));
            const text command = out_.fit(command_of(process), 24);
            const text host = out_.fit(process.host, 16);
            const text time = process.wall_ns ? out_.duration(process.wall_ns) : "n/a";
            if (devices[i].empty()) rows.row({name, command, host, time, "n/a", "", "n/a", "n/a"});
            for (const device_row* const device : devices[i]) {
                rows.row({name, command, host, time, out_.number(device->id),
                          out_.fit(device->name, 24), describe_busy_time(out_.memory, *device),
                          out_.share(device->busy_ns, device->span_ns)});
            }
        }
        rows.print();
        if (shown < devices.size()) out_.line("... and {} more", {devices.size() - shown});
    }

    void print_telemetry() {
        constexpr size_t max_lines = 8;
        size_t lines = 0;
        for (const device_row* const device : devices_with_telemetry(report_)) {
            const text figures = describe_telemetry(out_, *device);
            if (figures.empty() || (++lines > max_lines && !every_row_)) continue;
            if (lines == 1) out_.blank_line();
            out_.line("GPU {}, {}: {}",
                      {device->id, names_.of(device->process.or_zero()), figures});
        }
        if (lines > max_lines && !every_row_) out_.line("... and {} more", {lines - max_lines});
    }

    void print_spreads(text where, maybe<spread> scope_row::*figure) {
        std::vector<const scope_row*> scopes;
        std::vector<double> longest;
        for (const scope_row& scope : report_.scopes) {
            if (!(scope.*figure).or_zero().max_ns) continue;
            scopes.push_back(&scope);
            longest.push_back(static_cast<double>((scope.*figure)->max_ns));
        }
        if (scopes.empty()) return;
        const std::vector<size_t> order = heaviest_first(longest);
        const size_t shown =
            every_row_ ? order.size() : std::min(order.size(), scope_table::max_rows);
        for (size_t i = shown; i < order.size(); ++i) scopes[order[i]] = nullptr;

        table rows(out_, "lrrrrl");
        rows.row({out_.format("{} time over {}", {where, names_.plural()}), "seen in", "min",
                  "median", "max", "longest in"});
        for (const scope_row* const scope : scopes) {
            if (!scope) continue;
            const spread& times = *(scope->*figure);
            rows.row({out_.path_within(scope->path, every_row_ ? npos : 44),
                      out_.number(times.count), out_.duration(times.min_ns),
                      out_.duration(times.median_ns), out_.duration(times.max_ns),
                      times.max_ns > times.min_ns ? names_.of(times.slowest_process) : "-"});
        }
        rows.print(every_row_);
        if (shown < order.size()) out_.line("... and {} shorter", {order.size() - shown});
    }

    /// Row by row, a job's leading kernel would fill the table once for each GPU.
    void print_pooled_kernels() {
        report_values pooled;
        pooled.kernels = pool_kernels(out_.memory, report_.kernels);
        kernel_table(out_, pooled).print();
    }

    void print_every_kernel() {
        if (report_.kernels.empty()) return;
        i64 all_ns = 0;
        for (const kernel_row& kernel : report_.kernels) all_ns += kernel.total_ns.or_zero();
        const bool several_devices = report_.devices.size() > 1;
        short_names names = name_kernels(out_.memory, by_name_if_merged(out_.memory, report_));
        table rows(out_, several_devices ? "lrrrrrrl" : "l-rrrrrl");
        rows.row({"Kernel", "GPU", "calls", "total", "share", "p50", "p99", "mostly in"});
        for (const kernel_row& kernel : report_.kernels) {
            rows.row({names.of(kernel.name), out_.number(kernel.device), out_.number(kernel.count),
                      out_.duration(kernel.total_ns), out_.share(kernel.total_ns, all_ns),
                      out_.duration(kernel.p50_ns), out_.duration(kernel.p99_ns),
                      is_in_many_scopes(kernel)
                          ? "(many scopes)"
                          : innermost_names(out_.memory, kernel.scopes.front().path)});
        }
        rows.print(true);
        print_families(out_, by_name_if_merged(out_.memory, report_));
        out_.blank_line();
        for (const kernel_row& kernel : report_.kernels) {
            const text name = out_.format(several_devices ? "{} on GPU {}" : "{}",
                                          {names.of(kernel.name), kernel.device});
            if (const text limit = describe_limits(out_.memory, kernel); !limit.empty())
                out_.line("{}: {}", {name, limit});
        }
    }

    void print_every_error() {
        for (const error_row& error : report_.errors) {
            out_.blank_line();
            error.other ? out_.line("Also: {} more failing calls", {error.count})
                        : print_error(out_, "", error);
        }
    }

    void print_ending() {
        if (report_.complete) return;
        out_.blank_line();
        if (!is_merged(report_)) out_.paragraph({}, describe_ending(out_.memory, report_));
        print_last_launches(out_, report_);
    }

    std::string& printed_;
    page out_;
    const report_values& report_;
    summary usual_;
    bool every_row_;
    process_names names_;
};

}  // namespace

short_names name_kernels(arena& memory, list<kernel_row> kernels) {
    short_names names(memory, kernels, npos);
    for (const kernel_row& kernel : kernels) names.of(kernel.name);
    return names;
}

text innermost_names(arena& memory, list<text> path) {
    constexpr size_t width = 24;
    units say(memory);
    return say.scope_path(say.end_of_path(path, width));
}

text describe_limits(arena& memory, const kernel_row& kernel) {
    growing_list<text> parts;
    if (kernel.verdict) {
        memory.append(parts, "{} ({}); {}",
                      {describe_limit(kernel.verdict->limit),
                       memory.join(kernel.verdict->evidence, ", "), kernel.verdict->advice});
    }
    if (!kernel.shapes.empty() && kernel.shapes.front().occupancy.or_zero().percent <= 50 &&
        limit_of(kernel) != "too_small" && !is_collective(kernel.name)) {
        const text low = describe_occupancy(memory, kernel.shapes.front().occupancy);
        if (!low.empty()) memory.append(parts, low);
    }
    if (!kernel.no_counters.empty()) memory.append(parts, "no counters: {}", {kernel.no_counters});
    return memory.join(parts, "; ");
}

text omitted_from_spreads(const report_values& report) {
    bool collectives = false, unfinished = false;
    for (const scope_row& scope : report.scopes) {
        if (!scope.host_spread && !scope.kernel_spread) continue;
        i64 measured = 0;
        for (const process_share& share : scope.by_process) {
            collectives |= share.collective_ns.has_value();
            measured += share.host_ns || share.kernel_ns;
        }
        unfinished |= !report.complete && measured > std::max(scope.host_spread.or_zero().count,
                                                              scope.kernel_spread.or_zero().count);
    }
    if (!collectives) return unfinished ? "Processes that did not finish are left out here." : "";
    return unfinished ? "Collectives, and processes that did not finish, are left out here."
                      : "Collectives are left out of this GPU time, since ranks wait in them.";
}

std::string summary_of(const report_values& report, bool every_row) {
    arena memory;
    report_values shown = report;
    shown.kernels = with_placeholders(memory, report.kernels);
    if (const text samples = describe_samples_in_spans(report); !samples.empty())
        memory.extend(shown.notes, "{}", {samples});
    std::string printed;
    extended_summary(printed, shown, every_row).print();
    if (printed.size() > 1 && printed.substr(printed.size() - 2) == "\n\n") printed.pop_back();
    return printed;
}

}  // namespace gpuscope::command
