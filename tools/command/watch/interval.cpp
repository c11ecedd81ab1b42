#include "interval.hpp"

#include <gpuscope/detail/core/totals/histogram.hpp>
#include <map>

#include "../io/reader/lists.hpp"
#include "../merge/merge.hpp"
#include "../merge/scope_sums.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

/// Estimates and calibrated clocks waver, so a total can fall a little.
template <class T>
T rise(T earlier, T later) {
    return later > earlier ? later - earlier : 0;
}

template <class T>
maybe<T> rise(maybe<T> earlier, maybe<T> later) {
    return later ? rise(earlier.or_zero(), *later) : later;
}

/// Takes the earlier row's counts and times from the later one's.
template <class Row>
void subtract(Row& later, const Row& earlier) {
    for (const abi::field& field : row_type_of<Row>) {
        if (!follows(field, rule::summed) || field.type != abi::field_type::integer) continue;
        const list<char> now = values_of(field, &later), before = values_of(field, &earlier);
        if (!now.empty() && !before.empty())
            new (now.items) i64(rise(as<i64>(before.items), as<i64>(now.items)));
    }
}

/// The clock is calibrated anew for each report, so an old call may have moved to another bucket.
/// It is then taken from the nearest one that has grown.
list<histogram_bucket> subtracted(arena& memory, list<histogram_bucket> later,
                                  list<histogram_bucket> earlier) {
    std::map<i64, i64> change, grown;
    for (const histogram_bucket& bucket : later) change[bucket.from_ns] += bucket.count;
    for (const histogram_bucket& bucket : earlier) change[bucket.from_ns] -= bucket.count;
    for (const auto& [from_ns, count] : change) {
        if (count > 0) grown[from_ns] = count;
    }
    for (auto& [from_ns, count] : change) {
        while (count < 0 && !grown.empty()) {
            auto nearest = grown.lower_bound(from_ns);
            if (nearest == grown.end() ||
                (nearest != grown.begin() &&
                 from_ns - std::prev(nearest)->first < nearest->first - from_ns))
                --nearest;
            const i64 moved = std::min(-count, nearest->second);
            count += moved;
            if (!(nearest->second -= moved)) grown.erase(nearest);
        }
    }
    growing_list<histogram_bucket> added;
    for (const auto& [from_ns, count] : grown) memory.append(added) = {from_ns, count};
    return added;
}

device_telemetry subtracted(device_telemetry later, const device_telemetry& earlier) {
    // A figure takes some seconds to appear, and is then of all the time before it too.
    const auto known_rise = [&](auto before, auto now) {
        return before || !earlier.covered_ns ? rise(before, now) : decltype(now)();
    };
    const throttled_time before = earlier.throttled_ns.or_zero(),
                         now = later.throttled_ns.or_zero();
    later.covered_ns = rise(earlier.covered_ns, later.covered_ns);
    later.energy_joules = known_rise(earlier.energy_joules, later.energy_joules);
    later.throttled_ns = throttled_time{known_rise(before.power, now.power),
                                        known_rise(before.thermal, now.thermal)};
    return later;
}

std::string key_of(const device_row& device) {
    return std::to_string(device.index).append(device.backend.view());
}

std::string key_of(const scope_row& scope) { return command::key_of(scope.path); }
std::string key_of(const kernel_row& kernel) { return std::string(kernel.name.view()); }
std::string key_of(const error_row& error) { return identity_of(error); }

/// A copy of `later`. `take` gets each of its rows that has one in `earlier`, and that row.
template <class Row, class Take>
list<Row> matched(arena& memory, list<Row> earlier, list<Row> later, Take take) {
    std::multimap<std::string, const Row*> known;
    for (const Row& row : earlier) known.emplace(key_of(row), &row);
    growing_list<Row> rows;
    for (const Row& row : later) {
        Row& copy = memory.append(rows) = row;
        const std::string key = key_of(row);
        const auto found = known.lower_bound(key);
        if (found == known.end() || found->first != key) continue;
        take(copy, *found->second);
        known.erase(found);
    }
    return rows;
}

