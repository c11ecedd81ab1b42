// Jacobi iteration for heat flow on a plate, in SYCL. Run it with GPUSCOPE=1, after:
//     icpx -fsycl -I gpuscope/include solver_sycl.cpp -o solver_sycl
#include <cstdio>
#include <gpuscope.hpp>
#include <sycl/sycl.hpp>
#include <utility>
#include <vector>

// A kernel appears in the summary under the name that it is given here.
class smooth;
class measure_change;

namespace {

constexpr size_t width = 1024;
constexpr size_t rows = 512;  // between a fixed row above and one below
constexpr size_t cells = width * (rows + 2);

void sweep(sycl::queue& queue, const float* u, float* next) {
    GPUSCOPE_SCOPE("smooth");
    queue.parallel_for<smooth>(sycl::nd_range<1>(width * rows, 64), [=](sycl::nd_item<1> item) {
        const size_t at = item.get_global_id(0) + width;
        if (at % width == 0 || at % width == width - 1) return;
        next[at] = 0.25F * (u[at - 1] + u[at + 1] + u[at - width] + u[at + width]);
    });
}

float residual(sycl::queue& queue, const float* u, const float* previous, float* change) {
    GPUSCOPE_SCOPE("residual");
    queue.single_task<measure_change>([=] {
        constexpr size_t probe = 10 * width + width / 2;
        *change = u[probe] - previous[probe];
    });
    queue.wait();
    return *change;
}

}  // namespace

int main() {
    try {
        sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order());
        std::vector<float> plate(cells);
        for (size_t x = 0; x < width; ++x) plate[x] = 100;
        float* u = sycl::malloc_device<float>(cells, queue);
        float* next = sycl::malloc_device<float>(cells, queue);
        float* const change = sycl::malloc_host<float>(1, queue);
        {
            GPUSCOPE_SCOPE("upload");
            for (float* const each : {u, next}) queue.copy(plate.data(), each, cells);
            queue.wait();
        }
        float last_change = 0;
        for (int step = 0; step < 20; ++step) {
            GPUSCOPE_SCOPE("step");
            for (int i = 0; i < 10; ++i) {
                sweep(queue, u, next);
                std::swap(u, next);
            }
            last_change = residual(queue, u, next, change);
        }
        std::printf("last change: %.4f degrees\n", last_change);
        for (float* const each : {u, next, change}) sycl::free(each, queue);
    } catch (const sycl::exception& error) {
        std::printf("SYCL failed: %s\n", error.what());
        return 1;
    }
}
