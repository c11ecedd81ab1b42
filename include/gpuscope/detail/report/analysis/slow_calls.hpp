// Finds the scope in which a few slow calls hold much of the time. docs/analysis.md has the rule.
#pragma once

#include "../rollups.hpp"

GPUSCOPE_BEGIN_DETAIL

struct slow_calls {
    const scope_row* scope = nullptr;
    i64 count = 0;
    i64 finished = 0;
    /// What they took beyond the median.
    i64 excess_ns = 0;
};

/// Those that took three times what nine calls in ten stay within, and a tenth of the longest. No
/// scope unless they hold a tenth of its time.
GPUSCOPE_COLD inline slow_calls slow_calls_of(const scope_total& scope) {
    const i64 host_ns = scope.host_ns.or_zero();
    if (!scope.p50_ns || !scope.max_ns) return {};
    // A stored report's counts can be anything, so they are not added or multiplied as integers.
    double finished = 0, seen = 0, count = 0, excess_ns = 0;
    for (const histogram_bucket& bucket : scope.histogram)
        finished += static_cast<double>(bucket.count);
    if (finished > 1e18) return {};
    i64 usual_ns = 0;
    for (const histogram_bucket& bucket : scope.histogram) {
        const auto calls = static_cast<double>(bucket.count);
        if (10 * seen < 9 * finished) {
            usual_ns = bucket.from_ns;
        } else if (bucket.from_ns / 3 >= usual_ns && bucket.from_ns >= *scope.max_ns / 10) {
            count += calls;
            excess_ns +=
                calls * static_cast<double>(larger<i64>(0, bucket.from_ns - *scope.p50_ns));
        }
        seen += calls;
    }
    const auto ns = static_cast<i64>(smaller(excess_ns, static_cast<double>(host_ns)));
    // A first call that compiles is a finding of another kind.
    if (ns < 10 * millisecond || ns < host_ns / 10 || scope.compile_ns.or_zero() > ns / 2)
        return {};
    return {&scope, static_cast<i64>(count), static_cast<i64>(finished), ns};
}

GPUSCOPE_COLD inline slow_calls find_slowest_calls(arena& memory, list<scope_row> scopes) {
    slow_calls worst;
    i64 longest_repeated_ns = 0;
    size_t depth = 0;
    for (const scope_total& scope : roll_up(memory, scopes)) {
        if (scope.calls.or_zero() > 1)
            longest_repeated_ns = larger(longest_repeated_ns, scope.host_ns.or_zero());
        if (scope.path.size() <= depth) depth = 0;
        // A scope inside the worst one says better where most of the same time went.
        const slow_calls own = slow_calls_of(scope);
        if (own.excess_ns <= worst.excess_ns - (depth ? worst.excess_ns / 4 : 0)) continue;
        worst = own;
        depth = scope.path.size();
    }
    // A brief stall in a minor scope is most likely the scheduler's doing.
    const bool is_long = worst.scope && worst.scope->max_ns.or_zero() >= 100 * millisecond;
    return is_long || worst.excess_ns >= longest_repeated_ns / 20 ? worst : slow_calls();
}

GPUSCOPE_END_DETAIL