template <class Row>
list<Row> those_that_grew(arena& memory, list<Row> earlier, list<Row> later) {
    growing_list<Row> grown;
    for (const Row& row : matched(memory, earlier, later, subtract<Row>)) {
        if (row.count) memory.append(grown) = row;
    }
    return grown;
}

list<transfer_row> all_copies(arena& memory, const report_values& earlier,
                              const report_values& later) {
    const list<transfer_row> sums = memory.make_list<transfer_row>(2);
    for (const transfer_row& row : later.copies) add_row(sums.items[0], row);
    for (const transfer_row& row : earlier.copies) add_row(sums.items[1], row);
    subtract(sums.items[0], sums[1]);
    return {sums.items, 1};
}

report_values growth_between(arena& memory, const report_values& earlier,
                             const report_values& later) {
    report_values growth = later;
    subtract(growth, earlier);
    subtract(growth.lost, earlier.lost);
    growth.devices = matched(memory, earlier.devices, later.devices,
                             [](device_row& now, const device_row& before) {
                                 subtract(now, before);
                                 if (now.telemetry && before.telemetry)
                                     now.telemetry = subtracted(*now.telemetry, *before.telemetry);
                             });
    numbered_scopes numbered;
    numbered.learn_from(later);
    const list<scope_row> earlier_scopes = numbered.fold(memory, earlier).scopes;
    growth.scopes = matched(memory, earlier_scopes, numbered.fold(memory, later).scopes,
                            [&](scope_row& now, const scope_row& before) {
                                subtract(now, before);
                                now.histogram = subtracted(memory, now.histogram, before.histogram);
                                // The longest call of the run may lie before the interval.
                                if (now.max_ns && !now.histogram.empty())
                                    now.max_ns =
                                        std::min(*now.max_ns, bucket_middle(now.histogram.back()));
                            });
    for (scope_row* scope = growth.scopes.items; scope != growth.scopes.end(); ++scope)
        set_percentiles(*scope);
    growth.kernels =
        sorted_by_time(memory, those_that_grew(memory, pool_kernels(memory, earlier.kernels),
                                               pool_kernels(memory, later.kernels)));
    growth.errors = those_that_grew(memory, earlier.errors, later.errors);
    growth.copies = all_copies(memory, earlier, later);
    return growth;
}

i64 work_in(const report_values& report) {
    i64 count = 0;
    for (const kernel_row& kernel : report.kernels) count += kernel.count;
    for (const scope_row& scope : report.scopes) count += scope.calls.or_zero() - scope.open;
    return count;
}

bool was_reset_between(const report_values& earlier, const report_values& later) {
    if (later.reset_count) return later.reset_count.or_zero() != earlier.reset_count.or_zero();
    // Earlier releases do not count their resets.
    return work_in(later) < work_in(earlier) ||
           later.measured_ns.or_zero() < earlier.measured_ns.or_zero() / 100 * 99;
}

}  // namespace

interval interval_between(const report_values& earlier, const loaded_report& later, i64 idle_ns) {
    interval last;
    last.later_memory = later.memory;
    last.was_reset = was_reset_between(earlier, later.values);
    last.growth =
        growth_between(*last.memory, last.was_reset ? report_values() : earlier, later.values);
    const i64 whole_ns = rise(earlier.processes[0].wall_ns, later.values.processes[0].wall_ns);
    last.length_ns = whole_ns;
    last.measured_ns = std::min(last.growth.measured_ns.value_or(whole_ns), whole_ns);
    // Otherwise it is not known how much of the measured time lay in the idle part.
    if (idle_ns < whole_ns && last.is_wholly_measured())
        last.measured_ns = last.length_ns = whole_ns - idle_ns;
    return last;
}

}  // namespace gpuscope::command
