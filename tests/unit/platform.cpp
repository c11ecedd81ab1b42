#include <doctest/doctest.h>

#include <algorithm>
#include <gpuscope/detail/platform/threads.hpp>
#include <thread>
#include <vector>

using namespace gpuscope::detail;

TEST_CASE("the lock of launches excludes, and lets every waiter through") {
    constexpr int thread_count = 8, turns = 20'000;
    os::brief_mutex mutex;
    int count = 0;
    std::vector<std::thread> threads(thread_count);
    for (std::thread& each : threads) {
        each = std::thread([&] {
            for (int turn = 0; turn < turns; ++turn) {
                const os::lock held(mutex);
                const int seen = count;
                if (turn % 1000 == 0) os::sleep_ns(50'000);
                count = seen + 1;
            }
        });
    }
    for (std::thread& each : threads) each.join();
    CHECK(count == thread_count * turns);
    CHECK(os::is_free(mutex));
}

TEST_CASE("the quick clock follows the system's, also after a rest") {
    const os::tick_clock ticks;
    os::quick_raw_clock quick(ticks);
    i64 worst_error = 0;
    for (const i64 rest : {i64{0}, 2 * millisecond, 200 * millisecond}) {
        os::sleep_ns(rest);
        for (int i = 0; i < 200'000; ++i) {
            const i64 before = os::raw_steady_ns();
            const i64 read = quick.now();
            worst_error = std::max({worst_error, before - read, read - os::raw_steady_ns()});
        }
    }
    CHECK(worst_error <= 3000);
}
