// Scenarios on a real OpenCL driver. The first argument names one.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "setup.hpp"

namespace {

/// Prints each scope's name and the sum of its events' own times.
void own_profiling(const setup& cl) {
    cl_command_queue queue = cl.queue(CL_QUEUE_PROFILING_ENABLE);
    std::vector<float> host(items, 1);
    const auto measure = [&](const char* name, size_t count, auto enqueue) {
        const gpuscope::scope named{name};
        std::vector<cl_event> events(count);
        for (cl_event& event : events) check(enqueue(&event));
        check(clWaitForEvents(static_cast<cl_uint>(count), events.data()));
        cl_ulong total = 0;
        for (cl_event event : events) {
            cl_ulong start = 0, end = 0;
            check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start,
                                          nullptr));
            check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end,
                                          nullptr));
            check(clReleaseEvent(event));
            total += end - start;
        }
        std::printf("%s %lu\n", name, total);
    };
    const size_t origin[] = {0, 0, 0}, region[] = {16, 4, 1};
    measure("fill", 2, [&](cl_event* e) {
        return clEnqueueFillBuffer(queue, cl.data, host.data(), 4, 0, bytes, 0, nullptr, e);
    });
    measure("write", 3, [&](cl_event* e) {
        return clEnqueueWriteBuffer(queue, cl.data, CL_FALSE, 0, bytes, host.data(), 0, nullptr, e);
    });
    measure("grind", 20, [&](cl_event* e) { return launch(queue, cl.grind, 64, e); });
    measure("scale", 500, [&](cl_event* e) { return launch(queue, cl.scale, 0, e); });
    measure("copy", 4, [&](cl_event* e) {
        return clEnqueueCopyBuffer(queue, cl.data, cl.data, 0, bytes, bytes, 0, nullptr, e);
    });
    measure("read", 5, [&](cl_event* e) {
        return clEnqueueReadBufferRect(queue, cl.data, CL_TRUE, origin, origin, region, 0, 0, 0, 0,
                                       host.data(), 0, nullptr, e);
    });
}

/// Prints all that the program can learn of its queues.
void queue_properties(const setup& cl) {
    const cl_queue_properties no_flags[] = {CL_QUEUE_PROPERTIES, 0, 0};
    const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    const auto with = [&](const cl_queue_properties* list) {
        return clCreateCommandQueueWithProperties(cl.context, cl.device, list, nullptr);
    };
    for (cl_command_queue queue : {cl.queue(), cl.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
                                   with(nullptr), with(no_flags), with(profiling)}) {
        cl_command_queue_properties flags = 0;
        cl_queue_properties list[8] = {};
        size_t size = 0;
        cl_event event = nullptr;
        cl_ulong start = 0;
        check(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, nullptr));
        const cl_int list_code =
            clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
        check(launch(queue, cl.scale, 64, &event));
        check(clFinish(queue));
        std::printf("flags %lu, list %d %zu %lu, profiling %d\n", flags, list_code, size, list[1],
                    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start,
                                            nullptr));
    }
}

void threads(const setup& cl) {
    std::vector<std::thread> workers;
    for (const char* name : {"a", "b", "c"}) {
        workers.emplace_back([&cl, name] {
            const gpuscope::scope named{name};
            cl_command_queue queue = cl.queue();
            for (int i = 0; i < 300; ++i) check(launch(queue, cl.scale));
            check(clFinish(queue));
        });
    }
    for (std::thread& worker : workers) worker.join();
    const gpuscope::report so_far = gpuscope::snapshot();
    if (gpuscope::enabled())
        std::printf("%ld\n", so_far.kernels.empty() ? 0 : so_far.kernels[0].count);
}

void failing_calls(const setup& cl) {
    cl_command_queue queue = cl.queue();
    {
        GPUSCOPE_SCOPE("good");
        check(launch(queue, cl.grind));
    }
    GPUSCOPE_SCOPE("bad");
    for (int i = 0; i < 3; ++i) std::printf("%d\n", launch(queue, cl.scale, 63));
    std::printf("%d\n", clSetKernelArg(cl.scale, 7, sizeof(cl_mem), &cl.data));
    std::printf("%d\n", clCreateSubBuffer(nullptr, 0, 0, nullptr, nullptr) == nullptr);
    check(clFinish(queue));
}

/// With no pause, the queue never runs dry.
void sleep_between_launches(const setup& cl, std::chrono::milliseconds pause) {
    cl_command_queue queue = cl.queue();
    for (int i = 0; i < 6; ++i) {
        {
            GPUSCOPE_SCOPE("launch");
            for (int k = 0; k < (pause.count() ? 1 : 10); ++k) check(launch(queue, cl.grind));
            check(pause.count() || i == 5 ? clFinish(queue) : clFlush(queue));
        }
        if (i == 5) break;
        GPUSCOPE_SCOPE("think");
        std::this_thread::sleep_for(pause);
    }
}

