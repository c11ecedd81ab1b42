// The page's frame, status and findings.
#include "../views.hpp"

#include <gpuscope/detail/output/text/explanations.hpp>
#include <gpuscope/detail/output/text/status.hpp>

#include "../../merge/keyed_rows.hpp"
#include "../../merge/merge.hpp"
#include "../../merge/processes.hpp"
#include "../endings.hpp"
#include "../time_account.hpp"
#include "sections.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

constexpr char style[] = {
#include "page_css.inc"
};
constexpr char script[] = {
#include "page_js.inc"
};

text escaped(arena& memory, text raw) {
    const text value = printable(memory, raw);
    std::string safe;
    for (const char c : value.view()) {
        if (string_view("&<>\"'").find(c) == npos) {
            safe += c;
        } else {
            format_to(safe, "&#{};", {static_cast<int>(c)});
        }
    }
    return safe.size() == value.size() ? value : memory.copy(safe);
}

void add_head(markup& page, text title) {
    page.add(
        "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>"
        "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">"
        "<meta name='viewport' content='width=device-width, initial-scale=1'>"
        "<link rel='icon' href='data:,'><title>{} - gpuscope</title>\n<style>\n",
        {title});
    page.out.append(style, sizeof style);
    page.add(
        "</style></head>\n<body><nav><b>gpuscope</b><a href='#time'>Time</a>"
        "<a href='#flame'>Flame graph</a><a href='#kernels'>Kernels</a>"
        "<a href='#scopes'>Scopes</a><a href='#roofline'>Roofline</a>"
        "<button id='theme' type='button'>Light / dark</button></nav>\n<main>");
}

/// Empty if no signal ended a process.
text signal_in(const report_values& report) {
    for (const process_row& process : report.processes) {
        if (was_signalled(process)) return process.ended_by;
    }
    return {};
}

text state_of(markup& page, const report_values& report) {
    if (report.complete) return "finished";
    if (has_snapshot(report)) return "not finished";
    const text who = is_merged(report) ? "processes " : "", signal = signal_in(report);
    return page.format(signal.empty() ? "{}failed with _exit" : "{}ended by {}",
                       {who, page.fit(signal, 16)});
}

text describe_run_time(markup& page, const report_values& report) {
    if (is_merged(report)) return "the longest process";
    if (has_snapshot(report)) return "so far";
    const text ending = report.processes[0].ended_by;
    return page.format("start to {}", {ending.empty() ? "finish" : page.fit(ending, 16)});
}

void add_chips(markup& page, const report_values& report) {
    constexpr size_t most_models = 4;
    std::map<string_view, i64> models;
    for (const device_row& device : report.devices)
        ++models[device.name.empty() ? text("unnamed device") : device.name];
    page.add("<p class='chips'><span class='{}'>{}</span>",
             {report.complete ? "good" : "bad", state_of(page, report)});
    for (const capability_row& row : report.capabilities) {
        if (!row.in_use) continue;
        page.add("<span class='{}'>{} {}{} {}</span>",
                 {row.state == "ok" ? "good"
                  : row.reason      ? "bad"
                                    : "neutral",
                  backend_title(row.backend), row.name,
                  row.device ? page.format(" on GPU {}", {*row.device}) : text(), row.state});
    }
    size_t shown = 0;
    for (const auto& [name, count] : models) {
        if (++shown > most_models) break;
        page.add(count > 1 ? "<span>{1} &times; {0}</span>" : "<span>{0}</span>",
                 {page.fit(name, 60), count});
    }
    page.add("</p>");
}

void add_tiles(markup& page, const page_data& data) {
    const report_values& report = data.report;
    maybe<i64> busy_ns, span_ns, kernel_ns, launches, copied;
    bool estimated = false, has_unseen_work = false;
    for (const device_row& device : report.devices) {
        has_unseen_work |= device.has_unseen_work;
        if (!device.busy_ns || !device.span_ns) continue;
        add_measured(busy_ns, device.busy_ns);
        add_measured(span_ns, device.span_ns);
        estimated |= device.estimated;
    }
    // Telemetry gives a row also to a device whose work could not be seen.
    if (!data.kernels.empty() ||
        std::any_of(report.devices.begin(), report.devices.end(),
                    [](const device_row& device) { return device.busy_ns || !device.telemetry; }))
        launches = copied = 0;
    for (const kernel_row& kernel : data.kernels) {
        add_measured(kernel_ns, kernel.total_ns);
        add_measured<i64>(launches, kernel.count);
    }
    for (const transfer_row& row : report.copies) add_measured<i64>(copied, row.bytes);
    const auto tile = [&](text label, text value, text detail) {
        page.add("<div><dt>{}</dt><dd>{}</dd><dd class='detail'>{}</dd></div>",
                 {label, value, value == "n/a" ? "not measured" : detail});
    };
    const auto bounded = [&](text label) {
        return has_unseen_work ? page.format("{}, at least", {label}) : label;
    };
    page.add("<dl class='tiles'>");
    const text windows = is_merged(report) ? text() : describe_windows(page, report);
    tile("Run time", page.duration(longest_run_ns(report)),
         windows.empty() ? describe_run_time(page, report) : windows);
    tile(estimated && !has_unseen_work ? "GPU busy, estimated" : bounded("GPU busy"),
         page.share(busy_ns, span_ns),
         page.format("{} of {}", {page.duration(busy_ns), page.duration(span_ns)}));
    tile(bounded("Kernel time"), page.duration(kernel_ns),
         page.format("{} different kernel{}",
                     {data.names.size(), data.names.size() == 1 ? "" : "s"}));
    tile(bounded("Launches"), page.count(launches), "of kernels");
    tile(bounded("Copied"), copied ? page.bytes(*copied) : "n/a", "in all directions");
    if (report.peak_bytes == 0) {
        tile("Peak memory", "-", "no allocation seen");
    } else {
        tile("Peak memory", report.peak_bytes ? page.bytes(*report.peak_bytes) : "n/a",
             is_merged(report) ? "the most of any process" : "on devices, at once");
    }
    page.add("</dl>");
}

