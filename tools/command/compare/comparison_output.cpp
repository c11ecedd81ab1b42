// A comparison as text and as JSON.
#include <algorithm>
#include <gpuscope/detail/output/json/writer.hpp>
#include <gpuscope/detail/output/text/page.hpp>

#include <map>

#include "../io/reader/lists.hpp"
#include "../report/views.hpp"
#include "comparison.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

class comparison_text {
public:
    comparison_text(std::string& out, const comparison& result, bool every_row)
        : out_(out), result_(result), every_row_(every_row) {}

    void print() {
        if (!result_.after.runs.empty()) out_.tell_apart(result_.after.runs[0].scopes);
        print_side("Old  ", result_.before);
        print_side("New  ", result_.after);
        print_table("Run", "run");
        print_table("Kernel", "total kernel");
        print_table("Scope, GPU time", "scope_gpu");
        print_table("Scope, host less waiting", "scope_host");
        print_table("Scope, one call", latency_kinds);
        out_.blank_line();
        if (hidden_) out_.line("{} more without a regression; --all shows every row.", {hidden_});
        print_legend();
        for (const text note : result_.notes) out_.paragraph({}, note);
        out_.blank_line();
        print_verdict();
    }

private:
    bool has_repeats() const { return result_.before.runs.size() + result_.after.runs.size() > 2; }

    void print_side(text label, const compared_side& side) {
        const size_t runs = side.runs.size(), processes = side.runs[0].processes.size();
        out_.paragraph(
            label, out_.format("{}{}{}",
                               {side.source,
                                runs > 1 ? out_.format(", the median of {} runs", {runs}) : text(),
                                processes > 1 ? out_.format(runs > 1 ? " of {} processes"
                                                                     : ", {} processes added up",
                                                            {processes})
                                              : text()}));
    }

    void print_legend() {
        if (result_.changes.empty()) return;
        const comparison_rules& rules = result_.rules;
        if (rules.per_call)
            out_.line("Rows that are judged show one call. What grows with a run is not judged.");
        if (any_estimated_) {
            out_.line(
                rules.by_median
                    ? "~ is an estimate; for kernels, the median call times the number of calls."
                    : "~ is an estimate: not every call was timed, or a scope's children ran on "
                      "several threads.");
        }
        if (result_.count("due_to_overlap"))
            out_.line(
                "More work now runs at once, which makes each piece take longer but the run "
                "faster.");
        if (std::any_of(result_.changes.begin(), result_.changes.end(), [](const change& row) {
                return row.kind == "scope_p99" && row.status != "not_judged";
            }))
            out_.line("A p99 counts if it changed by half, beyond the change in its p50.");
        const i64 wall_ns = result_.min_wall_change_ns();
        const text on_host = out_.format(
            rules.per_call || wall_ns == rules.min_host_change_ns ? " ({} on the host)"
                                                                  : " ({} on the host, {} of {})",
            {out_.duration(rules.min_host_change_ns), out_.duration(wall_ns),
             result_.compares_windows() ? measured_time : wall_time});
        out_.line(
            "A change counts if it is over {:g}% and {}{}{}{}.",
            {rules.threshold_percent, out_.duration(rules.min_change_ns),
             rules.gpu_only || rules.by_median ? text() : on_host,
             rules.per_call ? " in all calls" : "", has_repeats() ? ", and over its range" : ""});
    }

    text time_of(const change& row, const maybe<repeated_time>& time) {
        if (!time) return row.status == "not_measured" ? "n/a" : "-";
        any_estimated_ |= time->estimated;
        return out_.format("{}{}", {time->estimated ? "~" : "", out_.duration(time->median_ns)});
    }

    text percent_of(const change& row) {
        const maybe<double> percent = row.percent();
        if (!percent) return "-";
        return *percent < 1000 ? out_.format("{:+.1f}%", {*percent})
                               : out_.format("{:.3g}x", {*percent / 100 + 1});
    }

    text calls_of(const change& row) {
        const i64 before = row.before.or_zero().calls, after = row.after.or_zero().calls;
        if (row.status == "not_measured") return "n/a";
        if (!before && !after && row.kind == "scope_gpu") return "-";
        return row.before && row.after && before != after ? out_.format("{} > {}", {before, after})
                                                          : out_.number(std::max(before, after));
    }

