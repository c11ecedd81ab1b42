// The tables of scopes, of their spread over ranks, and of transfers.
#include <algorithm>

#include "../../merge/processes.hpp"
#include "../views.hpp"
#include "sections.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

void add_scope_name(markup& page, const scope_row& scope) {
    page.add("<tr><td class='left name' style='--depth:{}' title='{}'>{}",
             {std::min<size_t>(std::max<size_t>(scope.path.size(), 1) - 1, 16),
              trim(page.location(scope.file, scope.line), " ()"),
              scope.path.empty() ? "(no scope)" : scope.path.back()});
    if (scope.inferred) page.add(" <span class='tag'>inferred</span>");
    if (scope.numbered) page.add(" <span class='tag'>numbered</span>");
    if (scope.open) page.add(" <span class='tag'>still open</span>");
    for (const counter_row& counter : scope.counters) {
        page.add(" <span class='tag'>{} {}{}</span>",
                 {counter.name, page.reading(counter),
                  starts_with(counter.metric, "NVML_") ? ", whole GPU" : ""});
    }
    page.add("</td>");
}

void add_spread_cells(markup& page, const maybe<spread>& times, const process_names& names) {
    if (!times || !times->max_ns)
        return page.add("<td colspan='5' class='none'>{}</td>", {times ? "-" : "n/a"});
    page.add(
        "<td class='left'><i class='range' "
        "style='--min:{:.3f};--median:{:.3f}'></i></td><td>{}</td><td>{}</td><td>{}</td><td "
        "class='left'><b>{}</b></td>",
        {fraction(times->min_ns, times->max_ns), fraction(times->median_ns, times->max_ns),
         page.duration(times->min_ns), page.duration(times->median_ns),
         page.duration(times->max_ns),
         times->max_ns > times->min_ns ? names.of(times->slowest_process) : "-"});
}

/// Absent if they were not measured, or if none of them was timed.
maybe<i64> transfer_time_of(const scope_total& total) {
    const bool has_any = total.copy_count.or_zero() || total.memset_count.or_zero();
    const bool is_known = has_any ? total.transfer_ns() > 0 : total.kernel_count.has_value();
    return is_known ? total.transfer_ns() : maybe<i64>();
}

void begin_table(markup& page, std::initializer_list<text> headings) {
    page.add("<div class='scroll'><table><thead>");
    page.row("th", 1, headings);
    page.add("</thead>\n");
}

}  // namespace

void end_table(markup& page, size_t rows, const char* option) {
    page.add("</table></div>");
    if (rows <= max_page_rows) return;
    page.absence(page.format("{} more rows are left out; gpuscope report {} has them all.",
                             {rows - max_page_rows, option}));
}

void add_spreads(markup& page, const page_data& data) {
    const report_values& report = data.report;
    const auto has_spread = [](const scope_row& row) {
        return row.host_spread || row.kernel_spread;
    };
    if (!is_merged(report) || std::none_of(report.scopes.begin(), report.scopes.end(), has_spread))
        return;
    const process_names names(page.memory, report.processes);
    page.section(
        "ranks", page.format("Scopes over {}", {names.plural()}),
        page.format(
            "Each bar runs from the least time to the most, with a mark at the median. Times "
            "include child scopes. {}",
            {omitted_from_spreads(report)}));
    page.add("<div class='scroll'><table><thead><tr><th class='left'>Scope</th>");
    for (const char* const where : {"Host time", "GPU time"}) {
        page.cells("th", 1, {where, "Min", "Median", "Max"});
        page.cells("th", 1, {"Longest in"});
    }
    page.add("</tr></thead>\n");
    for (size_t i = 0; i < report.scopes.size() && i < max_page_rows; ++i) {
        const scope_row& scope = report.scopes[i];
        add_scope_name(page, scope);
        add_spread_cells(page, scope.host_spread, names);
        add_spread_cells(page, scope.kernel_spread, names);
        page.add("</tr>\n");
    }
    end_table(page, report.scopes.size());
    page.end_section();
}