void add_notice(markup& page, text message) { page.add("<p class='notice'>{}</p>", {message}); }

/// The summary's own paragraphs, so that both say the same.
void add_transcript(markup& page, const std::string& printed) {
    bool open = false;
    for (text rest = string_view(printed), line; !(line = next_field(rest, "\n")).empty();) {
        const bool starts_paragraph = line.data()[0] != ' ';
        if (starts_paragraph && open) page.add("</pre>");
        page.add(starts_paragraph ? "<pre class='notice'><b>{}</b>\n" : "{}\n", {line});
        open = true;
    }
    if (open) page.add("</pre>");
}

void add_status(markup& page, const page_data& data) {
    const report_values& report = data.report;
    for (const text warning : process_warnings(page.memory, report)) add_notice(page, warning);
    if (const text ending = describe_ending(page.memory, report); !ending.empty())
        add_notice(page, ending);
    for (const text sentence : describe_unmeasured_time(page.memory, report))
        add_notice(page, sentence);
    const lost_counts& lost = report.lost;
    if (lost.dropped + lost.untimed + lost.missing + lost.pending) {
        add_notice(page, page.format("GPU totals are lower bounds. Records: {} dropped, {} without "
                                     "times, {} missing, {} pending.",
                                     {lost.dropped, lost.untimed, lost.missing, lost.pending}));
    }
    std::string printed;
    detail::page plain(printed);
    print_reasons(plain, report.capabilities);
    print_errors(plain, report.errors);
    print_last_launches(plain, report);
    add_transcript(page, printed);
}

void add_findings(markup& page, list<finding> findings) {
    if (findings.empty()) return;
    page.section("findings", "Look here first", {});
    page.add("<ol>");
    for (const finding& found : findings) page.add("<li>{}</li>", {found.message});
    page.add("</ol>");
    page.end_section();
}

void add_notes(markup& page, const report_values& report) {
    page.add("<footer>");
    for (const capability_row& row : report.capabilities) {
        if (row.in_use && !row.note.empty()) page.add("<p>{}</p>", {row.note});
        if (!row.in_use && row.reason && report.devices.empty() && row.name == "kernels")
            page.add("<p>{}: {} [{}]</p>",
                     {backend_title(row.backend), row.reason->cause, row.reason->code});
    }
    for (const text note : report.notes) page.add("<p>{}</p>", {note});
    page.add("<p>n/a means not measured. Drawn by gpuscope " GPUSCOPE_VERSION ".</p></footer>");
}

page_data derive(arena& memory, const report_values& report) {
    const list<kernel_row> kernels = by_name_if_merged(memory, report);
    page_data data{
        report, kernels, 0, name_kernels(memory, kernels), roll_up(memory, report.scopes), {}, {}};
    for (const kernel_row& kernel : kernels) data.all_kernels_ns += kernel.total_ns.or_zero();
    const text cause = missing_gpu_data(memory, report);
    if (!report.complete) {
        data.cut_off = has_snapshot(report)        ? " before the snapshot"
                       : signal_in(report).empty() ? " before the failure"
                                                   : " before the signal";
    }
    data.no_kernels =
        memory.format("Nothing to show{}: {}.",
                      {data.cut_off, cause.empty() ? "the report has no such times" : cause});
    return data;
}

}  // namespace

void markup::add(const char* pattern, format_args args) {
    arena scratch;
    std::vector<format_arg> safe(args);
    for (format_arg& arg : safe) {
        if (arg.kind == format_arg::kinds::characters) arg = escaped(scratch, {arg.data, arg.size});
    }
    safe.resize(8, 0);  // format_to takes only a braced list
    format_to(out, pattern,
              {safe[0], safe[1], safe[2], safe[3], safe[4], safe[5], safe[6], safe[7]});
}

void markup::section(const char* id, text title, text caption) {
    add("<section id='{}'><h2>{}</h2>", {id, title});
    if (!caption.empty()) add("<p class='caption'>{}</p>", {caption});
}

std::string report_as_html(const report_values& report) {
    arena memory;
    markup page(memory);
    const page_data data = derive(memory, report);
    const process_names names(memory, report.processes);
    const process_row& first = report.processes[0];
    add_head(page, names.title());
    page.add("<header><h1>{}</h1><p class='caption'>", {names.title()});
    is_merged(report)
        ? page.add("Counts and times are sums over {}. Started {}.", {names.census(), first.start})
        : page.add("Started {} on {}.", {first.start, first.host});
    page.add("</p>");
    add_chips(page, report);
    page.add("</header>");
    add_status(page, data);
    add_tiles(page, data);
    add_findings(page, report.findings);
    add_processes(page, data);
    add_spreads(page, data);
    add_time_split(page, data);
    add_telemetry(page, data);
    add_flame_graph(page, data);
    add_kernels(page, data);
    add_scopes(page, data);
    add_transfers(page, data);
    add_roofline(page, data);
    add_notes(page, report);
    page.add("</main>\n<script>\n");
    page.out.append(script, sizeof script);
    page.add("</script></body></html>\n");
    return std::move(page.out);
}

}  // namespace gpuscope::command
