// The table of kernels. Each is a body of two rows: its figures, and details that open on a click.
#include <algorithm>
#include <gpuscope/detail/core/totals/histogram.hpp>
#include <gpuscope/detail/report/kernel_families.hpp>

#include "../views.hpp"
#include "sections.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

struct drawn_histogram {
    static constexpr i64 bars = 32;
    /// For a box of `bars` by 100.
    std::string path;
    i64 from_ns = 0, middle_ns = 0, to_ns = 0;
};

drawn_histogram draw(list<histogram_bucket> buckets) {
    constexpr i64 bars = drawn_histogram::bars;
    const i64 lowest = bucket_number(buckets.front().from_ns);
    const i64 used = bucket_number(buckets.back().from_ns) - lowest + 1;
    const i64 per_bar = (used + bars - 1) / bars;
    const i64 first = std::max<i64>(lowest - (per_bar * bars - used) / 2, 0);
    i64 counts[bars] = {};
    for (const histogram_bucket& bucket : buckets)
        counts[(bucket_number(bucket.from_ns) - first) / per_bar] += bucket.count;
    const i64 tallest = *std::max_element(counts, counts + bars);
    drawn_histogram drawn{{},
                          bucket_start(first),
                          bucket_start(first + per_bar * bars / 2),
                          bucket_start(first + per_bar * bars)};
    for (i64 bar = 0; bar < bars; ++bar) {
        if (!counts[bar]) continue;
        constexpr double lowest_visible = 5;
        format_to(drawn.path, "M{} 100v-{:.0f}h.82V100z",
                  {bar, std::max(100 * fraction(counts[bar], tallest), lowest_visible)});
    }
    return drawn;
}

void add_histogram(markup& page, const drawn_histogram& drawn) {
    page.add(
        "<svg class='histogram' viewBox='0 0 {} 100' preserveAspectRatio='none' role='img' "
        "aria-label='Durations'><path d='{}'/></svg>",
        {drawn_histogram::bars, drawn.path});
}

void add_time_cell(markup& page, maybe<i64> ns) {
    page.add("<td data-value='{}'>{}</td>", {ns.value_or(-1), page.duration(ns)});
}

text describe(markup& page, const maybe<extent>& size) {
    return size ? page.format("{}x{}x{}", {size->x, size->y, size->z}) : "n/a";
}

void add_shapes(markup& page, list<shape_row> shapes) {
    if (shapes.empty()) return;
    bool has_both_occupancies = false;
    page.add("<table class='shapes'>");
    page.row("th", 2, {"Grid", "Block", "Registers", "Shared", "Est. occupancy", "Calls", "Total"});
    for (const shape_row& shape : shapes) {
        const bool has_shared = shape.static_shared_bytes || shape.dynamic_shared_bytes;
        page.row(
            "td", 2,
            {shape.other        ? "(other)"
             : shape.work_items ? page.format("{} work items", {describe(page, shape.work_items)})
                                : describe(page, shape.grid),
             describe(page, shape.block), page.count(shape.registers),
             has_shared ? page.bytes(shape.static_shared_bytes.or_zero() +
                                     shape.dynamic_shared_bytes.or_zero())
                        : "n/a",
             shape.occupancy ? page.format("{:.3g}%", {shape.occupancy->percent}) : "n/a",
             page.number(shape.count), page.duration(shape.total_ns)});
        if (shape.counters.empty()) continue;
        has_both_occupancies |= shape.occupancy && shape.occupancy->limit == "grid" &&
                                counter_of(shape.counters, "occupancy_percent");
        page.add("<tr><td colspan='7' class='left chips'>");
        for (const counter_row& counter : shape.counters) {
            page.add("<span title='{}, the mean of {} samples'>{} <b>{}</b></span>",
                     {counter.metric, counter.samples, counter.name, page.reading(counter)});
        }
        page.add("</td></tr>");
    }
    page.add("</table>");
    if (has_both_occupancies) {
        page.add(
            "<p class='caption'>The estimate is over the whole GPU, and the occupancy counter over "
            "the multiprocessors that had work.</p>");
    }
}

void add_main_scope(markup& page, const kernel_row& kernel) {
    if (kernel.scopes.empty() || is_in_many_scopes(kernel)) {
        return page.add("<td class='left place'>{}</td>",
                        {kernel.scopes.empty() ? "n/a" : "(many scopes)"});
    }
    const list<text> path = kernel.scopes.front().path;
    const text whole = page.scope_path(path), end = innermost_names(page.memory, path);
    page.add("<td class='left place' title='{}'>{}{}</td>",
             {whole, end == whole ? "" : "../", end});
}

