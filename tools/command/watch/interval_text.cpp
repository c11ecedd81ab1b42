// An interval as people read it. Rates and shares are of its measured time.
#include <gpuscope/detail/output/text/explanations.hpp>

#include "../io/reader/lists.hpp"
#include "../merge/device_health.hpp"
#include "interval.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

class interval_text {
public:
    interval_text(std::string& out, const interval& last, const report_values& totals,
                  size_t most_rows)
        : out_(out), last_(last), growth_(last.growth), totals_(totals), most_rows_(most_rows) {
        for (const kernel_row& kernel : growth_.kernels) launches_ += kernel.count;
    }

    void print() {
        for (const device_row& device : growth_.devices) print_device(device);
        print_work();
        print_gaps();
        print_new_errors();
        if (!most_rows_) return;
        print_scopes();
        print_kernels();
    }

private:
    text per_second(maybe<i64> count) {
        if (!count || !last_.measured_ns) return "-";
        const double rate =
            static_cast<double>(*count) * 1e9 / static_cast<double>(last_.measured_ns);
        return out_.format(rate < 99.95 ? "{:.3g}" : "{:.0f}", {rate});
    }

    text describe_busy_share(const device_row& device) {
        if (!device.busy_ns) return "its work was not timed";
        // Work counts once it has finished.
        if (!*device.busy_ns && totals_.lost.pending) return "no work finished";
        const i64 whole_ns = last_.measured_ns - device.held_up_ns.or_zero();
        if (whole_ns <= 0) return out_.format("busy {}", {out_.duration(device.busy_ns)});
        if (*device.busy_ns > whole_ns + whole_ns / 20) {
            return out_.format("busy {}, with work that began earlier",
                               {out_.duration(device.busy_ns)});
        }
        return out_.format("busy {}{}",
                           {device.has_unseen_work ? "at least "
                            : device.estimated     ? "est. "
                                                   : "",
                            out_.share(std::min(*device.busy_ns, whole_ns), whole_ns)});
    }

    void print_device(const device_row& device) {
        if (!last_.measured_ns && !device.busy_ns.or_zero()) return;
        growing_list<text> parts;
        out_.memory.append(parts, describe_busy_share(device));
        if (device.telemetry) add_telemetry(parts, device);
        out_.line(device.name.empty() ? "GPU {0}: {2}" : "GPU {} ({}): {}",
                  {device.id, out_.fit(device.name, 32), out_.memory.join(parts, ", ")});
    }

    void add_telemetry(growing_list<text>& parts, device_row device) {
        device_telemetry read = *device.telemetry;
        const auto add = [&](const char* pattern, maybe<double> figure) {
            if (figure) out_.memory.append(parts, pattern, {*figure});
        };
        telemetry_sample recent = latest_sample(read);
        if (read.energy_joules && read.covered_ns)
            recent.power_watts = *read.energy_joules * 1e9 / static_cast<double>(read.covered_ns);
        add("{:.0f} W", recent.power_watts);
        add("{:.0f} MHz", recent.clock_mhz);
        add("{:.0f} C", recent.temperature_c);
        add("multiprocessors {:.0f}% active", recent.sm_active_percent);
        if (!read.covered_ns) read.covered_ns = last_.measured_ns;
        device.telemetry = read;
        if (const throttling slowed = throttling_of(growth_, device).or_zero(); slowed.matters())
            out_.memory.append(parts, "throttled {}", {describe(out_.memory, slowed)});
        if (read.other_processes.or_zero())
            out_.memory.append(parts, "has been shared with {} more", {*read.other_processes});
    }

    void print_work() {
        growing_list<text> parts;
        const transfer_row& copies = growth_.copies[0];
        if (launches_ && last_.measured_ns)
            out_.memory.append(parts, "{} kernels/s", {per_second(launches_)});
        if (copies.count && last_.measured_ns) {
            out_.memory.append(
                parts, "{} copies/s, {}",
                {per_second(copies.count),
                 out_.rate(static_cast<double>(copies.bytes), last_.measured_ns, "B/s")});
        }
        if (growth_.wait_ns.or_zero() && last_.measured_ns) {
            out_.memory.append(
                parts, "host waiting {}",
                {out_.share(std::min(*growth_.wait_ns, last_.measured_ns), last_.measured_ns)});
        }
        if (totals_.lost.pending)
            out_.memory.append(parts, "{} still queued or running", {totals_.lost.pending});
        if (!parts.empty()) out_.line("{}", {out_.memory.join(parts, " | ")});
    }