/// One request in fifty stalls on the host.
void service(const setup& cl) {
    cl_command_queue queue = cl.queue();
    for (int i = 1; i <= 100; ++i) {
        GPUSCOPE_SCOPE("request");
        {
            GPUSCOPE_SCOPE("decode");
            if (i % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
        }
        check(launch(queue, cl.scale));
        check(clFinish(queue));
    }
}

/// The kernel waits for the program, so gpuscope must not wait for the kernel.
void gated_launch(const setup& cl, bool open_gate) {
    cl_command_queue queue = cl.queue();
    cl_event gate = clCreateUserEvent(cl.context, nullptr);
    check(clEnqueueNDRangeKernel(queue, cl.scale, 1, nullptr, &items, nullptr, 1, &gate, nullptr));
    if (!open_gate) return;
    check(clSetUserEventStatus(gate, CL_COMPLETE));
    check(clFinish(queue));
}

void cancelled(const setup& cl) {
    cl_event gate = clCreateUserEvent(cl.context, nullptr);
    check(clSetUserEventStatus(gate, -1));
    std::printf("%d\n", clWaitForEvents(1, &gate));
}

void images(const setup& cl) {
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc desc{};
    desc.image_type = CL_MEM_OBJECT_IMAGE2D;
    desc.image_width = desc.image_height = 16;
    cl_mem image = clCreateImage(cl.context, 0, &format, &desc, nullptr, nullptr);
    cl_command_queue queue = cl.queue();
    const size_t origin[3] = {}, region[3] = {16, 16, 1};
    cl_uint pixels[256] = {};
    size_t row = 0;
    check(clEnqueueFillImage(queue, image, pixels, origin, region, 0, nullptr, nullptr));
    check(clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 0, 0, pixels, 0, nullptr,
                              nullptr));
    check(
        clEnqueueCopyImageToBuffer(queue, image, cl.data, origin, region, 0, 0, nullptr, nullptr));
    check(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, pixels, 0, nullptr,
                             nullptr));
    clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, origin, region, &row, nullptr, 0, nullptr,
                      nullptr, nullptr);
}

/// Each call is in a scope of its name, and no two of its numbers are equal.
void sizes(const setup& cl) {
    cl_command_queue queue = cl.queue();
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc desc{};
    desc.image_type = CL_MEM_OBJECT_IMAGE2D;
    desc.image_width = desc.image_height = 16;
    cl_mem image = clCreateImage(cl.context, 0, &format, &desc, nullptr, nullptr);
    cl_mem other_image = clCreateImage(cl.context, 0, &format, &desc, nullptr, nullptr);
    cl_mem other = clCreateBuffer(cl.context, 0, bytes, nullptr, nullptr);
    void* const shared = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, bytes, 0);
    const size_t from[3] = {1, 2, 0}, to[3] = {3, 1, 0}, region[3] = {5, 7, 1};
    std::vector<char> host(bytes);
    const auto enqueue = [&](const char* name, auto function, auto... arguments) {
        const gpuscope::scope named{name};
        check(function(queue, arguments..., 0U, nullptr, nullptr));
    };
    const size_t none = 0;
    enqueue("write_rect", clEnqueueWriteBufferRect, cl.data, cl_bool{CL_TRUE}, to, from, region,
            none, none, none, none, host.data());
    enqueue("copy_rect", clEnqueueCopyBufferRect, cl.data, other, from, to, region, none, none,
            none, none);
    enqueue("to_image", clEnqueueCopyBufferToImage, cl.data, image, size_t{8}, to, region);
    enqueue("copy_image", clEnqueueCopyImage, image, other_image, from, to, region);
    enqueue("svm_fill", clEnqueueSVMMemFill, shared, host.data(), size_t{4}, size_t{400});
    enqueue("svm_copy", clEnqueueSVMMemcpy, cl_bool{CL_TRUE}, host.data(), shared, size_t{300});
    enqueue("svm_map", clEnqueueSVMMap, cl_bool{CL_TRUE}, cl_map_flags{CL_MAP_READ}, shared, bytes);
    {
        GPUSCOPE_SCOPE("map");
        clEnqueueMapBuffer(queue, other, CL_TRUE, CL_MAP_READ, 0, 64, 0, nullptr, nullptr, nullptr);
    }
    GPUSCOPE_SCOPE("create");
    clCreateBufferWithProperties(cl.context, nullptr, CL_MEM_READ_WRITE, 900, nullptr, nullptr);
}

