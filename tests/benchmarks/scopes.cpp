// Prints a name and the best nanoseconds per repetition for each case. run.py makes the ratios.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <gpuscope/detail/platform/clock.hpp>
#include <gpuscope/scope.hpp>
#include <string>
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

namespace {

constexpr int repetitions = 50'000;

void barrier() { __asm__ volatile("" ::: "memory"); }

template <class Body>
__attribute__((noinline, aligned(64))) double batch(Body body) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repetitions; ++i) body();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
               .count() /
           repetitions;
}

void two_reads() {
    const auto first = gpuscope::detail::os::read_cycle_counter();
    barrier();
    const auto second = gpuscope::detail::os::read_cycle_counter();
    __asm__ volatile("" : : "r"(second - first));
}

}  // namespace

int main() {
    const std::string name = "a_name_of_20_letters";
    double unit = 1e9, literal = 1e9, named = 1e9, nvtx = 1e9;
    for (int round = 0; round < 200; ++round) {
        unit = std::min(unit, batch([] { two_reads(); }));
        literal = std::min(literal, batch([] {
                               GPUSCOPE_SCOPE("literal");
                               barrier();
                           }));
        named = std::min(named, batch([&] {
                             const gpuscope::scope each{name};
                             barrier();
                         }));
#if defined(NVTX_VERSION)
        nvtx = std::min(nvtx, batch([] {
                            nvtxRangePushA("literal");
                            barrier();
                            nvtxRangePop();
                        }));
#endif
    }
    std::printf("unit %f\nliteral %f\nnamed %f\n", unit, literal, named);
    if (nvtx < 1e9) std::printf("nvtx %f\n", nvtx);
}
