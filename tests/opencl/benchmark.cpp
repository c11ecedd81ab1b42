// What an OpenCL launch costs. It prints names and nanoseconds.
//
//   opencl_benchmark share                     the layer, over a driver that does nothing
//   opencl_benchmark profiling|plain SECONDS   empty kernels on a real driver, with such a queue
#include "setup.hpp"
// After the version has been chosen.
#include <CL/cl_layer.h>

#include <array>
#include <cstring>
#include <string>

#include "../benchmarks/timing.hpp"

namespace {

constexpr size_t batch = 512;

/// Commands finish only when `complete` is called, so that their two costs can be told apart.
namespace idle_driver {

struct callback {
    void(CL_CALLBACK* function)(cl_event, cl_int, void*);
    void* user;
};

std::array<callback, batch> callbacks;
size_t queued = 0;
cl_ulong clock_ns = 1;
char object;

void complete() {
    for (size_t i = 0; i < queued; ++i)
        callbacks[i].function(reinterpret_cast<cl_event>(&object), CL_COMPLETE, callbacks[i].user);
    queued = 0;
}

cl_icd_dispatch make_table() {
    cl_icd_dispatch table{};
    const auto succeed = [](auto...) { return CL_SUCCESS; };
    table.clGetCommandQueueInfo = succeed;
    table.clGetDeviceInfo = succeed;
    table.clGetEventInfo = succeed;
    table.clReleaseEvent = succeed;
    // A kernel's handle is its name.
    table.clGetKernelInfo = [](cl_kernel kernel, cl_kernel_info, size_t, void* out, size_t* size) {
        *size = std::strlen(reinterpret_cast<const char*>(kernel)) + 1;
        std::memcpy(out, kernel, *size);
        return CL_SUCCESS;
    };
    table.clEnqueueNDRangeKernel = [](cl_command_queue, cl_kernel, cl_uint, const size_t*,
                                      const size_t*, const size_t*, cl_uint, const cl_event*,
                                      cl_event* event) {
        if (event) *event = reinterpret_cast<cl_event>(&object);
        return CL_SUCCESS;
    };
    table.clSetEventCallback = [](cl_event, cl_int, auto function, void* user) {
        callbacks[queued++] = {function, user};
        return CL_SUCCESS;
    };
    table.clGetEventProfilingInfo = [](cl_event, cl_profiling_info, size_t, void* out, size_t*) {
        *static_cast<cl_ulong*>(out) = clock_ns += 1000;
        return CL_SUCCESS;
    };
    return table;
}

}  // namespace idle_driver

/// Launches eight kernels in turn, as the loader would pass them on.
void measure_share() {
    static const cl_icd_dispatch driver = idle_driver::make_table();
    const cl_icd_dispatch* layer = nullptr;
    cl_uint size = 0;
    check(clInitLayer(sizeof driver / sizeof(void*), &driver, &size, &layer));
    std::array<std::string, 8> names;
    for (size_t i = 0; i < names.size(); ++i) names[i] = "apply_the_stencil_" + std::to_string(i);
    const auto launch_batch = [&] {
        const size_t local = 64;
        for (size_t i = 0; i < batch; ++i) {
            layer->clEnqueueNDRangeKernel(
                reinterpret_cast<cl_command_queue>(&idle_driver::object),
                reinterpret_cast<cl_kernel>(names[i % names.size()].data()), 1, nullptr, &items,
                &local, 0, nullptr, nullptr);
        }
    };

    best_figures best;
    GPUSCOPE_SCOPE("launches");
    // Each round has the work that is done only every so many records, once the timeline is full.
    constexpr size_t launches = 32768, warm_ups = 4, rounds = 64;
    for (size_t round = 0; round < rounds; ++round) {
        double launching = 0, completing = 0;
        for (size_t done = 0; done < launches; done += batch) {
            launching += ns_of(launch_batch);
            completing += ns_of(idle_driver::complete);
        }
        if (round < warm_ups) continue;
        best.keep("launch", launching / launches);
        best.keep("completion", completing / launches);
        best.keep("unit", unit_ns());
    }
    gpuscope::pause();
    for (size_t round = 0; round < 1000; ++round) best.keep("paused", ns_of(launch_batch) / batch);
    std::printf("launches %zu\n", launches * rounds);
}

/// The mean over whole seconds, so that the windows in them count.
void measure_loop(cl_command_queue_properties flags, int seconds) {
    const setup cl;
    const char* empty = "kernel void empty() {}";
    cl_program program = clCreateProgramWithSource(cl.context, 1, &empty, nullptr, nullptr);
    check(clBuildProgram(program, 1, &cl.device, "", nullptr, nullptr));
    cl_kernel kernel = clCreateKernel(program, "empty", nullptr);
    cl_command_queue queue = cl.queue(flags);
    const auto launch_batch = [&] {
        const size_t one = 1;
        for (size_t i = 0; i < batch; ++i)
            check(
                clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr));
        check(clFinish(queue));
    };
    launch_batch();
    best_figures best;
    for (int second = 0; second < seconds; ++second) {
        double ns = 0, launches = 0;
        for (; ns < 1e9; launches += batch) ns += ns_of(launch_batch);
        best.keep("launch", ns / launches);
    }
}

}  // namespace

int main(int argc, char** argv) {
    if (argc == 2) measure_share();
    if (argc == 3) {
        measure_loop(std::strcmp(argv[1], "profiling") == 0 ? CL_QUEUE_PROFILING_ENABLE : 0,
                     std::atoi(argv[2]));
    }
}
