// Sums that several views show: scopes with their children, and transfers over all devices.
#pragma once

#include "../base/strings.hpp"
#include "field_access.hpp"

GPUSCOPE_BEGIN_DETAIL

/// A scope whose figures include those of its children.
struct scope_total : scope_row {
    /// Its parent's place among the scopes; npos at the top.
    size_t parent = npos;

    /// Absent if GPU work was not being measured, or if none of its kernels was timed.
    maybe<i64> kernel_time() const {
        const bool is_known = kernel_count && (timed_count.or_zero() || !*kernel_count);
        return is_known ? kernel_ns.or_zero() : maybe<i64>();
    }

    i64 transfer_ns() const { return copy_ns.or_zero() + memset_ns.or_zero(); }
};

/// One for each of `scopes`, in which parents come before their children.
GPUSCOPE_COLD inline list<scope_total> roll_up(arena& memory, list<scope_row> scopes) {
    const list<scope_total> totals = memory.make_list<scope_total>(scopes.size());
    for (size_t i = 0; i < scopes.size(); ++i) {
        scope_total& total = totals.items[i];
        static_cast<scope_row&>(total) = scopes[i];
        // Early reports of format version 1 do not say how many of a scope's kernels were timed.
        if (!total.timed_count && total.kernel_ns) total.timed_count = total.kernel_count;
        size_t parent = total.path.size() > 1 ? i - 1 : npos;
        while (parent != npos && scopes[parent].path.size() >= total.path.size())
            parent = totals[parent].parent;
        total.parent = parent;
    }
    for (size_t i = totals.size(); i-- > 0;) {
        if (totals[i].parent != npos)
            add_row<scope_row>(totals.items[totals[i].parent], totals[i], rule::not_rolled_up);
    }
    return totals;
}

struct transfer_total : transfer_row {
    /// For a rate. Absent unless all were timed, since the bytes of the others would inflate it.
    /// So would a map within the host's memory, which moves none.
    maybe<i64> time_of_all() const {
        return timed_count == count && direction != "host to host" ? total_ns : maybe<i64>();
    }
};

/// One for each direction that has any, and one for memsets. `direction` is in words.
GPUSCOPE_COLD inline list<transfer_total> sum_transfers(arena& memory,
                                                        const report_values& report) {
    growing_list<transfer_total> totals;
    text directions =
        "host_to_device device_to_host device_to_device peer_to_peer host_to_host unknown memset";
    for (text direction; !(direction = next_field(directions, " ")).empty();) {
        transfer_total sum;
        for (const transfer_row& row : direction == "memset" ? report.memsets : report.copies) {
            if (row.direction.empty() || row.direction == direction)
                add_row<transfer_row>(sum, row);
        }
        growing_list<text> words;
        for (text word; !(word = next_field(direction, "_")).empty();) memory.append(words, word);
        sum.direction = memory.join(words, " ");
        if (sum.count) memory.append(totals) = sum;
    }
    return totals;
}

/// Whether the first of `kernels` has a quarter of their time, and half as much again as the next.
GPUSCOPE_COLD inline bool first_dominates(list<kernel_row> kernels, i64 all_ns) {
    const i64 ns = kernels[0].total_ns.or_zero();
    return !kernels[0].other && ns >= all_ns / 4 &&
           (kernels.size() == 1 || kernels[1].name == kernels[0].name ||
            ns - ns / 3 >= kernels[1].total_ns.or_zero());
}

/// The kernels that the summary lists. Their short names need only tell them from each other.
inline list<kernel_row> leading_kernels(list<kernel_row> kernels) {
    constexpr size_t usual_count = 8;
    return {kernels.items, kernels.size() <= usual_count + 1 ? kernels.size() : usual_count};
}

/// Whether the scopes that are not listed for it outweigh its leading one.
GPUSCOPE_COLD inline bool is_in_many_scopes(const kernel_row& kernel) {
    if (kernel.scopes.empty() || !kernel.scopes.back().other) return false;
    const i64 most_ns = kernel.scopes.front().total_ns.or_zero();
    return kernel.scopes.back().total_ns.or_zero() >= most_ns &&
           most_ns <= kernel.total_ns.or_zero() / 2;
}

GPUSCOPE_END_DETAIL
