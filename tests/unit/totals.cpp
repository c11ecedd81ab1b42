#include <doctest/doctest.h>

#include <algorithm>
#include <gpuscope/detail/core/busy_time.hpp>
#include <gpuscope/detail/core/histogram.hpp>
#include <gpuscope/detail/core/launch_ledger.hpp>
#include <random>
#include <vector>

using namespace gpuscope::detail;

TEST_CASE("percentiles are within 2% at every scale") {
    for (i64 middle = 1; middle < i64{1} << 52; middle += middle / 7 + 1) {
        arena memory;
        histogram durations;
        for (const i64 ns : {i64{0}, middle, 2 * middle}) durations.add(memory, ns);
        gpuscope::kernel_row row;
        row.timed_count = 3;
        row.min_ns = 0;
        row.max_ns = 2 * middle;
        row.histogram = durations.buckets(memory);
        CHECK(std::abs(percentile(row, 50) - middle) <= middle / 50);
        CHECK(percentile(row, 99) == 2 * middle);
    }
}

TEST_CASE("busy time is exact for records shuffled within the window") {
    constexpr size_t count = 5 * busy_time::window;
    std::minstd_rand random;
    std::vector<std::pair<i64, i64>> work;
    i64 expected = 0;
    i64 reached = 0;
    for (i64 start = 1; work.size() < count; start += static_cast<i64>(random() % 40)) {
        const i64 end = start + static_cast<i64>(random() % (work.size() % 50000 ? 30 : 900000));
        expected += std::max<i64>(0, end - std::max(start, reached));
        reached = std::max(reached, end);
        work.emplace_back(start, end);
    }
    for (size_t at = 0; at < count; at += busy_time::window)
        std::shuffle(&work[at], &work[at] + busy_time::window, random);

    arena memory;
    busy_time busy;
    for (const auto& [start, end] : work) busy.add(memory, start, end);
    CHECK(busy.busy_ns() == expected);
    CHECK(busy.span_ns() == reached - 1);
    CHECK(!busy.estimated());

    busy.add(memory, 5, 6);
    CHECK(busy.estimated());
}

TEST_CASE("the ledger remembers by launches, not by ids") {
    scope_path early, late, unknown;
    launch_ledger ledger;
    ledger.add(7, &early);  // its record is slow to come
    ledger.add(8, &early);
    CHECK(ledger.claim(8, &unknown) == &early);
    for (u64 i = 1; i < launch_ledger::window; ++i) {
        ledger.add(1000 * i + 7, &late);
        ledger.claim(1000 * i + 7, &unknown);
    }
    CHECK(ledger.claim(8, &unknown) == &early);
    CHECK(ledger.awaited() == 1);
    ledger.add(9, &late);
    ledger.waive(9);
    CHECK(ledger.claim(8, &unknown) == &unknown);
    CHECK(ledger.claim(7, &unknown) == &early);
    CHECK(ledger.awaited() == 0);

    ledger.add(1007, &early);  // ids have wrapped
    CHECK(ledger.claim(1007, &unknown) == &early);
}
