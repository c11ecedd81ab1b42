#include <doctest/doctest.h>

#include <algorithm>
#include <gpuscope/detail/core/time_account.hpp>
#include <random>
#include <vector>

using namespace gpuscope::detail;

TEST_CASE("the union of intervals in any order is exact") {
    for (unsigned seed = 1; seed <= 50; ++seed) {
        std::minstd_rand random(seed);
        std::vector<bool> covered(20'000);
        arena memory;
        interval_union sum;
        for (int i = 0; i < 300; ++i) {
            const auto start = static_cast<i64>(random() % 15'000);
            const i64 end = start + static_cast<i64>(random() % (i % 50 ? 40 : 4000));
            std::fill(covered.begin() + start, covered.begin() + end, true);
            sum.add(memory, start, end);
            if (i % 60 != 59) continue;
            REQUIRE(sum.length() == std::count(covered.begin(), covered.end(), true));
        }
    }
}

TEST_CASE("a long wait covers 100,000 short ones of other threads") {
    arena memory;
    interval_union sum;
    for (i64 i = 0; i < 200'000; ++i) sum.add(memory, 10 * i, 10 * i + 3);
    CHECK(sum.length() == 600'000);
    sum.add(memory, 1'000'000, 2'000'000);
    CHECK(std::abs(sum.length() - 1'300'000) <= 10);
    sum.add(memory, 0, 2'000'000);
    CHECK(sum.length() == 2'000'000);
}

TEST_CASE("only the measured part of a wait counts") {
    const os::tick_clock clock;
    time_account time(clock, false);
    const auto let_time_pass = [] { os::sleep_ns(2 * millisecond); };
    const u64 began = clock.now();
    let_time_pass();
    const u64 before_reset = clock.now();
    time.reset();
    let_time_pass();
    time.set_paused(true);
    const u64 in_pause = clock.now();
    let_time_pass();
    const u64 still_in_pause = clock.now();
    CHECK(time.add(time_account::activity::compiling, in_pause, still_in_pause) == 0);
    time.set_paused(false);
    let_time_pass();
    const u64 ended = clock.now();
    const i64 counted = time.add(time_account::activity::waiting, began, ended);
    CHECK(static_cast<double>(counted) * clock.ns_per_tick() > 3e6);
    CHECK(counted <= static_cast<i64>(ended - before_reset - (still_in_pause - in_pause)));
    CHECK(time.read().waiting == counted);
    CHECK(time.read().measured >= counted);
}

TEST_CASE("the time that launches leave out may wrap") {
    constexpr i64 year = i64{365} * 86'400 * second;
    for (const i64 base : {i64{0}, year, i64{1677} * second}) {
        const left_out_time earlier(base, base), later(base + 7000, base + 2 * second);
        CHECK(later.paused_since(earlier) == 7000);
        CHECK(later.held_up_since(earlier) == 2 * second);
        CHECK(earlier.paused_since(later) == -7000);
    }
}
