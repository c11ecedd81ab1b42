// Prints the best nanoseconds per launch, of empty kernels and of ones that take 100 us.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <gpuscope/scope.hpp>
#include <string_view>

__global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
}

double best_per_launch(int launches, long long cycles) {
    double best = 1e18;
    for (int round = 0; round < 10; ++round) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < launches; ++i) {
            GPUSCOPE_SCOPE("launch");
            spin<<<1, 1>>>(cycles);
        }
        cudaDeviceSynchronize();
        best = std::min(
            best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
                          .count() /
                      launches);
    }
    return best;
}

bool start_bare_collector();

int main(int argc, char** argv) {
    if (argc > 1 && std::string_view(argv[1]) == "bare" && !start_bare_collector()) return 1;
    int kilohertz = 0;
    if (cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0) != cudaSuccess) return 1;
    std::printf("empty %f\n", best_per_launch(20'000, 0));
    std::printf("long %f\n", best_per_launch(500, kilohertz / 10));
}