    text status_of(const change& row) {
        if (row.status == "regression") return "REGRESSION";
        std::string words(row.status.view());
        std::replace(words.begin(), words.end(), '_', ' ');
        return out_.memory.copy(words);
    }

    /// Totals first. Of the rest, whatever is news, and a few more for scale.
    list<change> rows_of(text kinds) {
        constexpr size_t rows_for_scale = 6;
        growing_list<change> rows;
        for (text kind; !(kind = next_field(kinds, " ")).empty();) {
            for (const change& row : result_.changes) {
                if (row.kind != kind) continue;
                if (every_row_ || rows.size() < rows_for_scale ||
                    !is_one_of(
                        row.status,
                        "below_threshold within_spread not_judged due_to_child due_to_overlap")) {
                    out_.memory.append(rows) = row;
                } else {
                    ++hidden_;
                }
            }
        }
        if (rows.size() == 2 && rows[1].is_run_time()) std::swap(rows.items[0], rows.items[1]);
        return rows;
    }

    /// The three of each scope together: those whose p99 is news, and a few more for scale.
    list<change> latency_rows() {
        constexpr size_t scopes_for_scale = 2;
        std::map<std::pair<string_view, std::string>, const change*> by_kind_and_path;
        for (const change& row : result_.changes) {
            if (row.is_latency()) by_kind_and_path[{row.kind, key_of(row.path)}] = &row;
        }
        growing_list<change> rows;
        size_t scopes = 0;
        for (const change& tail : result_.changes) {
            if (tail.kind != "scope_p99") continue;
            const bool is_shown = every_row_ || ++scopes <= scopes_for_scale ||
                                  is_one_of(tail.status, "regression improvement");
            for (text kinds = latency_kinds, kind; !(kind = next_field(kinds, " ")).empty();) {
                hidden_ += !is_shown;
                if (is_shown)
                    out_.memory.append(rows) = *by_kind_and_path.at({kind, key_of(tail.path)});
            }
        }
        return rows;
    }

    /// "p50", "p99" or "max".
    static text statistic_of(const change& row) { return slice(row.kind, text("scope_").size()); }

    text label_of(const change& row) {
        if (row.kind == "total") return out_.format("({})", {row.name});
        const size_t processes = std::max(result_.before.runs[0].processes.size(),
                                          result_.after.runs[0].processes.size());
        if (!row.is_run_time() || processes == 1) return row.name;
        return row.name == wall_time ? "wall time, longest process" : "measured time, mean process";
    }

    void print_table(text heading, text kinds) {
        const list<change> changes = kinds == latency_kinds ? latency_rows() : rows_of(kinds);
        if (changes.empty()) return;
        table rows(out_, out_.format("l{}rrr{}l",
                                     {kinds == "run" ? "-" : "r", has_repeats() ? "r" : "-"}));
        rows.row({heading, "calls", "old", "new", "change", "range", ""});
        growing_list<change> kernels;
        for (const change& row : changes) {
            rows.row({{},
                      calls_of(row),
                      time_of(row, row.before),
                      time_of(row, row.after),
                      percent_of(row),
                      row.range_ns() ? out_.duration(row.range_ns()) : "-",
                      status_of(row)});
            if (row.kind == "kernel") out_.memory.append(kernels) = row;
        }
        const size_t width = every_row_ ? npos : rows.room_for(0);
        short_names names(out_.memory, kernels, width);
        for (size_t i = 0; i < changes.size(); ++i) {
            const change& row = changes[i];
            rows.cell(i + 1, 0) =
                row.kind == "kernel" ? names.of(row.name)
                : row.is_latency()   ? out_.format("{}, {}", {out_.path_within(row.path, width - 5),
                                                              statistic_of(row)})
                : starts_with(row.kind, "scope") ? out_.path_within(row.path, width)
                                                 : label_of(row);
        }
        rows.print(every_row_);
    }

