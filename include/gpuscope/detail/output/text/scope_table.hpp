// The summary's table of scopes. Its columns include child scopes, unlike the report's rows.
#pragma once

#include "../../report/rollups.hpp"
#include "page.hpp"

GPUSCOPE_BEGIN_DETAIL

class scope_table {
public:
    static constexpr size_t max_rows = 14;

    GPUSCOPE_COLD scope_table(page& out, const report_values& report, bool every_row = false)
        : out_(out),
          every_row_(every_row),
          peak_bytes_(report.peak_bytes.or_zero()),
          own_(report.scopes),
          totals_(roll_up(out.memory, own_)) {
        // With several devices, it is not known which peak a scope's work should be set against.
        if (report.devices.size() == 1) peaks_ = report.devices[0].limits;
        for (const scope_total& total : totals_) {
            if (total.parent == npos) add_row<scope_row>(all_, total);
        }
        out.tell_apart(own_);
        if (!every_row) choose_rows();
    }

    GPUSCOPE_COLD void print() {
        if (totals_.empty()) return;
        const char gpu = all_.kernel_count ? 'r' : '-';
        const char layout[] = {'l',
                               'r',
                               'r',
                               gpu,
                               gpu,
                               gpu,
                               all_.idle_ns ? 'r' : '-',
                               all_.copy_count.or_zero() ? 'r' : '-',
                               all_.peak_bytes.or_zero() ? 'r' : '-'};
        table rows(out_, {layout, sizeof layout});
        rows.row({"Scope", "calls", "host", "waiting", "kernels", "GPU time", "GPU idle", "copied",
                  "peak mem"});
        i64 hidden = 0;
        for (size_t i = 0; i < totals_.size(); ++i) {
            hidden += !is_shown(i);
            if (is_shown(i)) add_scope(rows, own_[i], totals_[i]);
        }
        rows.print(every_row_);
        if (hidden) out_.line("... and {} smaller scope{}", {hidden, hidden == 1 ? "" : "s"});
        for (const text footnote : footnotes_) out_.paragraph({}, footnote);
        print_lack_of_scopes();
        print_open_scopes();
        print_inherited_peak();
        print_latencies();
        print_rates();
    }

private:
    static constexpr size_t max_latency_rows = 6;
    /// Where scopes are left out anyway. They take the place of as many, to keep to one screen.
    static constexpr size_t few_latency_rows = 3;

    bool is_shown(size_t place) const { return every_row_ || chosen_[place]; }

    /// In a merged report, some scopes can lack a figure that others have.
    static text none_in(maybe<i64> figure) { return figure ? "-" : "n/a"; }

    size_t room(size_t usual) const { return every_row_ ? npos : usual; }

    /// A scope that was open during a graph's capture, as seen from the scope of its replays.
    static bool is_only_replayed(const scope_total& sum) {
        return sum.calls == 0 && !sum.host_ns.or_zero() &&
               sum.kernel_count.or_zero() + sum.copy_count.or_zero() + sum.memset_count.or_zero();
    }

    GPUSCOPE_COLD void add_footnote(bool applies, text footnote) {
        if (applies && !is_among(footnote, footnotes_)) out_.memory.append(footnotes_, footnote);
    }

    GPUSCOPE_COLD void add_scope(table& rows, const scope_row& own, const scope_total& sum) {
        const bool root = own.path.empty();
        const text none = none_in(own.kernel_count);
        const text calls = own.calls ? out_.number(*own.calls) : "n/a";
        const bool was_not_entered = root || own.inferred || is_only_replayed(sum);
        add_footnote(own.inferred,
                     "(other threads) is work from threads with no scope, inferred to be for the "
                     "scope above it.");
        add_footnote(
            is_only_replayed(sum),
            "A scope without calls was captured in a graph; its GPU work is that of the replays.");
        add_footnote(
            own.numbered && !root && contains(own.path.back(), "#"),
            "Names that differ only in a number or an id share one row, with # in its place.");
        const i64 kernels = sum.kernel_count.or_zero();
        const bool has_peak = sum.peak_bytes.or_zero() && (!root || own.allocation_count.or_zero());
        rows.row({root ? text("(no scope)")
                       : out_.format("{:{}}{}", {"", 2 * own.path.size() - 2,
                                                 slice(own.path.back(), 0, room(400))}),
                  was_not_entered ? "-" : calls, was_not_entered ? "-" : out_.duration(own.host_ns),
                  sum.wait_count.or_zero() ? out_.duration(sum.wait_ns) : none_in(own.wait_count),
                  kernels ? out_.number(kernels) : none,
                  kernels ? out_.duration(sum.kernel_time()) : none,
                  sum.idle_ns.or_zero() ? out_.duration(sum.idle_ns) : none_in(own.idle_ns),
                  sum.copy_count.or_zero() ? out_.bytes(sum.copy_bytes.or_zero()) : none,
                  has_peak ? out_.bytes(*sum.peak_bytes) : none});
    }

