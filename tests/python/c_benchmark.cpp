// Nanoseconds for a scope through libgpuscope's C functions.
#include <gpuscope/gpuscope.h>

#include "../benchmarks/timing.hpp"

int main() {
    best_figures best;
    for (int round = 0; round < 100; ++round) {
        best.keep("unit", unit_ns());
        best.keep("scope", ns_each([] {
                      gpuscope_push("forward");
                      gpuscope_pop();
                  }));
    }
}