    /// The rows with this status, less the sums of others that have it too. Empty if there is none.
    text headline_of(text status) {
        constexpr size_t most_named = 3;
        growing_list<change> rows;
        const auto take = [&](text kind, text name = {}) {
            const size_t before = rows.size();
            for (const change& row : result_.changes) {
                if (row.status == status && row.kind == kind && (name.empty() || row.name == name))
                    out_.memory.append(rows) = row;
            }
            return rows.size() > before;
        };
        take("run", wall_time);
        take("run", measured_time);
        const bool in_kernels = take("kernel") || take("scope_gpu") || take("total", all_kernels);
        if (!take("total", all_transfers) && !in_kernels) take("run", busy_time);
        take("scope_host");
        take("scope_p99");

        short_names names(out_.memory, rows, 32);
        growing_list<text> parts;
        for (size_t i = 0; i < rows.size() && i < most_named; ++i) {
            const change& row = rows[i];
            const text name =
                row.kind == "kernel" ? names.of(row.name)
                : row.is_latency()   ? out_.format("p99 of {}", {out_.path_within(row.path, 24)})
                : starts_with(row.kind, "scope")
                    ? out_.format("{} time in {}", {row.kind == "scope_gpu" ? "GPU" : "host",
                                                    out_.path_within(row.path, 24)})
                    : row.name;
            out_.memory.append(parts, row.percent() ? "{} {}" : "{}", {name, percent_of(row)});
        }
        if (rows.size() > most_named)
            out_.memory.append(parts, "and {} more", {rows.size() - most_named});
        return out_.memory.join(parts, ", ");
    }

    void print_verdict() {
        constexpr size_t max_obstacles = 8;
        const list<text> obstacles = result_.obstacles;
        if (!obstacles.empty()) {
            out_.line("Not comparable");
            for (size_t i = 0; i < obstacles.size() && (every_row_ || i < max_obstacles); ++i)
                out_.paragraph("  Cause   ", obstacles[i]);
            if (!every_row_ && obstacles.size() > max_obstacles)
                out_.paragraph("          ",
                               out_.format("and {} more", {obstacles.size() - max_obstacles}));
            out_.paragraph("  Fix     ",
                           "compare finished runs of one program that have all their GPU data; "
                           "gpuscope report gives the remedy for what a run lacks");
            return;
        }
        const text slower = headline_of("regression"), faster = headline_of("improvement");
        if (slower.empty()) {
            return out_.line(faster.empty() ? "No regression, and no improvement."
                                            : "No regression. Improvement: {}.",
                             {faster});
        }
        if (!faster.empty()) out_.line("Improvement: {}.", {faster});
        out_.line("Regression: {}.", {slower});
    }

    page out_;
    const comparison& result_;
    bool every_row_;
    size_t hidden_ = 0;
    bool any_estimated_ = false;
};

void write_time(json_writer& json, const char* key, const maybe<repeated_time>& time) {
    if (!time) return json.null(key);
    json.open(key, '{');
    json.number("calls", time->calls);
    json.number("min_ns", time->min_ns);
    json.number("median_ns", time->median_ns);
    json.number("max_ns", time->max_ns);
    if (time->estimated) json.boolean("estimated", true);
    json.close('}');
}

}  // namespace

std::string comparison_as_text(const comparison& result, bool every_row) {
    std::string printed;
    comparison_text(printed, result, every_row).print();
    return printed;
}

std::string comparison_as_json(const comparison& result) {
    std::string written;
    json_writer json(written);
    json.open(nullptr, '{');
    json.string("format", "gpuscope-comparison");
    json.number("version", 1);
    json.string("result", !result.obstacles.empty()    ? "not_comparable"
                          : result.count("regression") ? "regression"
                                                       : "no_regression");
    json.strings("causes", result.obstacles);
    json.strings("notes", result.notes);
    json.number("old_runs", static_cast<i64>(result.before.runs.size()));
    json.number("new_runs", static_cast<i64>(result.after.runs.size()));
    json.boolean("per_call", result.rules.per_call);
    json.real("threshold_percent", result.rules.threshold_percent);
    json.number("min_change_ns", result.rules.min_change_ns);
    json.number("min_host_change_ns", result.rules.min_host_change_ns);
    json.open("changes", '[');
    for (const change& row : result.changes) {
        json.open(nullptr, '{');
        json.string("kind", row.kind);
        starts_with(row.kind, "scope") ? json.strings("path", row.path)
                                       : json.string("name", row.name);
        if (!row.old_name.empty()) json.string("old_name", row.old_name);
        if (row.per_call) json.boolean("per_call", true);
        json.string("status", row.status);
        write_time(json, "old", row.before);
        write_time(json, "new", row.after);
        json.real("percent", row.percent());
        json.number("range_ns", row.range_ns());
        json.close('}');
    }
    json.close(']');
    json.close('}');
    return written + '\n';
}

}  // namespace gpuscope::command