    static i64 gpu_ns(const scope_row& sum) {
        return sum.kernel_ns.or_zero() + sum.copy_ns.or_zero() + sum.idle_ns.or_zero();
    }

    /// By share of GPU time and of host time, and never a scope without its parent.
    GPUSCOPE_COLD void choose_rows() {
        const auto share = [](i64 part, i64 whole) {
            return static_cast<double>(part) / static_cast<double>(whole + 1);
        };
        i64 longest_host_ns = 0;
        for (const scope_row& scope : own_) {
            if (scope.host_ns.or_zero() > longest_host_ns) longest_host_ns = *scope.host_ns;
        }
        double* const weights = out_.memory.make_list<double>(totals_.size()).items;
        for (size_t i = totals_.size(); i-- > 0;) {
            const scope_total& sum = totals_[i];
            const double own = share(gpu_ns(sum), gpu_ns(all_)) +
                               share(sum.host_ns.or_zero(), longest_host_ns) / 2 +
                               (sum.open ? 1 : 0);
            if (own > weights[i]) weights[i] = own;
            if (sum.parent != npos && weights[i] > weights[sum.parent])
                weights[sum.parent] = weights[i];
        }
        bool has_latencies = false;
        for (const scope_row& scope : own_) has_latencies |= has_latency(scope);
        const size_t wanted = totals_.size() <= max_rows
                                  ? totals_.size()
                                  : max_rows - (has_latencies ? few_latency_rows : 0);
        for (size_t count = 0; count < wanted; ++count) {
            size_t best = npos;
            for (size_t i = 0; i < totals_.size(); ++i) {
                if (!chosen_[i] && (best == npos || weights[i] > weights[best])) best = i;
            }
            chosen_.items[best] = true;
        }
    }

    GPUSCOPE_COLD void print_lack_of_scopes() {
        const scope_row& root = own_[0];
        if (!root.path.empty()) return;
        if (own_.size() == 1 && root.kernel_count.or_zero()) {
            out_.line(
                "To split this by phase, add scopes: GPUSCOPE_SCOPE(\"name\") in C++, "
                "gpuscope.scope(\"name\") in Python, or NVTX ranges under gpuscope run.");
        } else if (root.kernel_ns.or_zero() > all_.kernel_ns.or_zero() / 10) {
            out_.line(
                "{} of GPU time has no scope: its thread had none open and worked for no single "
                "thread "
                "that had, or its launch was not seen. Open a scope around it, on the thread that "
                "launches it.",
                {out_.share(root.kernel_ns, all_.kernel_ns)});
        }
    }

    bool has_latency(const scope_row& scope) const {
        return scope.p50_ns && (every_row_ || scope.calls.or_zero() > 1);
    }

    /// Of the repeated scopes with most host time.
    GPUSCOPE_COLD void print_latencies() {
        table rows(out_, "lrrr");
        rows.row({"Host time of a call", "p50", "p99", "max"});
        i64 longest[max_latency_rows] = {};
        for (const scope_row& scope : own_) {
            i64 ns = has_latency(scope) ? scope.host_ns.or_zero() : 0;
            for (i64& place : longest) {
                const i64 displaced = smaller(place, ns);
                place = larger(place, ns);
                ns = displaced;
            }
        }
        const size_t wanted = own_.size() > max_rows ? few_latency_rows : max_latency_rows;
        const i64 least_ns = every_row_ ? 0 : longest[wanted - 1];
        size_t count = 0;
        for (const scope_row& scope : own_) {
            if (!has_latency(scope) || scope.host_ns.or_zero() < least_ns || count == room(wanted))
                continue;
            ++count;
            rows.row({out_.path_within(scope.path, room(72)), out_.duration(scope.p50_ns),
                      out_.duration(scope.p99_ns), out_.duration(scope.max_ns)});
        }
        if (count) rows.print(every_row_);
    }

