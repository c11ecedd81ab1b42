// Where the time of each device, and of the host, went.
#include "../../merge/processes.hpp"
#include "../time_account.hpp"
#include "sections.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

struct segment {
    const char* style;
    /// Null for what only fills the bar.
    const char* label;
    maybe<i64> ns;
};

void add_bar(markup& page, text title, text subtitle, i64 whole_ns,
             std::initializer_list<segment> segments) {
    page.add("<div class='split'><p><b>{}</b> <span>{}</span></p><div class='bar'>",
             {title, subtitle});
    for (const segment& part : segments) {
        if (part.ns.or_zero() <= 0) continue;
        page.add("<i class='{}' style='flex-grow:{:.3f}'",
                 {part.style, 1000 * fraction(*part.ns, whole_ns)});
        if (part.label) page.add(" title='{}: {}'", {part.label, page.duration(part.ns)});
        page.add("></i>");
    }
    page.add("</div><ul class='legend'>");
    for (const segment& part : segments) {
        if (part.ns.or_zero() <= 0 || !part.label) continue;
        page.add("<li><i class='{}'></i>{} <b>{}</b> {}</li>",
                 {part.style, part.label, page.duration(part.ns), page.share(part.ns, whole_ns)});
    }
    page.add("</ul></div>");
}

text describe_span(markup& page, const device_row& device, bool has_windows) {
    growing_list<text> left_out;
    if (device.paused_ns.or_zero())
        page.memory.append(left_out, has_windows ? "{} outside the windows" : "{} paused",
                           {page.duration(device.paused_ns)});
    if (device.held_up_ns.or_zero())
        page.memory.append(left_out, "{} held up by gpuscope", {page.duration(device.held_up_ns)});
    return page.format("{} from its first work to its last{}{}{}",
                       {page.duration(device.span_ns), left_out.empty() ? "" : ", leaving out ",
                        page.memory.join(left_out, " and "),
                        device.estimated ? "; the split is an estimate" : ""});
}

void add_device_bar(markup& page, const report_values& report, const device_row& device,
                    text owner) {
    const text title = page.format("GPU {}{}", {device.id, owner});
    if (!device.busy_ns)
        return page.absence(page.format(device.telemetry ? "{}: none of its work was timed."
                                                         : "{}: its work came without times.",
                                        {title}));
    if (!device.span_ns) {
        return page.absence(page.format("{}: busy {}; its span is not known.",
                                        {title, describe_busy_time(page.memory, device)}));
    }
    const bool is_explained = device.idle.host_ns && !device.has_unseen_work;
    const bool holds_samples = span_holds_counter_samples(report, device);
    idle_time idle = is_explained ? device.idle : idle_time();
    if (holds_samples) idle.startup_ns = {};  // that is where counters are set up
    const char* const rest = device.has_unseen_work ? "idle or running unseen work"
                             : !is_explained        ? "not accounted for"
                             : holds_samples        ? "idle or held up by gpuscope"
                                                    : "idle, other";
    add_bar(page, title, describe_span(page, device, !report.window.empty()), *device.span_ns,
            {{"busy", device.has_unseen_work ? "busy at least" : "busy", device.busy_ns},
             {"starved", "idle for the host", idle.host_ns},
             {"queued", "idle between queued work", idle.queued_ns},
             {"startup", "idle, starting up", idle.startup_ns},
             {"rest", rest,
              *device.span_ns - *device.busy_ns - idle.host_ns.or_zero() -
                  idle.queued_ns.or_zero() - idle.startup_ns.or_zero()}});
}

/// One thread may compile while another waits, so each has a bar of its own.
void add_host_bars(markup& page, const report_values& report) {
    const i64 whole_ns = report.measured_ns.value_or(summed_wall_ns(report));
    if (!whole_ns) return;
    bool all_seen = true;
    for (const process_row& process : report.processes)
        all_seen &= process.missing_gpu_data.empty();
    const text subtitle =
        page.format("{} of {} time{}",
                    {page.duration(whole_ns), is_partly_measured(report) ? "measured" : "run",
                     is_merged(report) ? " over all processes" : ""});
    if (report.wait_ns) {
        add_bar(page, "Host", subtitle, whole_ns,
                {{"waiting", "waiting for the GPU", report.wait_ns},
                 {"rest", all_seen ? "not waiting" : "not waiting, or not measured",
                  whole_ns - *report.wait_ns}});
    }
    if (report.compile_ns.or_zero() < millisecond) return;
    add_bar(page, "Compiling", "on the host, loading modules included", whole_ns,
            {{"compiling", "compiling", report.compile_ns},
             {"rest", nullptr, whole_ns - *report.compile_ns}});
}

}  // namespace

void add_time_split(markup& page, const page_data& data) {
    constexpr size_t most_devices = 16;
    const report_values& report = data.report;
    const process_names names(page.memory, report.processes);
    page.section("time", "Host and GPU", {});
    if (report.devices.empty()) page.absence(data.no_kernels);
    for (size_t i = 0; i < report.devices.size() && i < most_devices; ++i) {
        const device_row& device = report.devices[i];
        add_device_bar(
            page, report, device,
            is_merged(report) ? page.format(", {}", {names.of(device.process.or_zero())}) : text());
    }
    if (report.devices.size() > most_devices) {
        page.absence(
            page.format("{} more GPUs are not drawn; {} lists them.",
                        {report.devices.size() - most_devices,
                         is_merged(report) ? "the table of processes" : "gpuscope report"}));
    }
    add_host_bars(page, report);
    page.end_section();
}

}  // namespace gpuscope::command
