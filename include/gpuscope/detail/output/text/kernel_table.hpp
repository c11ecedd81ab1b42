// The summary's table of kernels, and what limits the leading ones.
#pragma once

#include "../../report/analysis/verdicts.hpp"
#include "../../report/kernel_families.hpp"
#include "../../report/rollups.hpp"
#include "../../report/short_names.hpp"
#include "page.hpp"
#include "scope_counters.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Where no kernel dominates, and the sums say more than the rows do.
GPUSCOPE_COLD inline void print_families(page& out, list<kernel_row> kernels) {
    constexpr size_t max_named = 6;
    i64 all_ns = 0, named_ns = 0;
    for (const kernel_row& kernel : kernels) all_ns += kernel.total_ns.or_zero();
    if (!all_ns || first_dominates(kernels, all_ns)) return;
    growing_list<text> parts;
    bool has_sum = false;
    for (const family_total& family : sum_families(out.memory, kernels)) {
        if (family.name == "other" || parts.size() == max_named || family.ns < all_ns / 100) break;
        out.memory.append(parts, "{} {}", {family.name, out.share(family.ns, all_ns)});
        named_ns += family.ns;
        has_sum |= family.kernel_count > 1;
    }
    if (!has_sum || named_ns < all_ns / 4) return;
    if (named_ns < all_ns)
        out.memory.append(parts, "other {}", {out.share(all_ns - named_ns, all_ns)});
    out.line("Families, judged by name: {}", {out.memory.join(parts, ", ")});
}

class kernel_table {
public:
    kernel_table(page& out, const report_values& report)
        : out_(out),
          kernels_(report.kernels),
          several_devices_(report.devices.size() > 1),
          shown_(leading_kernels(kernels_).size()) {
        if (!report.scopes.empty()) out.tell_apart(report.scopes);
    }

    GPUSCOPE_COLD void print() {
        if (kernels_.empty()) return;
        i64 hidden_ns = 0;
        for (size_t i = 0; i < kernels_.size(); ++i) {
            all_ns_ += kernels_[i].total_ns.or_zero();
            if (i >= shown_) hidden_ns += kernels_[i].total_ns.or_zero();
        }
        print_rows();
        if (shown_ < kernels_.size()) {
            out_.line("... and {} more kernels with {} of the time",
                      {kernels_.size() - shown_, out_.share(hidden_ns, all_ns_)});
        }
        print_families(out_, kernels_);
        print_limits();
        print_lack_of_counters();
    }

private:
    static constexpr size_t max_explained = 3;

    GPUSCOPE_COLD text main_scope_of(const kernel_row& kernel, size_t width) {
        if (kernel.scopes.empty()) return out_.path_within({}, width);
        return is_in_many_scopes(kernel) ? "(many scopes)"
                                         : out_.path_within(kernel.scopes.front().path, width);
    }

    GPUSCOPE_COLD static text limit_in_a_word(const kernel_row& kernel) {
        text limit = limit_of(kernel);
        return !kernel.verdict        ? text("n/a")
               : limit == "too_small" ? text("small")
                                      : next_field(limit, "_");
    }

    GPUSCOPE_COLD void print_rows() {
        constexpr size_t least_scope_width = 18;
        constexpr size_t scope_column = 8;
        bool any_counters = false;
        bool any_scopes = false;
        for (size_t i = 0; i < shown_; ++i) {
            any_counters |= !kernels_[i].shapes.front().counters.empty();
            for (const kernel_scope_row& scope : kernels_[i].scopes)
                any_scopes |= !scope.path.empty();
        }
        const char layout[] = {'l',
                               several_devices_ ? 'r' : '-',
                               'r',
                               'r',
                               'r',
                               'r',
                               'r',
                               any_counters ? 'l' : '-',
                               any_scopes ? 'l' : '-'};
        table rows(out_, {layout, sizeof layout});
        rows.row({"Kernel", "GPU", "calls", "total", "share", "p50", "p99", "limit", "mostly in"});
        for (size_t i = 0; i < shown_; ++i) {
            const kernel_row& kernel = kernels_[i];
            rows.row({{},
                      out_.number(kernel.device),
                      out_.number(kernel.count),
                      out_.duration(kernel.total_ns),
                      out_.share(kernel.total_ns, all_ns_),
                      out_.duration(kernel.p50_ns),
                      out_.duration(kernel.p99_ns),
                      limit_in_a_word(kernel),
                      main_scope_of(kernel, least_scope_width)});
        }
        short_names names(out_.memory, leading_kernels(kernels_), rows.room_for(0));
        for (size_t i = 0; i < shown_; ++i)
            names_[i] = rows.cell(i + 1, 0) = names.of(kernels_[i].name);
        const size_t scope_width = rows.room_for(scope_column);
        for (size_t i = 0; i < shown_; ++i)
            rows.cell(i + 1, scope_column) = main_scope_of(kernels_[i], scope_width);
        rows.print();
    }