    GPUSCOPE_COLD void print_inherited_peak() {
        i64 in_rows = 0;
        for (size_t i = 0; i < own_.size(); ++i) {
            const bool is_printed = !own_[i].path.empty() || own_[i].allocation_count.or_zero();
            if (totals_[i].parent == npos && is_printed) in_rows += own_[i].peak_bytes.or_zero();
        }
        if (peak_bytes_ > in_rows)
            out_.line("Peak memory was {}, with what was allocated outside the measured time.",
                      {out_.bytes(peak_bytes_)});
    }

    /// Only the innermost: a path names the open scopes around it.
    GPUSCOPE_COLD void print_open_scopes() {
        constexpr size_t max_named = 4;
        growing_list<text> named;
        size_t count = 0;
        for (size_t i = totals_.size(), around = npos; i-- > 0;) {
            if (!own_[i].open) continue;
            if (i != around && ++count <= max_named)
                out_.memory.append(named, out_.path_within(own_[i].path, room(60)));
            around = totals_[i].parent;
        }
        if (count > max_named) out_.memory.append(named, "and {} more", {count - max_named});
        if (count)
            out_.line("Scopes still open, timed up to now: {}", {out_.memory.join(named, ", ")});
    }

    GPUSCOPE_COLD text rate_beside_peak(double amount, i64 ns, const char* unit,
                                        maybe<double> peak) {
        if (amount <= 0) return "-";
        const text rate = out_.rate(amount, ns, unit);
        if (peak.or_zero() <= 0 || ns <= 0) return rate;
        return out_.format("{} ({:.0f}% of peak)",
                           {rate, amount * 1e11 / static_cast<double>(ns) / *peak});
    }

    GPUSCOPE_COLD void print_rates() {
        constexpr int max_rate_rows = 4;
        const char declared =
            all_.declared_bytes.or_zero() + all_.declared_flops.or_zero() > 0 ? 'r' : '-';
        const char layout[] = {'l', declared, declared,
                               all_.estimated_memory_bytes.or_zero() > 0 ? 'r' : '-'};
        table rows(out_, {layout, sizeof layout});
        rows.row({"Estimates", "declared bytes", "declared arithmetic", "sampled DRAM traffic"});
        int count = 0;
        for (size_t i = 0; i < totals_.size(); ++i) {
            const scope_row& own = own_[i];
            const scope_total& sum = totals_[i];
            const bool has_own =
                own.declared_bytes || own.declared_flops || own.estimated_memory_bytes;
            // A collective's bytes cross a link, whose peak is not known. Its scope lies deep.
            const bool is_link = !own.path.empty() && starts_with(own.path.back(), "NCCL:");
            if (!(is_shown(i) || is_link) || !sum.timed_count.or_zero() || !has_own) continue;
            if (++count > max_rate_rows && !every_row_) break;
            // Only the timed kernels' share of the work goes with their time.
            const double timed = static_cast<double>(*sum.timed_count) /
                                 static_cast<double>(sum.kernel_count.or_zero());
            const double sampled = sum.estimated_memory_bytes.or_zero();
            rows.row(
                {out_.path_within(own.path, room(is_link ? 32 : 24)),
                 rate_beside_peak(timed * sum.declared_bytes.or_zero(), sum.kernel_ns.or_zero(),
                                  "B/s", is_link ? maybe<double>() : peaks_.peak_bytes_per_second),
                 rate_beside_peak(timed * sum.declared_flops.or_zero(), sum.kernel_ns.or_zero(),
                                  "FLOP/s", peaks_.peak_flops),
                 sampled > 0 ? out_.quantity(sampled, "B") : "-"});
        }
        if (count) rows.print(every_row_);
    }

    page& out_;
    bool every_row_;
    i64 peak_bytes_;
    list<scope_row> own_;
    list<scope_total> totals_;
    list<bool> chosen_ = out_.memory.make_list<bool>(own_.size());
    device_limits peaks_;
    scope_row all_;
    growing_list<text> footnotes_;
};

GPUSCOPE_END_DETAIL