void add_families(markup& page, const page_data& data) {
    const list<family_total> families = sum_families(page.memory, data.kernels);
    if (!data.all_kernels_ns || families.size() < 2) return;
    page.add("<p class='chips' id='families'>Families, judged by name: ");
    for (const family_total& family : families) {
        page.add(
            "<span title='{} in {} kernel{}'>{} <b>{}</b></span>",
            {page.duration(family.ns), family.kernel_count, family.kernel_count == 1 ? "" : "s",
             family.name, page.share(family.ns, data.all_kernels_ns)});
    }
    page.add("</p>");
}

void add_details(markup& page, const kernel_row& kernel, const drawn_histogram& drawn) {
    page.add("<tr class='details' hidden><td colspan='8'><div><code>{}</code>", {kernel.name});
    if (const text limits = describe_limits(page.memory, kernel); !limits.empty())
        page.add("<p class='limits'>{}</p>", {limits});
    page.add("<div class='columns'><figure>");
    if (!kernel.histogram.empty()) {
        add_histogram(page, drawn);
        page.add("<p class='axis'><span>{}</span><span>{}</span><span>{}</span></p>",
                 {page.duration(drawn.from_ns), page.duration(drawn.middle_ns),
                  page.duration(drawn.to_ns)});
    }
    page.add(
        "<figcaption>{} of {} calls timed.<br>Shortest {}, longest {}.</figcaption></figure><div>",
        {kernel.timed_count, kernel.count, page.duration(kernel.min_ns),
         page.duration(kernel.max_ns)});
    add_shapes(page, kernel.shapes);
    page.add("<table><tr><th class='left'>Launched in</th><th>Calls</th><th>Total</th></tr>");
    for (const kernel_scope_row& scope : kernel.scopes) {
        page.add("<tr><td class='left {}'>{}</td><td>{}</td><td>{}</td></tr>",
                 {scope.other ? "unlisted" : "place",
                  scope.other ? "(other)" : page.scope_path(scope.path), scope.count,
                  page.duration(scope.total_ns)});
    }
    page.add("</table></div></div></div></td></tr>");
}

}  // namespace

void add_kernels(markup& page, const page_data& data) {
    page.section("kernels", "Kernels",
                 data.kernels.empty()
                     ? ""
                     : "Click a heading to sort, and a row for its full name, shapes and counters. "
                       "Each histogram has its own logarithmic scale.");
    if (data.kernels.empty()) {
        page.absence(data.no_kernels);
        return page.end_section();
    }
    add_families(page, data);
    const bool names_devices = data.report.devices.size() > 1 && !is_merged(data.report);
    page.add(
        "<p class='search'><input id='search' type='search' placeholder='Search names and scopes' "
        "aria-label='Search kernels'><output id='matches'></output></p>"
        "<div class='scroll'><table id='kernel-table'><thead><tr>"
        "<th class='left'><button>Kernel</button></th><th><button>Calls</button></th>"
        "<th aria-sort='descending'><button>Total</button></th>"
        "<th class='left'><button>Share</button></th><th><button>p50</button></th>"
        "<th><button>p99</button></th><th class='left'>Durations</th>"
        "<th class='left'><button>Mostly in</button></th></tr></thead>\n");
    for (size_t i = 0; i < data.kernels.size() && i < max_page_rows; ++i) {
        const kernel_row& kernel = data.kernels[i];
        const drawn_histogram drawn =
            kernel.histogram.empty() ? drawn_histogram() : draw(kernel.histogram);
        page.add("<tbody><tr><td class='left name'><button aria-expanded='false'>{}</button>",
                 {data.names.of(kernel.name)});
        if (names_devices) page.add(" <span class='tag'>GPU {}</span>", {kernel.device});
        if (kernel.verdict && kernel.verdict->limit != "unclear")
            page.add(" <span class='tag'>{}</span>", {kernel.verdict->limit == "too_small"
                                                          ? "small"
                                                          : describe_limit(kernel.verdict->limit)});
        page.add("</td><td data-value='{0}'>{0}</td>", {kernel.count});
        add_time_cell(page, kernel.total_ns);
        page.add(
            "<td class='left' data-value='{}'><i class='meter' style='--part:{:.4f}'></i>{}</td>",
            {kernel.total_ns.value_or(-1), fraction(kernel.total_ns.or_zero(), data.all_kernels_ns),
             page.share(kernel.total_ns, data.all_kernels_ns)});
        add_time_cell(page, kernel.p50_ns);
        add_time_cell(page, kernel.p99_ns);
        page.add("<td class='left'>");
        kernel.histogram.empty() ? page.add("n/a") : add_histogram(page, drawn);
        page.add("</td>");
        add_main_scope(page, kernel);
        page.add("</tr>");
        add_details(page, kernel, drawn);
        page.add("</tbody>\n");
    }
    end_table(page, data.kernels.size());
    page.end_section();
}

}  // namespace gpuscope::command
