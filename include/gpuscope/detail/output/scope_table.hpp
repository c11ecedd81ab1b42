// The summary's table of scopes. Its columns include child scopes, unlike the report's rows.
#pragma once

#include "../../report.hpp"
#include "page.hpp"

GPUSCOPE_BEGIN_DETAIL

class scope_table {
public:
    static constexpr size_t max_rows = 16;

    GPUSCOPE_COLD scope_table(page& out, list<scope_row> scopes) : out_(out) {
        for (const scope_row& scope : scopes) {
            size_t parent = rows_.size() - 1;  // npos for the first
            while (parent != npos && depth_of(rows_[parent]) >= scope.path.size())
                parent = rows_[parent].parent;
            entry& row = out.memory.append(rows_);
            row.scope = &scope;
            row.parent = scope.path.size() > 1 ? parent : npos;
        }
        sum_children();
        choose_rows();
    }

    GPUSCOPE_COLD void print() {
        if (rows_.empty()) return;
        const char gpu = rows_[0].scope->kernel_count ? 'r' : '-';
        const char layout[] = {'l',
                               'r',
                               'r',
                               gpu,
                               gpu,
                               gpu,
                               all_.copies ? 'r' : '-',
                               all_.peak_bytes ? 'r' : '-',
                               all_.open ? 'l' : '-'};
        table rows(out_, {layout, sizeof layout});
        rows.row(
            {"Scope", "calls", "host", "waiting", "kernels", "GPU time", "copied", "peak mem", ""});
        i64 hidden = 0;
        for (const entry& row : rows_) {
            const scope_row& scope = *row.scope;
            hidden += !row.shown;
            if (!row.shown) continue;
            const bool root = scope.path.empty();
            const sums& sum = row.inclusive;
            rows.row(
                {root ? text("(no scope)")
                      : out_.format("{:{}}{}", {"", 2 * scope.path.size() - 2,
                                                slice(scope.path.back(), 0, 400)}),
                 root ? "-" : out_.number(*scope.calls), root ? "-" : out_.duration(scope.host_ns),
                 sum.waits ? out_.duration(sum.wait_ns) : "-",
                 sum.kernels ? out_.number(sum.kernels) : "-",
                 sum.kernels ? out_.duration(kernel_time(sum)) : "-",
                 sum.copies ? out_.bytes(sum.copy_bytes) : "-",
                 sum.peak_bytes && (!root || *scope.allocation_count) ? out_.bytes(sum.peak_bytes)
                                                                      : "-",
                 scope.open ? "still open" : ""});
        }
        rows.print();
        if (hidden) out_.line("... and {} smaller scope{}", {hidden, hidden == 1 ? "" : "s"});
        print_declared_work();
    }

private:
    struct sums {
        i64 waits, wait_ns, kernels, kernel_ns, copies, copy_bytes, copy_ns, peak_bytes, open;
        double declared_bytes, declared_flops;
        bool timed;

        GPUSCOPE_COLD void add(const sums& other) {
            waits += other.waits;
            wait_ns += other.wait_ns;
            kernels += other.kernels;
            kernel_ns += other.kernel_ns;
            copies += other.copies;
            copy_bytes += other.copy_bytes;
            copy_ns += other.copy_ns;
            if (other.peak_bytes > peak_bytes) peak_bytes = other.peak_bytes;
            open += other.open;
            declared_bytes += other.declared_bytes;
            declared_flops += other.declared_flops;
            timed |= other.timed;
        }
    };

    struct entry {
        const scope_row* scope;
        size_t parent;
        sums inclusive;
        double weight;
        bool shown;
    };

    static size_t depth_of(const entry& row) { return row.scope->path.size(); }
    static maybe<i64> kernel_time(const sums& sum) {
        return sum.timed ? sum.kernel_ns : maybe<i64>();
    }

    GPUSCOPE_COLD void sum_children() {
        for (size_t i = rows_.size(); i-- > 0;) {
            entry& row = rows_.items[i];
            const scope_row& s = *row.scope;
            row.inclusive.add({*s.wait_count, *s.wait_ns, *s.kernel_count, *s.kernel_ns,
                               *s.copy_count, *s.copy_bytes, *s.copy_ns, *s.peak_bytes, s.open,
                               *s.declared_bytes, *s.declared_flops,
                               *s.kernel_count && s.kernel_ns});
            (row.parent == npos ? all_ : rows_.items[row.parent].inclusive).add(row.inclusive);
            if (*s.host_ns > longest_host_ns_) longest_host_ns_ = *s.host_ns;
        }
    }

    /// By share of GPU time and of host time, and never a scope without its parent.
    GPUSCOPE_COLD void choose_rows() {
        const auto share = [](i64 part, i64 whole) {
            return static_cast<double>(part) / static_cast<double>(whole + 1);
        };
        for (size_t i = rows_.size(); i-- > 0;) {
            entry& row = rows_.items[i];
            const double own = share(row.inclusive.kernel_ns + row.inclusive.copy_ns,
                                     all_.kernel_ns + all_.copy_ns) +
                               share(*row.scope->host_ns, longest_host_ns_) / 2 +
                               (row.scope->open ? 1 : 0);
            if (own > row.weight) row.weight = own;
            if (row.parent != npos && row.weight > rows_[row.parent].weight)
                rows_.items[row.parent].weight = row.weight;
        }
        for (size_t chosen = 0; chosen < max_rows && chosen < rows_.size(); ++chosen) {
            entry* best = nullptr;
            for (entry* row = rows_.items; row != rows_.end(); ++row) {
                if (!row->shown && (!best || row->weight > best->weight)) best = row;
            }
            if (best) best->shown = true;
        }
    }

    GPUSCOPE_COLD void print_declared_work() {
        constexpr int max_declared_rows = 4;
        table rows(out_, "lrr");
        rows.row({"Declared work over kernel time (estimates)", "memory", "arithmetic"});
        int count = 0;
        for (const entry& row : rows_) {
            const scope_row& scope = *row.scope;
            if (!row.shown || !row.inclusive.timed ||
                !(scope.declared_bytes || scope.declared_flops))
                continue;
            if (++count > max_declared_rows) break;
            const sums& sum = row.inclusive;
            rows.row(
                {out_.scope_path(scope.path),
                 sum.declared_bytes > 0 ? out_.rate(sum.declared_bytes, sum.kernel_ns, "B/s") : "-",
                 sum.declared_flops > 0 ? out_.rate(sum.declared_flops, sum.kernel_ns, "FLOP/s")
                                        : "-"});
        }
        if (count) rows.print();
    }

    page& out_;
    list<entry> rows_;
    sums all_{};
    i64 longest_host_ns_ = 0;
};

GPUSCOPE_END_DETAIL
