// Scenarios of the calls beyond plain launches and copies. The first argument names one.
#include "setup.hpp"
// After the version has been chosen.
#include <CL/cl_ext.h>

#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define FETCH(function) const auto function = fetch<function##_fn>(cl, #function)

namespace {

constexpr size_t mebibyte = 1 << 20;

template <class Function>
Function fetch(const setup& cl, const char* name) {
    void* const found = clGetExtensionFunctionAddressForPlatform(cl.platform, name);
    if (!found) std::exit(4);
    return reinterpret_cast<Function>(found);
}

/// Makes the call in a scope of that name, with no events.
template <class Function, class... Arguments>
void enqueue(const char* name, Function function, Arguments... arguments) {
    const gpuscope::scope named{name};
    check(function(arguments..., 0U, nullptr, nullptr));
}

/// One direct launch, then 20 replays of ten.
void command_buffer(const setup& cl, cl_command_queue_properties flags) {
    // Newer headers hide this provisional extension.
    const auto create =
        fetch<void* (*)(cl_uint, const cl_command_queue*, const cl_properties*, cl_int*)>(
            cl, "clCreateCommandBufferKHR");
    const auto record =
        fetch<cl_int (*)(void*, cl_command_queue, const cl_properties*, cl_kernel, cl_uint,
                         const size_t*, const size_t*, const size_t*, cl_uint, const cl_uint*,
                         cl_uint*, void**)>(cl, "clCommandNDRangeKernelKHR");
    const auto finalize = fetch<cl_int (*)(void*)>(cl, "clFinalizeCommandBufferKHR");
    const auto replay =
        fetch<cl_int (*)(cl_uint, cl_command_queue*, void*, cl_uint, const cl_event*, cl_event*)>(
            cl, "clEnqueueCommandBufferKHR");
    cl_command_queue queue = cl.queue(flags);
    check(launch(queue, cl.grind));
    check(clFinish(queue));
    const cl_properties simultaneous_use[] = {0x1293, 1, 0};
    cl_int code = CL_SUCCESS;
    void* const buffer = create(1, &queue, simultaneous_use, &code);
    if (code != CL_SUCCESS) std::exit(4);
    for (int i = 0; i < 10; ++i) {
        check(record(buffer, nullptr, nullptr, i ? cl.grind : cl.scale, 1, nullptr, &items, nullptr,
                     0, nullptr, nullptr, nullptr));
    }
    check(finalize(buffer));
    for (int i = 0; i < 20; ++i) {
        GPUSCOPE_SCOPE("replay");
        check(replay(0, nullptr, buffer, 0, nullptr, nullptr));
        check(clFinish(queue));
    }
}

void native_kernels(const setup& cl) {
    cl_command_queue queue = cl.queue();
    const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
    int unused = 0;
    for (int i = 0; i < 5; ++i) {
        enqueue("native", clEnqueueNativeKernel, queue, +sleep, &unused, sizeof unused, 0U, nullptr,
                nullptr);
    }
    check(clFinish(queue));
}

/// Each scope allocates three times, and holds one allocation at a time.
void memory(const setup& cl) {
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc desc{};
    desc.image_type = CL_MEM_OBJECT_IMAGE2D;
    desc.image_width = desc.image_height = 512;
    cl_command_queue queue = cl.queue();
    for (int i = 0; i < 3; ++i) {
        {
            GPUSCOPE_SCOPE("image");
            check(clReleaseMemObject(
                i ? clCreateImage(cl.context, 0, &format, &desc, nullptr, nullptr)
                  : clCreateImage2D(cl.context, 0, &format, 512, 512, 0, nullptr, nullptr)));
        }
        GPUSCOPE_SCOPE("svm");
        void* shared = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 2 * mebibyte, 0);
        if (i == 0) clSVMFree(cl.context, shared);
        if (i == 1)
            check(clEnqueueSVMFree(queue, 1, &shared, nullptr, nullptr, 0, nullptr, nullptr));
    }
    check(clFinish(queue));
    GPUSCOPE_SCOPE("nothing_new");
    desc = {};
    desc.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
    desc.image_width = 64;
    desc.buffer = cl.data;
    std::printf("%d\n", clCreateImage(cl.context, 0, &format, &desc, nullptr, nullptr) != nullptr);
    std::printf("%d\n", clSVMAlloc(cl.context, CL_MEM_READ_WRITE, size_t{1} << 50U, 0) != nullptr);
}