    /// The counters that no verdict has cited.
    GPUSCOPE_COLD text describe_levels(const kernel_row& kernel) {
        const list<counter_row> counters = kernel.shapes.front().counters;
        growing_list<text> parts;
        if (!kernel.verdict) {
            out_.memory.append(parts, "compute active {}, stalled {}, occupancy {}",
                               {percentage_of(out_, counters, "compute_active_percent"),
                                percentage_of(out_, counters, "stalled_percent"),
                                percentage_of(out_, counters, "occupancy_percent")});
        }
        if (const maybe<double> bytes = counter_of(counters, "memory_bytes"))
            out_.memory.append(parts, "about {} of memory traffic a launch",
                               {out_.quantity(*bytes, "B")});
        out_.memory.append(parts, "from {} samples", {counters.front().samples});
        return out_.memory.join(parts, ", ");
    }

    /// A verdict where there is one; else the counters as they are, or a low estimate of occupancy.
    GPUSCOPE_COLD text explain(const kernel_row& kernel) {
        const shape_row& shape = kernel.shapes.front();
        const bool low =
            shape.occupancy && shape.occupancy->percent <= 50 && !is_collective(kernel.name);
        growing_list<text> parts;
        if (kernel.verdict)
            out_.memory.append(parts, describe_verdict(out_.memory, *kernel.verdict));
        if (low && limit_of(kernel) != "too_small")
            out_.memory.append(parts, describe_occupancy(out_.memory, shape.occupancy));
        if (kernel.verdict) out_.memory.append(parts, kernel.verdict->advice);
        // Only Intel's have this one, and the device's peak bandwidth is then unknown.
        const bool sampled_over_time = counter_of(shape.counters, "stalled_percent").has_value();
        if (sampled_over_time) out_.memory.append(parts, describe_levels(kernel));
        for (const counter_row& counter : shape.counters) {
            const bool is_told =
                sampled_over_time ||
                (kernel.verdict && counter_of(shape.counters, "occupancy_percent"));
            const bool was_asked_for = counter.name == counter.metric || !is_told;
            if (was_asked_for)
                out_.memory.append(parts, "{} {:.6g}", {counter.metric, counter.value});
        }
        return out_.memory.join(parts, "; ");
    }

    GPUSCOPE_COLD void print_limits() {
        bool first = true;
        for (size_t i = 0; i < shown_ && i < max_explained; ++i) {
            const text explanation = explain(kernels_[i]);
            if (explanation.empty()) continue;
            if (first) out_.blank_line();
            first = false;
            out_.line("{}: {}", {names_[i], explanation});
        }
    }

    /// One line for each reason, naming the kernels in the table and counting the rest.
    GPUSCOPE_COLD void print_lack_of_counters() {
        growing_list<text> reasons;
        for (const kernel_row& kernel : kernels_) {
            const text why = kernel.no_counters;
            if (!why.empty() && !is_among(why, reasons)) out_.memory.append(reasons, why);
        }
        for (const text why : reasons) {
            growing_list<text> names;
            i64 others = 0;
            for (size_t i = 0; i < kernels_.size(); ++i) {
                if (kernels_[i].no_counters != why) continue;
                if (i < shown_ && names.size() < 2) {
                    out_.memory.append(names, names_[i]);
                } else {
                    ++others;
                }
            }
            if (others)
                out_.memory.append(names, "{} other kernel{}", {others, others == 1 ? "" : "s"});
            out_.line("No counters for {}: {}", {out_.memory.join(names, ", "), why});
        }
    }

    page& out_;
    list<kernel_row> kernels_;
    bool several_devices_;
    size_t shown_;
    i64 all_ns_ = 0;
    text* names_ = out_.memory.make_list<text>(shown_).items;
};

GPUSCOPE_END_DETAIL
