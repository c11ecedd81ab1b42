// Prints nanoseconds per launch on a GPU. The argument says what to measure:
//
//   plain, bare    empty kernels and ones of 100 us, the second under a bare CUPTI collector
//   paused         empty kernels once tracing has been switched off
//   period         empty kernels over 100 s, of which the first 3 are run; see benchmark.py
//   samples        the median launch that counters sample, the first left aside
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <gpuscope/scope.hpp>
#include <string_view>
#include <thread>
#include <vector>

__global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
}

double per_launch(int launches, long long cycles, unsigned blocks = 1) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; ++i) {
        GPUSCOPE_SCOPE("launch");
        spin<<<blocks, 1>>>(cycles);
    }
    cudaDeviceSynchronize();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    return time.count() / launches;
}

double best_per_launch(int launches, long long cycles) {
    double best = 1e18;
    for (int round = 0; round < 10; ++round) best = std::min(best, per_launch(launches, cycles));
    return best;
}

/// Each shape is sampled anew. Of its launches, the slowest is the sample.
double per_sample() {
    std::vector<double> times;
    for (unsigned blocks = 1; blocks <= 4; ++blocks) {
        double slowest = 0;
        for (int i = 0; i < 4; ++i) slowest = std::max(slowest, per_launch(1, 0, blocks));
        if (blocks > 1) times.push_back(slowest);
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

/// The mean of a period of 100 s whose window opens 3 s after `start`. The time around the window
/// is measured, and the rest is taken to go on as that ends.
double per_launch_in_period(std::chrono::steady_clock::time_point start) {
    using namespace std::chrono_literals;
    while (std::chrono::steady_clock::now() < start + 2500ms) per_launch(1000, 0);
    double launches = 0, ns = 0;
    for (; ns < 3e9; launches += 20'000) ns += 20'000 * per_launch(20'000, 0);
    return 100e9 / (launches + (100e9 - ns) / best_per_launch(20'000, 0));
}

bool start_bare_collector();

int main(int argc, char** argv) {
    const auto start = std::chrono::steady_clock::now();
    const std::string_view what = argc > 1 ? argv[1] : "";
    if (what == "bare" && !start_bare_collector()) return 1;
    int kilohertz = 0;
    if (cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0) != cudaSuccess) return 1;
    if (what == "samples") return std::printf("sample %f\n", per_sample()) < 0;
    if (what == "period") return std::printf("empty %f\n", per_launch_in_period(start)) < 0;
    if (what == "paused") {
        per_launch(20'000, 0);
        gpuscope::pause();
        std::this_thread::sleep_for(std::chrono::seconds(1));
    }
    std::printf("empty %f\n", best_per_launch(20'000, 0));
    if (what != "paused") std::printf("long %f\n", best_per_launch(200, kilohertz / 10));
}
