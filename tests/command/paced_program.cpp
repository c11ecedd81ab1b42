// Runs two OpenCL kernels in turn. Arguments: the work of "solve" in per cent of the usual, and
// under MPI the one rank that this applies to.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <gpuscope.hpp>
#include <string>
#if defined(WITH_MPI)
#include <mpi.h>
#endif

namespace {

const char* source = R"(
float chain(float x, int rounds) {
    for (int i = 0; i < rounds; ++i) x = x * 0.5f + 1;
    return x;
}
kernel void solve(global float* data, int rounds) { data[0] = chain(data[0], rounds); }
kernel void steady(global float* data, int rounds) { data[1] = chain(data[1], rounds); })";

void check(cl_int code) {
    if (code == CL_SUCCESS) return;
    std::printf("OpenCL failed with code %d\n", code);
    std::exit(3);
}

}  // namespace

int main(int argc, char** argv) {
    int percent = argc > 1 ? std::stoi(argv[1]) : 100;
#if defined(WITH_MPI)
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 2 && rank != std::stoi(argv[2])) percent = 100;
#endif

    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    float start[2] = {};
    cl_mem data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof start, start, nullptr);
    cl_kernel solve = clCreateKernel(program, "solve", nullptr);
    cl_kernel steady = clCreateKernel(program, "steady", nullptr);

    // Short kernels of one work item: few of them are interrupted, even on a busy machine.
    const auto run = [&](cl_kernel kernel, int rounds) {
        const size_t items = 1;
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &data));
        check(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
        check(
            clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &items, 0, nullptr, nullptr));
        check(clFinish(queue));
    };
    run(solve, 1);
    run(steady, 1);
#if defined(WITH_MPI)
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    gpuscope::reset();
    for (int step = 0; step < 100; ++step) {
        GPUSCOPE_SCOPE("step");
        {
            GPUSCOPE_SCOPE("solve");
            run(solve, 2000 * percent);
        }
        GPUSCOPE_SCOPE("steady");
        run(steady, 100'000);
    }
#if defined(WITH_MPI)
    {
        GPUSCOPE_SCOPE("wait for the others");
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
#endif
}