void mappings(const setup& cl) {
    cl_command_queue queue = cl.queue();
    const auto map = [&](const std::string& name, cl_map_flags flags, size_t size) {
        void* mapped = nullptr;
        {
            const gpuscope::scope named{"map_" + name};
            mapped = clEnqueueMapBuffer(queue, cl.data, CL_TRUE, flags, 0, size, 0, nullptr,
                                        nullptr, nullptr);
        }
        enqueue(("unmap_" + name).c_str(), clEnqueueUnmapMemObject, queue, cl.data, mapped);
        check(clFinish(queue));
    };
    map("read", CL_MAP_READ, 100);
    map("write", CL_MAP_WRITE, 200);
    map("overwrite", CL_MAP_WRITE_INVALIDATE_REGION, 400);

    void* const shared = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 1600, 0);
    enqueue("map_svm", clEnqueueSVMMap, queue, cl_bool{CL_TRUE}, cl_map_flags{CL_MAP_WRITE}, shared,
            size_t{800});
    enqueue("unmap_svm", clEnqueueSVMUnmap, queue, shared);
    const void* whole = shared;
    enqueue("migrate_svm", clEnqueueSVMMigrateMem, queue, 1U, &whole, nullptr,
            cl_mem_migration_flags{0});
    enqueue("migrate", clEnqueueMigrateMemObjects, queue, 1U, &cl.data,
            cl_mem_migration_flags{CL_MIGRATE_MEM_OBJECT_HOST});
    enqueue("migrate_nothing", clEnqueueMigrateMemObjects, queue, 1U, &cl.data,
            cl_mem_migration_flags{CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED});
    check(clFinish(queue));
}

void initial_contents(const setup& cl) {
    cl_command_queue queue = cl.queue();
    std::vector<char> host(mebibyte);
    for (int i = 0; i < 3; ++i) {
        check(launch(queue, cl.scale));
        check(clFinish(queue));
        if (i == 2) break;
        {
            GPUSCOPE_SCOPE("think");
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
        GPUSCOPE_SCOPE("create");
        clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, host.size(), host.data(), nullptr);
    }
}

void compiling(const setup& cl) {
    const auto from_source = [&] {
        return clCreateProgramWithSource(cl.context, 1, &source, nullptr, nullptr);
    };
    cl_program built = from_source(), compiled = from_source();
    {
        GPUSCOPE_SCOPE("build");
        check(clBuildProgram(built, 0, nullptr, "", nullptr, nullptr));
    }
    GPUSCOPE_SCOPE("compile_and_link");
    check(clCompileProgram(compiled, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr));
    cl_int code = CL_SUCCESS;
    clLinkProgram(cl.context, 0, nullptr, "", 1, &compiled, nullptr, nullptr, &code);
    check(code);
}

/// Prints how many of five launches had finished when their call returned.
void released_user_event(const setup& cl, bool is_awaited) {
    cl_event gate = clCreateUserEvent(cl.context, nullptr);
    cl_command_queue queue = cl.queue();
    if (is_awaited) check(clEnqueueMarkerWithWaitList(queue, 1, &gate, nullptr));
    check(clRetainEvent(gate));
    for (int i = 0; i < 2; ++i) check(clReleaseEvent(gate));
    int finished = 0;
    for (int i = 0; i < 5; ++i) {
        cl_event event = nullptr;
        cl_int status = CL_QUEUED;
        check(launch(queue, cl.grind, 64, &event));
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
        finished += status == CL_COMPLETE;
    }
    std::printf("%d\n", finished);
}

void older_look_up(const setup& cl) {
    const auto copy = reinterpret_cast<clEnqueueMemcpyINTEL_fn>(
        clGetExtensionFunctionAddress("clEnqueueMemcpyINTEL"));
    if (!copy) std::exit(4);
    char from[64] = {}, to[64];
    check(copy(cl.queue(), CL_TRUE, to, from, sizeof from, 0, nullptr, nullptr));
}

void launches(const setup& cl) {
    cl_command_queue queue = cl.queue();
    GPUSCOPE_SCOPE("launch");
    for (int i = 0; i < 5; ++i) check(launch(queue, cl.grind));
}

/// Each kernel may get the handle of the one before, which had another name.
void short_lived_kernels(const setup& cl) {
    cl_command_queue queue = cl.queue();
    cl_program program = nullptr;
    check(clGetKernelInfo(cl.scale, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, nullptr));
    const auto use = [&](cl_kernel kernel) {
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &cl.data));
        check(clEnqueueTask(queue, kernel, 0, nullptr, nullptr));
        check(clFinish(queue));
    };
    std::vector<cl_kernel> kernels;
    for (int round = 0; round < 6; ++round) {
        for (int i = 0; i < 20; ++i) {
            cl_kernel made[2] = {};
            if (round % 3 == 0) made[0] = clCreateKernel(program, "scale", nullptr);
            if (round % 3 == 1) made[0] = clCloneKernel(cl.grind, nullptr);
            if (round % 3 == 2) check(clCreateKernelsInProgram(program, 2, made, nullptr));
            kernels.insert(kernels.end(), made, made + (made[1] ? 2 : 1));
        }
        for (cl_kernel kernel : kernels) use(kernel);
        for (; !kernels.empty(); kernels.pop_back()) check(clReleaseKernel(kernels.back()));
    }
}

