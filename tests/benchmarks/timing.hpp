// Each benchmark prints a name and its best figure on a line. run.py makes the ratios.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <gpuscope/detail/platform/clock.hpp>
#include <map>
#include <string>

inline void barrier() { __asm__ volatile("" ::: "memory"); }

template <class Body>
__attribute__((noinline, aligned(64))) double ns_of(Body body) {
    const auto start = std::chrono::steady_clock::now();
    body();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
        .count();
}

/// Four to a turn, so that the loop itself counts for little.
template <class Body>
double ns_each(Body body) {
    constexpr int turns = 10'000;
    return ns_of([&] {
               for (int i = 0; i < turns; ++i) {
                   body();
                   body();
                   body();
                   body();
               }
           }) /
           (4 * turns);
}

/// Two reads of the cycle counter.
inline double unit_ns() {
    return ns_each([] {
        const auto first = gpuscope::detail::os::read_cycle_counter();
        barrier();
        const auto second = gpuscope::detail::os::read_cycle_counter();
        __asm__ volatile("" : : "r"(second - first));
    });
}

class best_figures {
public:
    void keep(const char* name, double value) {
        double& best = figures_.try_emplace(name, value).first->second;
        best = std::min(best, value);
    }

    ~best_figures() {
        for (const auto& [name, value] : figures_) std::printf("%s %f\n", name.c_str(), value);
    }

private:
    std::map<std::string, double> figures_;
};
