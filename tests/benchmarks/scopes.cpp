// Nanoseconds for a scope.
#include <atomic>
#include <gpuscope/scope.hpp>
#include <thread>
#include <utility>
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include "timing.hpp"

namespace {

double literal() {
    return ns_each([] {
        GPUSCOPE_SCOPE("literal");
        barrier();
    });
}

double at_depth(int depth) {
    GPUSCOPE_SCOPE("level");
    return depth > 2 ? at_depth(depth - 1) : literal();
}

/// Goes round all of them, each from a site of its own, as GPUSCOPE_SCOPE makes them.
double among_siblings() {
    constexpr size_t count = 1000;
    static std::string names[count];
    static gpuscope::abi::scope_site sites[count];
    for (size_t i = 0; i < count && names[i].empty(); ++i) {
        names[i] = "sibling " + std::to_string(i);
        sites[i] = {names[i].data(), names[i].size(), __FILE__, __LINE__, nullptr};
    }
    GPUSCOPE_SCOPE("family");
    return ns_of([] {
               for (int round = 0; round < 40; ++round) {
                   for (gpuscope::abi::scope_site& site : sites) {
                       const gpuscope::scope each{&site};
                       barrier();
                   }
               }
           }) /
           (40 * count);
}

/// Each name is new.
double numbered() {
    static char name[] = "request 00000000";
    return ns_each([] {
        for (char* digit = name + sizeof name - 2; ++*digit > '9'; --digit) *digit = '0';
        const gpuscope::scope each{static_cast<const char*>(name)};
        barrier();
    });
}

/// The unit too, since two threads may share a core.
void beside_another_thread(best_figures& best) {
    std::atomic<int> turns{0};
    std::thread other([&] {
        while (turns.fetch_add(1) >= 0) literal();
    });
    while (turns == 0) std::this_thread::yield();
    for (int round = 0; round < 100; ++round) {
        best.keep("unit_beside", unit_ns());
        best.keep("beside", literal());
    }
    turns = -1'000'000;
    other.join();
}

}  // namespace

int main() {
    const std::string name = "a_name_of_20_letters";
    best_figures best;
    for (int round = 0; round < 100; ++round) {
        best.keep("unit", unit_ns());
        best.keep("literal", literal());
        best.keep("deep", at_depth(20));
        best.keep("siblings", among_siblings());
        best.keep("named", ns_each([&] {
                      const gpuscope::scope each{name};
                      barrier();
                  }));
        best.keep("async", ns_each([] {
                      const gpuscope::async_scope each{"literal"};
                      barrier();
                  }));
        best.keep("numbered", numbered());
        gpuscope::pause();
        best.keep("outside", literal());
        gpuscope::resume();
#if defined(NVTX_VERSION)
        best.keep("nvtx", ns_each([] {
                      nvtxRangePushA("literal");
                      barrier();
                      nvtxRangePop();
                  }));
#endif
    }
    beside_another_thread(best);
}