void deep_queue(const setup& cl) {
    cl_command_queue queue = cl.queue();
    cl_event gate = clCreateUserEvent(cl.context, nullptr);
    check(clEnqueueMarkerWithWaitList(queue, 1, &gate, nullptr));
    for (int i = 0; i < 3000; ++i)
        check(clEnqueueTask(queue, i % 3 ? cl.scale : cl.grind, 0, nullptr, nullptr));
    check(clSetUserEventStatus(gate, CL_COMPLETE));
    check(clFinish(queue));
}

void unflushed_task(const setup& cl) {
    check(clReleaseCommandQueue(cl.queue()));
    check(clEnqueueTask(cl.queue(), cl.scale, 0, nullptr, nullptr));
}

void frees_behind_work(const setup& cl) {
    cl_command_queue queue = cl.queue();
    void* const shared = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 64, 0);
    cl_mem buffer = clCreateBuffer(cl.context, 0, 64, nullptr, nullptr);
    for (const bool is_svm : {true, false}) {
        check(clEnqueueTask(queue, cl.scale, 0, nullptr, nullptr));
        for (int i = 0; i < 5; ++i) check(launch(queue, cl.grind));
        const gpuscope::scope named{is_svm ? "free" : "release"};
        is_svm ? clSVMFree(cl.context, shared) : check(clReleaseMemObject(buffer));
    }
}

void unified_memory(const setup& cl) {
    FETCH(clHostMemAllocINTEL);
    FETCH(clDeviceMemAllocINTEL);
    FETCH(clSharedMemAllocINTEL);
    FETCH(clMemFreeINTEL);
    FETCH(clMemBlockingFreeINTEL);
    FETCH(clEnqueueMemcpyINTEL);
    FETCH(clEnqueueMemFillINTEL);
    FETCH(clEnqueueMemsetINTEL);
    FETCH(clEnqueueMigrateMemINTEL);
    cl_command_queue queue = cl.queue();
    GPUSCOPE_SCOPE("usm");
    const auto allocate = [&](auto function) {
        return static_cast<char*>(function(cl.context, cl.device, nullptr, mebibyte, 0, nullptr));
    };
    check(clMemFreeINTEL(cl.context, allocate(clDeviceMemAllocINTEL)));
    char *device = allocate(clDeviceMemAllocINTEL), *shared = allocate(clSharedMemAllocINTEL);
    void* const host = clHostMemAllocINTEL(cl.context, nullptr, mebibyte, 0, nullptr);
    const int pattern = 0;
    enqueue("fill", clEnqueueMemFillINTEL, queue, device, &pattern, sizeof pattern, size_t{1000});
    enqueue("fill", clEnqueueMemsetINTEL, queue, device, 7, size_t{200});
    const auto copy = [&](void* to, const void* from, size_t size) {
        enqueue("copy", clEnqueueMemcpyINTEL, queue, cl_bool{CL_TRUE}, to, from, size);
    };
    copy(device + 64, host, 128);
    copy(host, device, 256);
    copy(device + 4096, device, 512);
    copy(shared, device, 1024);
    enqueue("migrate", clEnqueueMigrateMemINTEL, queue, shared, size_t{2048},
            cl_mem_migration_flags{0});
    check(clFinish(queue));
    std::printf("%d\n",
                clEnqueueMemcpyINTEL(queue, CL_TRUE, nullptr, device, 4, 0, nullptr, nullptr));
    GPUSCOPE_SCOPE("free");
    check(clMemBlockingFreeINTEL(cl.context, device));
}

}  // namespace

/// The status is 4 where the driver lacks what the scenario needs.
int main(int, char** argv) {
    const std::map<std::string, void (*)(const setup&)> scenarios{
        {"command_buffer", [](const setup& cl) { command_buffer(cl, 0); }},
        {"unordered_command_buffer",
         [](const setup& cl) { command_buffer(cl, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE); }},
        {"native_kernels", native_kernels},
        {"memory", memory},
        {"mappings", mappings},
        {"initial_contents", initial_contents},
        {"compiling", compiling},
        {"released_user_event", [](const setup& cl) { released_user_event(cl, false); }},
        {"awaited_user_event", [](const setup& cl) { released_user_event(cl, true); }},
        {"older_look_up", older_look_up},
        {"launches", launches},
        {"short_lived_kernels", short_lived_kernels},
        {"deep_queue", deep_queue},
        {"unflushed_task", unflushed_task},
        {"frees_behind_work", frees_behind_work},
        {"unified_memory", unified_memory}};
    scenarios.at(argv[1])(setup());
}