void add_scopes(markup& page, const page_data& data) {
    const list<scope_row> scopes = data.report.scopes;
    const bool has_latency = std::any_of(
        scopes.begin(), scopes.end(), [](const scope_row& row) { return row.max_ns.has_value(); });
    page.section(
        "scopes", "Scopes",
        scopes.empty()
            ? ""
            : page.format(
                  "{} in all. Each column includes child scopes. GPU time is that "
                  "of kernels; transfers are copies and memsets.{}",
                  {scopes.size(),
                   has_latency ? " p50, p99 and Max are of the host time of one call." : ""}));
    if (scopes.empty()) {
        page.absence(data.report.complete
                         ? "The program entered no scope. Mark some with GPUSCOPE_SCOPE(\"name\")."
                         : page.format("No scope was entered{}.", {data.cut_off}));
        return page.end_section();
    }
    scope_row all;
    for (const scope_total& total : data.scope_totals) {
        if (total.parent == npos) add_row<scope_row>(all, total);
    }
    using texts = std::initializer_list<text>;
    const auto add_cells = [&](const char* tag, texts host, texts latency, texts work, text idle,
                               text transfers, text copied, text peak, text compiling) {
        page.cells(tag, 0, host);
        if (has_latency) page.cells(tag, 0, latency);
        page.cells(tag, 0, work);
        if (all.idle_ns) page.cells(tag, 0, {idle});
        page.cells(tag, 0, {transfers, copied});
        if (all.peak_bytes.or_zero()) page.cells(tag, 0, {peak});
        if (all.compile_ns) page.cells(tag, 0, {compiling});
        page.add("</tr>");
    };
    const auto or_none = [](maybe<i64> figure, text shown) {
        return !figure ? "n/a" : *figure ? shown : "-";
    };
    const auto time = [&](maybe<i64> ns) { return or_none(ns, page.duration(ns)); };
    const auto size = [&](maybe<i64> bytes) { return or_none(bytes, page.bytes(bytes.or_zero())); };
    page.add("<div class='scroll'><table><thead><tr><th class='left'>Scope</th>");
    add_cells("th", {"Calls", "Host"}, {"p50", "p99", "Max"}, {"Waiting", "Kernels", "GPU time"},
              "GPU idle", "Transfers", "Copied", "Peak mem", "Compiling");
    page.add("</thead>\n");
    for (size_t i = 0; i < scopes.size() && i < max_page_rows; ++i) {
        const scope_row& scope = scopes[i];
        const scope_total& total = data.scope_totals[i];
        const bool root = scope.path.empty();
        const bool has_calls = !root && !scope.inferred && (scope.calls != 0 || scope.host_ns != 0);
        const auto of_a_call = [&](maybe<i64> ns) { return has_calls ? page.duration(ns) : "-"; };
        add_scope_name(page, scope);
        add_cells("td",
                  {has_calls ? page.count(scope.calls) : "-",
                   has_calls ? page.duration(scope.host_ns) : "-"},
                  {of_a_call(scope.p50_ns), of_a_call(scope.p99_ns), of_a_call(scope.max_ns)},
                  {time(total.wait_ns),
                   or_none(total.kernel_count, page.number(total.kernel_count.or_zero())),
                   time(total.kernel_time())},
                  time(total.idle_ns), time(transfer_time_of(total)), size(total.copy_bytes),
                  root && !scope.allocation_count.or_zero() ? "-" : size(total.peak_bytes),
                  time(total.kernel_count ? total.compile_ns.or_zero() : total.compile_ns));
    }
    end_table(page, scopes.size());
    page.end_section();
}

void add_transfers(markup& page, const page_data& data) {
    const list<transfer_total> sums = sum_transfers(page.memory, data.report);
    if (sums.empty()) return;
    page.section("transfers", "Transfers", {});
    begin_table(page, {"Transfer", "Calls", "Bytes", "Total", "Rate"});
    for (const transfer_total& sum : sums) {
        page.row("td", 1,
                 {sum.direction, page.number(sum.count), page.bytes(sum.bytes),
                  page.duration(sum.total_ns),
                  page.rate(static_cast<double>(sum.bytes), sum.time_of_all(), "B/s")});
    }
    end_table(page, sums.size());
    page.end_section();
}

}  // namespace gpuscope::command
