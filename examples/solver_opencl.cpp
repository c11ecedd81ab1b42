// Jacobi iteration for heat flow on a plate, split into two halves that run on their own queues.
// Link it to gpuscope::shared, which carries the OpenCL layer, and run it with GPUSCOPE=1.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <gpuscope.hpp>
#include <utility>
#include <vector>

namespace {

constexpr size_t width = 1024;
constexpr size_t rows = 512;  // of each half, which also has a halo row above and below
constexpr size_t row_bytes = width * sizeof(float);

const char* source = R"(
kernel void smooth(global const float* u, global float* next) {
    const size_t x = get_global_id(0), width = get_global_size(0);
    const size_t at = (get_global_id(1) + 1) * width + x;
    if (x == 0 || x == width - 1) return;
    next[at] = 0.25f * (u[at - 1] + u[at + 1] + u[at - width] + u[at + width]);
}

kernel void largest_change(global const float* u, global const float* previous,
                           global float* by_row, uint width) {
    const size_t row = get_global_id(0);
    float largest = 0;
    for (size_t at = (row + 1) * width; at < (row + 2) * width; ++at) {
        largest = fmax(largest, fabs(u[at] - previous[at]));
    }
    by_row[row] = largest;
})";

void check(cl_int code) {
    if (code == CL_SUCCESS) return;
    std::printf("OpenCL failed with code %d\n", code);
    std::exit(1);
}

/// Calls a function that returns an object and takes the address of its error code last.
template <class Create, class... Arguments>
auto make(Create create, Arguments... arguments) {
    cl_int code = CL_SUCCESS;
    auto object = create(arguments..., &code);
    check(code);
    return object;
}

template <class... Arguments>
void set_arguments(cl_kernel kernel, Arguments... arguments) {
    cl_uint index = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL takes the size of a handle
    (check(clSetKernelArg(kernel, index++, sizeof arguments, &arguments)), ...);
}

cl_device_id best_device() {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    check(clGetPlatformIDs(16, platforms, &count));
    for (const cl_device_type type :
         {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
        for (cl_uint i = 0; i < std::min(count, 16U); ++i) {
            cl_device_id device = nullptr;
            if (clGetDeviceIDs(platforms[i], type, 1, &device, nullptr) == CL_SUCCESS)
                return device;
        }
    }
    check(CL_DEVICE_NOT_FOUND);
    return nullptr;
}

struct half_plate {
    cl_command_queue queue;
    cl_mem u, next, by_row;
};

class solver {
public:
    solver() {
        GPUSCOPE_SCOPE("set up");
        device_ = best_device();
        context_ = make(clCreateContext, nullptr, 1U, &device_, nullptr, nullptr);
        cl_program program = make(clCreateProgramWithSource, context_, 1U, &source, nullptr);
        check(clBuildProgram(program, 1, &device_, "", nullptr, nullptr));
        smooth_ = make(clCreateKernel, program, "smooth");
        largest_change_ = make(clCreateKernel, program, "largest_change");
        upper_ = make_half(100);
        lower_ = make_half(0);
    }

    void step() {
        GPUSCOPE_SCOPE("step");
        {
            GPUSCOPE_SCOPE("smooth");
            for (half_plate* half : {&upper_, &lower_}) {
                const size_t global[] = {width, rows};
                const size_t local[] = {64, 1};
                set_arguments(smooth_, half->u, half->next);
                check(clEnqueueNDRangeKernel(half->queue, smooth_, 2, nullptr, global, local, 0,
                                             nullptr, nullptr));
                gpuscope::declare_work(2 * row_bytes * rows, 4 * width * rows);
                std::swap(half->u, half->next);
            }
            check(clFlush(lower_.queue));
            check(clFinish(upper_.queue));
            check(clFinish(lower_.queue));
        }
        GPUSCOPE_SCOPE("halo");
        check(clEnqueueCopyBuffer(upper_.queue, upper_.u, lower_.u, rows * row_bytes, 0, row_bytes,
                                  0, nullptr, nullptr));
        check(clEnqueueCopyBuffer(upper_.queue, lower_.u, upper_.u, row_bytes,
                                  (rows + 1) * row_bytes, row_bytes, 0, nullptr, nullptr));
        check(clFinish(upper_.queue));
    }

    float residual() {
        GPUSCOPE_SCOPE("residual");
        float change = 0;
        std::vector<float> by_row(rows);
        for (const half_plate* half : {&upper_, &lower_}) {
            set_arguments(largest_change_, half->u, half->next, half->by_row, cl_uint{width});
            check(clEnqueueNDRangeKernel(half->queue, largest_change_, 1, nullptr, &rows, nullptr,
                                         0, nullptr, nullptr));
            check(clEnqueueReadBuffer(half->queue, half->by_row, CL_TRUE, 0, rows * sizeof(float),
                                      by_row.data(), 0, nullptr, nullptr));
            change = std::max(change, *std::max_element(by_row.begin(), by_row.end()));
        }
        return change;
    }

private:
    cl_mem make_buffer(size_t bytes) {
        return make(clCreateBuffer, context_, cl_mem_flags{CL_MEM_READ_WRITE}, bytes, nullptr);
    }

    half_plate make_half(float top_temperature) {
        const size_t bytes = (rows + 2) * row_bytes;
        const half_plate half{
            make(clCreateCommandQueue, context_, device_, cl_command_queue_properties{0}),
            make_buffer(bytes), make_buffer(bytes), make_buffer(rows * sizeof(float))};
        const std::vector<float> top(width, top_temperature);
        const float zero = 0;
        for (cl_mem field : {half.u, half.next}) {
            check(clEnqueueFillBuffer(half.queue, field, &zero, sizeof zero, 0, bytes, 0, nullptr,
                                      nullptr));
            check(clEnqueueWriteBuffer(half.queue, field, CL_TRUE, 0, row_bytes, top.data(), 0,
                                       nullptr, nullptr));
        }
        return half;
    }

    cl_device_id device_;
    cl_context context_;
    cl_kernel smooth_, largest_change_;
    half_plate upper_, lower_;
};

}  // namespace

int main() {
    solver plate;
    GPUSCOPE_SCOPE("solve");
    float change = 0;
    for (int i = 1; i <= 400; ++i) {
        plate.step();
        if (i % 50 == 0) change = plate.residual();
    }
    std::printf("largest change in the last step: %.4f\n", static_cast<double>(change));
}