/// New queues get the handles of released ones, on which profiling was gpuscope's.
void queues_after_finish(const setup& cl) {
    std::vector<cl_command_queue> queues(64);
    for (cl_command_queue& queue : queues) queue = cl.queue();
    gpuscope::finish();
    for (cl_command_queue queue : queues) check(clReleaseCommandQueue(queue));
    for (size_t i = 0; i < queues.size(); ++i) {
        cl_command_queue_properties flags = 0;
        check(clGetCommandQueueInfo(cl.queue(CL_QUEUE_PROFILING_ENABLE), CL_QUEUE_PROPERTIES,
                                    sizeof flags, &flags, nullptr));
        std::printf("%lu\n", flags);
    }
}

/// The second launch is still running at exit.
void abandoned_printf(const setup& cl) {
    const char* talker = R"(kernel void talk(global float* data) {
        float x = data[0];
        for (int i = 0; i < 200000000; ++i) x = x * 0.5f + 1;
        data[0] = x;
        printf("the kernel speaks\n");
    })";
    cl_program program = clCreateProgramWithSource(cl.context, 1, &talker, nullptr, nullptr);
    check(clBuildProgram(program, 1, &cl.device, "", nullptr, nullptr));
    cl_kernel talk = clCreateKernel(program, "talk", nullptr);
    check(clSetKernelArg(talk, 0, sizeof(cl_mem), &cl.data));
    cl_command_queue queue = cl.queue();
    check(clEnqueueTask(queue, talk, 0, nullptr, nullptr));
    check(clFinish(queue));
    check(clEnqueueTask(queue, talk, 0, nullptr, nullptr));
    check(clFlush(queue));
}

/// The thread is in a blocking read that will never end.
void thread_cancelled_in_driver(const setup& cl) {
    const auto read = [](void* erased) -> void* {
        const auto& own = *static_cast<const setup*>(erased);
        cl_event gate = clCreateUserEvent(own.context, nullptr);
        float first = 0;
        pthread_cancel(pthread_self());
        clEnqueueReadBuffer(own.queue(), own.data, CL_TRUE, 0, sizeof first, &first, 1, &gate,
                            nullptr);
        return nullptr;
    };
    pthread_t thread{};
    void* result = nullptr;
    pthread_create(&thread, nullptr, read, const_cast<setup*>(&cl));
    pthread_join(thread, &result);
    std::puts(result == PTHREAD_CANCELED ? "cancelled" : "returned");
}

/// Prints a line for every 20 kernels that have finished.
void endless(const setup& cl) {
    cl_command_queue queue = cl.queue();
    for (;;) {
        GPUSCOPE_SCOPE("step");
        for (int i = 0; i < 20; ++i) check(launch(queue, cl.scale));
        check(clFinish(queue));
        std::puts("finished");
        std::fflush(stdout);
    }
}

/// A worker with no scope of its own launches for the main thread.
void helped(const setup& cl) {
    cl_command_queue queue = cl.queue();
    GPUSCOPE_SCOPE("step");
    std::thread([&] {
        for (int i = 0; i < 3; ++i) check(launch(queue, cl.scale));
    }).join();
    check(clFinish(queue));
}

/// One child does nothing, one opens scopes, and one tries GPU work.
void fork_after_start(const setup& cl) {
    cl_command_queue queue = cl.queue();
    check(launch(queue, cl.scale));
    check(clFinish(queue));
    for (int child = 0; child < 3; ++child) {
        if (fork() == 0) {
            for (int i = 0; i < 3 && child == 1; ++i) GPUSCOPE_SCOPE("child");
            if (child == 2) launch(queue, nullptr);
            _exit(0);
        }
        wait(nullptr);
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, void (*)(const setup&)> scenarios{
        {"own_profiling", own_profiling},
        {"queue_properties", queue_properties},
        {"threads", threads},
        {"helped", helped},
        {"cancelled", cancelled},
        {"endless", endless},
        {"service", service},
        {"fork_after_start", fork_after_start},
        {"images", images},
        {"sizes", sizes},
        {"abandoned_printf", abandoned_printf},
        {"thread_cancelled_in_driver", thread_cancelled_in_driver},
        {"queues_after_finish", queues_after_finish},
        {"sleepy",
         [](const setup& cl) { sleep_between_launches(cl, std::chrono::milliseconds(50)); }},
        {"busy", [](const setup& cl) { sleep_between_launches(cl, {}); }},
        {"failing_calls", failing_calls},
        {"gate_opens", [](const setup& cl) { gated_launch(cl, true); }},
        {"gate_stays_shut", [](const setup& cl) { gated_launch(cl, false); }}};
    const auto found = scenarios.find(argc > 1 ? argv[1] : "");
    if (found != scenarios.end()) found->second(setup());
    if (std::getenv("PRINT_LAYERS"))
        std::printf("%s\n", std::getenv("OPENCL_LAYERS") ? "set" : "unset");
}
