#include <doctest/doctest.h>

#include <algorithm>
#include <gpuscope/detail/core/launches/ledger.hpp>
#include <gpuscope/detail/core/scopes/durations.hpp>
#include <gpuscope/detail/core/totals/histogram.hpp>
#include <gpuscope/detail/core/totals/timeline.hpp>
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

TEST_CASE("a scope's durations are whole after each call, the latest included") {
    arena memory;
    call_durations durations;
    std::minstd_rand random;
    i64 longest = 0;
    for (i64 calls = 1; calls <= 500; ++calls) {
        const auto ticks = static_cast<i64>(random() % static_cast<u64>(calls * calls));
        longest = std::max(longest, ticks);
        if (!durations.add_quickly(ticks) && !durations.add(ticks))
            durations.add_with_memory(memory, ticks);
        histogram sum;
        REQUIRE(durations.add_to(memory, sum, 1) == longest);
        i64 counted = 0;
        for (const gpuscope::histogram_bucket& bucket : sum.buckets(memory))
            counted += bucket.count;
        REQUIRE(counted == calls);
    }
}

TEST_CASE("busy time is exact for records shuffled within the window") {
    constexpr size_t count = 5 * timeline::window;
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
    for (size_t at = 0; at < count; at += timeline::window)
        std::shuffle(&work[at], &work[at] + timeline::window, random);

    arena memory;
    timeline time;
    scope_path scope;
    const history_store no_histories;
    const timeline::idle_attribution to{no_histories, 1, {}};
    for (const auto& [start, end] : work) {
        if (time.is_full()) time.sum_oldest(to);
        time.add(memory, start, end, true, {&scope}, start);
    }
    time.sort();
    const timeline_sums sums = time.sums(to);
    CHECK(sums.all.ns == expected);
    CHECK(time.span_ns(sums) == reached - 1);
    CHECK(scope.work.idle_ns == reached - 1 - expected);
    CHECK(!time.estimated());

    if (time.is_full()) time.sum_oldest(to);
    time.add(memory, 5, 6, true, {&scope}, 0);
    CHECK(time.estimated());
}

TEST_CASE("a gap is cut by the innermost scope, and too many cuts go to the one around them") {
    scope_path root, outer, a, b;
    const auto charge = [&](std::vector<scope_span> spans, i64 gap) {
        for (scope_path* path : {&root, &outer, &a, &b}) path->work = {};
        arena memory;
        scope_history history;
        history_store store;
        build_history({spans.data(), spans.size()}, 100, 1000, history);
        CHECK(store.charge(store.add(memory, history), root, gap, 1, {}));
        return std::vector<i64>{root.work.idle_ns, outer.work.idle_ns, a.work.idle_ns,
                                b.work.idle_ns};
    };
    const std::vector<scope_span> nested{
        {&root, 0, 1000}, {&outer, 200, 900}, {&a, 300, 500}, {&b, 600, 650}};
    CHECK((charge(nested, 900) == std::vector<i64>{200, 450, 200, 50}));
    CHECK((charge(nested, 550) == std::vector<i64>{100, 350, 50, 50}));

    std::vector<scope_span> alternating{{&root, 0, 1000}, {&outer, 50, 1000}};
    for (u64 at = 100; at < 1000; at += 20) alternating.push_back({at % 40 ? &a : &b, at, at + 20});
    CHECK((charge(alternating, 900) == std::vector<i64>{0, 600, 160, 140}));
}

TEST_CASE("a launch that its back end holds is left out after a reset") {
    scope_path scope;
    launch_ledger ledger;
    held_launch before, paused, after;
    ledger.add(before, &scope);
    ledger.reset(0);
    ledger.add(paused, nullptr);
    ledger.add(after, &scope);
    for (held_launch* const left_out : {&before, &paused}) {
        ledger.claim(*left_out, true);
        CHECK(!left_out->origin.path);
        CHECK(ledger.outstanding(0) == 1);
    }
    ledger.claim(after, true);
    CHECK(after.origin.path == &scope);
    CHECK(ledger.outstanding(0) == 0);
}

TEST_CASE("the ledger remembers by launches, not by ids") {
    scope_path early, late;
    launch_ledger ledger;
    ledger.add(7, &early);  // its record is slow to come
    ledger.add(8, &early);
    CHECK(ledger.claim(8, true)->path == &early);
    for (u64 i = 1; i < launch_ledger::window; ++i) {
        ledger.add(1000 * i + 7, &late);
        ledger.claim(1000 * i + 7, true);
    }
    CHECK(ledger.claim(8, true)->path == &early);
    CHECK(ledger.outstanding(0) == 1);
    ledger.add(9, &late);
    ledger.expect_no_record(9);
    CHECK(!ledger.claim(8, true));
    CHECK(ledger.claim(7, true)->path == &early);
    CHECK(ledger.outstanding(0) == 0);

    ledger.add(1007, &early);  // ids have wrapped
    CHECK(ledger.claim(1007, true)->path == &early);
}

// These have one thread, and would take the thread sanitizer a minute.
#if !defined(__SANITIZE_THREAD__)
TEST_CASE("a queue of any depth is not taken for lost, and a million launches keep their scope") {
    constexpr u64 remembered =
        launch_ledger::window + launch_ledger::max_overdue + launch_ledger::max_ancient;
    scope_path even, odd;
    launch_ledger ledger;
    for (u64 id = 1; id <= remembered + 10; ++id) ledger.add(id, id % 2 ? &odd : &even);
    u64 placed = 0;
    for (u64 id = 1; id <= remembered + 10; ++id) {
        const launch_origin* const origin = ledger.claim(id, true);
        placed += origin && origin->path == (id % 2 ? &odd : &even);
    }
    CHECK(placed == remembered);
    CHECK(ledger.unplaced() == 10);
    CHECK(ledger.outstanding(0) == 0);
}

TEST_CASE("a deep queue from before a reset is left out") {
    scope_path scope;
    launch_ledger ledger;
    for (u64 id = 1; id <= 600'000; ++id) {
        ledger.add(id, &scope);
        if (id == 300'000) ledger.reset(0);
    }
    u64 right = 0;
    for (u64 id = 1; id <= 600'000; ++id) {
        const launch_origin* const origin = ledger.claim(id, true);
        right += origin && origin->path == (id > 300'000 ? &scope : nullptr);
    }
    CHECK(right == 600'000);
    CHECK(ledger.outstanding(0) == 0);
}
#endif
