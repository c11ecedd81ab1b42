// Scenarios of work in and around pauses and windows. The first argument names one.
#include <chrono>
#include <string>
#include <thread>

#include "setup.hpp"

namespace {

void nap(void* = nullptr) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); }

/// Keeps the device busy for 100 ms.
void launch_nap(cl_command_queue queue) {
    int unused = 0;
    check(clEnqueueNativeKernel(queue, nap, &unused, sizeof unused, 0, nullptr, nullptr, 0, nullptr,
                                nullptr));
    check(clFlush(queue));
}

void launch_and_wait(cl_command_queue queue, cl_kernel kernel) {
    check(launch(queue, kernel));
    check(clFinish(queue));
}

void read(const setup& cl, cl_command_queue queue) {
    float first = 0;
    check(
        clEnqueueReadBuffer(queue, cl.data, CL_TRUE, 0, sizeof first, &first, 0, nullptr, nullptr));
}

/// Step n has n launches, a fill and a read.
void steps(const setup& cl) {
    cl_command_queue queue = cl.queue();
    for (int step = 1; step <= 10; ++step) {
        GPUSCOPE_SCOPE("step");
        for (int i = 0; i < step; ++i) check(launch(queue, cl.scale));
        check(
            clEnqueueFillBuffer(queue, cl.data, &step, sizeof step, 0, bytes, 0, nullptr, nullptr));
        read(cl, queue);
    }
}

void held_past_the_window(const setup& cl) {
    cl_command_queue queue = cl.queue();
    cl_event gate = clCreateUserEvent(cl.context, nullptr);
    check(clEnqueueNDRangeKernel(queue, cl.scale, 1, nullptr, &items, nullptr, 1, &gate, nullptr));
    gpuscope::pause();
    check(launch(queue, cl.grind));
    nap();
    check(clSetUserEventStatus(gate, CL_COMPLETE));
    check(clFinish(queue));
}

void allocations(const setup& cl) {
    gpuscope::pause();
    clCreateBuffer(cl.context, 0, 1'000'000, nullptr, nullptr);
    check(clReleaseMemObject(clCreateBuffer(cl.context, 0, 4'000'000, nullptr, nullptr)));
    gpuscope::resume();
    clCreateBuffer(cl.context, 0, 2'000'000, nullptr, nullptr);
    launch_and_wait(cl.queue(), cl.scale);
}

void failures(const setup& cl) {
    cl_command_queue queue = cl.queue();
    check(launch(queue, cl.grind));
    gpuscope::pause();
    check(launch(queue, cl.scale));
    std::printf("%d\n", launch(queue, cl.scale, 63));
    cl_event gate = clCreateUserEvent(cl.context, nullptr);
    check(clSetUserEventStatus(gate, -1));
    std::printf("%d\n", clWaitForEvents(1, &gate));
    check(clFinish(queue));
}

/// Work from a pause keeps the device busy for most of the gap between two measured kernels.
void overhang(const setup& cl, const std::string& how) {
    cl_command_queue queue = cl.queue();
    cl_command_queue other = how == "same_queue" || how == "awaited" ? queue : cl.queue();
    launch_and_wait(queue, cl.scale);  // compiles it
    gpuscope::reset();
    launch_and_wait(queue, cl.scale);
    gpuscope::pause();
    launch_nap(other);
    if (how == "released_queue") check(clReleaseCommandQueue(other));
    gpuscope::resume();
    if (how == "awaited") check(clFinish(queue));
    if (other != queue) {
        launch_and_wait(queue, cl.scale);
        std::this_thread::sleep_for(std::chrono::milliseconds(90));
    }
    launch_and_wait(queue, cl.scale);
    if (how == "other_queue") check(clFinish(other));
    gpuscope::pause();
    if (how == "released_queue") nap();
}

/// The program waits for its work in the pause, so the device is idle in both naps.
void drained(const setup& cl, const std::string& how) {
    cl_command_queue queue = cl.queue();
    launch_and_wait(queue, cl.scale);
    nap();
    gpuscope::pause();
    cl_event last = nullptr;
    check(launch(queue, cl.scale));
    check(launch(queue, cl.scale, 64, &last));
    if (how == "finish") check(clFinish(queue));
    if (how == "event") check(clWaitForEvents(1, &last));
    if (how == "read") read(cl, queue);
    gpuscope::resume();
    nap();
    launch_and_wait(queue, cl.scale);
}

}  // namespace

int main(int argc, char** argv) {
    const std::string scenario = argv[1], how = argc > 2 ? argv[2] : "";
    const setup cl;
    if (scenario == "steps") steps(cl);
    if (scenario == "held_past_the_window") held_past_the_window(cl);
    if (scenario == "allocations") allocations(cl);
    if (scenario == "failures") failures(cl);
    if (scenario == "overhang") overhang(cl, how);
    if (scenario == "drained") drained(cl, how);
}
