#include "scope_sums.hpp"

#include <gpuscope/detail/core/scopes/names.hpp>
#include <gpuscope/detail/core/totals/histogram.hpp>

#include "../io/reader/lists.hpp"
#include "keyed_rows.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

void append_to_key(std::string& key, text name) { key += key_of({&name, 1}); }

struct folded_row {
    scope_row row;
    growing_list<histogram_bucket> histogram;
    growing_list<process_share> shares;
    std::size_t parts;
};

void add_to(arena& memory, folded_row& sum, const scope_row& part) {
    if (sum.parts++) add_row(sum.row, part);
    add_histogram(memory, sum.histogram, part.histogram);
    for (const process_share& share : part.by_process) memory.append(sum.shares) = share;
}

list<process_share> one_for_each_process(arena& memory, list<process_share> shares) {
    keyed_rows<process_share> sums(memory);
    for (const process_share& share : shares) {
        process_share* const sum = sums.find_or_add(std::to_string(share.process), share);
        if (!sum) continue;
        for (const auto time : {&process_share::host_ns, &process_share::kernel_ns,
                                &process_share::wait_ns, &process_share::collective_ns})
            add_measured(sum->*time, share.*time);
    }
    return sums.rows;
}

scope_row finish(arena& memory, const folded_row& sum) {
    scope_row row = sum.row;
    if (sum.parts == 1) return row;
    row.histogram = sum.histogram;
    set_percentiles(row);
    row.by_process = one_for_each_process(memory, sum.shares);
    row.counters = {};  // they are means
    row.host_spread = row.kernel_spread = {};
    return row;
}

}  // namespace

/// Adds in place where it can, since a job's ranks mostly fill the same buckets.
void add_histogram(arena& memory, growing_list<histogram_bucket>& sum,
                   list<histogram_bucket> part) {
    const auto is_shorter = [](const histogram_bucket& a, const histogram_bucket& b) {
        return a.from_ns < b.from_ns;
    };
    const size_t known = sum.size();
    for (const histogram_bucket& bucket : part) {
        histogram_bucket* const end = sum.items + known;
        histogram_bucket* const same = std::lower_bound(sum.items, end, bucket, is_shorter);
        if (same != end && same->from_ns == bucket.from_ns) {
            same->count += bucket.count;
        } else {
            memory.append(sum) = bucket;
        }
    }
    std::inplace_merge(sum.items, sum.items + known, sum.items + sum.size(), is_shorter);
}

void set_percentiles(scope_row& scope) {
    scope.p50_ns = percentile(scope, 50);
    scope.p99_ns = percentile(scope, 99);
}

void numbered_scopes::learn_from(const report_values& report) {
    for (const scope_row& scope : report.scopes) {
        if (!scope.numbered) continue;
        std::string key;
        for (const text name : scope.path) append_to_key(key, name_pattern(name).value());
        families_.insert(key);
    }
}

list<text> numbered_scopes::fold(arena& memory, list<text> path) const {
    list<text> folded = path;
    std::string key;
    for (size_t i = 0; i < path.size(); ++i) {
        const name_pattern pattern(path[i]);
        append_to_key(key, pattern.value());
        if (!pattern.has_number() || !families_.count(key)) continue;
        if (folded.items == path.items) {
            folded = memory.make_list<text>(path.size());
            std::copy(path.begin(), path.end(), folded.items);
        }
        folded.items[i] = memory.copy(pattern.value());
    }
    return folded;
}

report_values numbered_scopes::fold(arena& memory, report_values report) const {
    if (families_.empty()) return report;
    keyed_rows<folded_row> sums(memory);
    for (scope_row scope : report.scopes) {
        const list<text> path = fold(memory, scope.path);
        scope.numbered |= !path.empty() && path.back() != scope.path.back();
        scope.path = path;
        add_to(memory, sums.at(key_of(path), {scope, {}, {}, 0}), scope);
    }
    growing_list<scope_row> scopes;
    for (const folded_row& sum : sums.rows) memory.append(scopes) = finish(memory, sum);
    report.scopes = in_tree_order(memory, scopes);

    growing_list<kernel_row> kernels;
    for (kernel_row kernel : report.kernels) {
        keyed_rows<kernel_scope_row> places(memory);
        for (kernel_scope_row place : kernel.scopes) {
            place.path = fold(memory, place.path);
            const std::string key = place.other ? "other" : key_of(place.path);
            if (kernel_scope_row* const sum = places.find_or_add(key, place)) add_row(*sum, place);
        }
        kernel.scopes = sorted_by_falling(memory, places.rows, [](const kernel_scope_row& place) {
            return place.other ? -1 : place.total_ns.or_zero();
        });
        memory.append(kernels) = kernel;
    }
    report.kernels = kernels;
    return report;
}

}  // namespace gpuscope::command
