// Scopes on the host alone, with a scope handed to worker threads.
//
//     g++ -std=c++17 -O2 -I include examples/host_only.cpp -o host_only && GPUSCOPE=1 ./host_only
#include <algorithm>
#include <cstdio>
#include <gpuscope.hpp>
#include <random>
#include <thread>
#include <vector>

int main() {
    std::vector<unsigned> values(2'000'000);
    {
        GPUSCOPE_SCOPE("generate");
        std::generate(values.begin(), values.end(), std::minstd_rand{});
    }

    GPUSCOPE_SCOPE("sort");
    const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
    const gpuscope::scope_handle sort = gpuscope::current();
    const auto sort_half = [sort](auto first, auto last) {
        const gpuscope::scope half{"half", sort};
        std::sort(first, last);
    };
    std::thread worker(sort_half, values.begin(), middle);
    sort_half(middle, values.end());
    worker.join();
    {
        GPUSCOPE_SCOPE("merge");
        std::inplace_merge(values.begin(), middle, values.end());
    }
    std::printf("median %u\n", *middle);
}