    void print_gaps() {
        for (const capability_row& row : totals_.capabilities) {
            if (!row.in_use || !row.reason) continue;
            out_.line("{} {} {}: {} [{}]", {backend_title(row.backend), row.name, row.state,
                                            row.reason->cause, row.reason->code});
        }
        const lost_counts& lost = growth_.lost;
        if (const i64 count = lost.dropped + lost.untimed + lost.missing)
            out_.line("{} GPU records were lost, so these are lower bounds.", {count});
    }

    void print_new_errors() {
        constexpr size_t most_errors = 5;
        i64 earlier = 0, unlisted = 0;
        for (const error_row& error : totals_.errors) earlier += error.count;
        size_t lines = 0;
        for (const error_row& error : growth_.errors) {
            earlier -= error.count;
            if (error.other || ++lines > most_errors) {
                unlisted += error.count;
            } else {
                out_.line("New error: {}", {describe_error(out_, error)});
            }
        }
        if (unlisted) out_.line("New errors of other kinds: {}", {unlisted});
        if (earlier > 0) out_.line("Earlier errors: {}; gpuscope report shows them.", {earlier});
    }

    void print_scopes() {
        growing_list<scope_total> active;
        for (const scope_total& total : roll_up(out_.memory, growth_.scopes)) {
            if (total.calls.or_zero() || total.kernel_count.or_zero())
                out_.memory.append(active) = total;
        }
        if (active.empty() || (active.size() == 1 && active[0].path.empty())) return;
        out_.tell_apart(growth_.scopes);
        const list<scope_total> leading =
            sorted_by_falling(out_.memory, active, [&](const scope_total& total) {
                return total.kernel_ns.or_zero() * 4 + total.host_ns.or_zero();
            });
        const size_t shown = std::min(leading.size(), most_rows_);
        table rows(out_, launches_ ? "lrrrrrr" : "lrrrrr-");
        rows.row({"Scope", "calls", "a second", "host", "p50", "p99", "GPU time"});
        const auto time = [&](maybe<i64> ns) { return ns.or_zero() ? out_.duration(ns) : "-"; };
        for (size_t i = 0; i < shown; ++i) {
            const scope_total& total = leading[i];
            rows.row({{},
                      total.calls.or_zero() ? out_.number(*total.calls) : "-",
                      total.calls.or_zero() ? per_second(total.calls) : "-",
                      time(total.host_ns),
                      time(total.p50_ns),
                      time(total.p99_ns),
                      total.kernel_count == 0 ? "-" : out_.duration(total.kernel_time())});
        }
        const size_t width = rows.room_for(0);
        for (size_t i = 0; i < shown; ++i)
            rows.cell(i + 1, 0) = out_.path_within(leading[i].path, width);
        rows.print();
        if (shown < leading.size()) out_.line("... and {} more", {leading.size() - shown});
    }

    void print_kernels() {
        const list<kernel_row> kernels = growth_.kernels;
        if (kernels.empty()) return;
        i64 all_ns = 0;
        for (const kernel_row& kernel : kernels) all_ns += kernel.total_ns.or_zero();
        short_names names(out_.memory, kernels, 50);
        table rows(out_, "lrrrrr");
        rows.row({"Kernel", "calls", "a second", "mean", "total", "share"});
        for (size_t i = 0; i < kernels.size() && i < most_rows_; ++i) {
            const kernel_row& kernel = kernels[i];
            const maybe<i64> ns = kernel.timed_count ? kernel.total_ns : maybe<i64>();
            rows.row({names.of(kernel.name), out_.number(kernel.count), per_second(kernel.count),
                      out_.duration(ns ? *ns / kernel.timed_count : ns), out_.duration(ns),
                      out_.share(ns, all_ns)});
        }
        rows.print();
        if (kernels.size() > most_rows_)
            out_.line("... and {} more", {kernels.size() - most_rows_});
    }

    page out_;
    const interval& last_;
    const report_values &growth_, &totals_;
    size_t most_rows_;
    i64 launches_ = 0;
};

}  // namespace

std::string interval_as_text(const interval& last, const report_values& totals, size_t most_rows) {
    std::string printed;
    interval_text(printed, last, totals, most_rows).print();
    return printed;
}

}  // namespace gpuscope::command
