// Uses the real Kokkos, and knows nothing of gpuscope.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>
#include <cstdio>

namespace {
int fences = 0;
}

/// Takes the place of the shared library's, which Kokkos calls for a tool that wants fences.
void Kokkos::fence() { ++fences; }

namespace heat {
struct cool {
    void operator()(int) const {}
};
}  // namespace heat

int main(int argc, char** argv) {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    const Kokkos::View<double*> field("field", 100);
    Kokkos::Profiling::ProfilingSection section("output");
    double sum = 0;
    for (int step = 0; step < 10; ++step) {
        Kokkos::Profiling::pushRegion("step");
        Kokkos::parallel_for("stencil", 100, [=](int i) { field(i) += i; });
        Kokkos::parallel_for(100, heat::cool{});
        Kokkos::Profiling::pushRegion("check");
        Kokkos::parallel_reduce(
            "norm", 100, [=](int i, double& part) { part += field(i); }, sum);
        Kokkos::parallel_scan("offsets", 100, [](int i, int& part, bool) { part += i; });
        Kokkos::Profiling::popRegion();
        Kokkos::Profiling::popRegion();
        section.start();
        section.stop();
    }
    std::printf("sum %g\nfences %d\n", sum, fences);
}
