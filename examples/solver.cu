// Jacobi iteration for heat flow on a plate, split into two halves that run on their own streams.
//
//     nvcc -std=c++17 -I include examples/solver.cu -o solver && GPUSCOPE=1 ./solver
#include <cstdio>
#include <cstdlib>
#include <gpuscope.hpp>
#include <utility>
#include <vector>

constexpr int width = 4096;
constexpr int rows = 2048;  // of each half, which also has a halo row above and below
constexpr size_t cells = size_t{width} * (rows + 2);
constexpr size_t row_bytes = width * sizeof(float);

__global__ void smooth(const float* u, float* next) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int at = (blockIdx.y + 1) * width + x;
    if (x == 0 || x == width - 1) return;
    next[at] = 0.25f * (u[at - 1] + u[at + 1] + u[at - width] + u[at + width]);
}

__global__ void largest_change(const float* u, const float* previous, int* result) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    float largest = 0;
    for (int at = width + x; at < (rows + 1) * width; at += width) {
        largest = fmaxf(largest, fabsf(u[at] - previous[at]));
    }
    atomicMax(result, __float_as_int(largest));  // non-negative floats order like their bits
}

void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::printf("CUDA failed: %s\n", cudaGetErrorString(error));
    std::exit(1);
}

struct half_plate {
    cudaStream_t stream;
    float* u;
    float* next;
};

half_plate make_half(float top_temperature) {
    half_plate half{};
    const std::vector<float> top(width, top_temperature);
    check(cudaStreamCreate(&half.stream));
    for (float** field : {&half.u, &half.next}) {
        check(cudaMalloc(field, cells * sizeof(float)));
        check(cudaMemset(*field, 0, cells * sizeof(float)));
        check(cudaMemcpy(*field, top.data(), row_bytes, cudaMemcpyHostToDevice));
    }
    return half;
}

void step(half_plate& upper, half_plate& lower) {
    GPUSCOPE_SCOPE("step");
    {
        GPUSCOPE_SCOPE("smooth");
        for (half_plate* half : {&upper, &lower}) {
            smooth<<<dim3(width / 256, rows), 256, 0, half->stream>>>(half->u, half->next);
            gpuscope::declare_work(2 * row_bytes * rows, 4 * width * rows);
            std::swap(half->u, half->next);
        }
    }
    // The default stream waits for both halves, and they for it.
    GPUSCOPE_SCOPE("halo");
    check(cudaMemcpyAsync(lower.u, upper.u + rows * width, row_bytes, cudaMemcpyDeviceToDevice));
    check(cudaMemcpyAsync(upper.u + (rows + 1) * width, lower.u + width, row_bytes,
                          cudaMemcpyDeviceToDevice));
}

float residual(const half_plate& upper, const half_plate& lower, int* result) {
    GPUSCOPE_SCOPE("residual");
    check(cudaMemset(result, 0, sizeof(int)));
    for (const half_plate* half : {&upper, &lower}) {
        largest_change<<<width / 256, 256, 0, half->stream>>>(half->u, half->next, result);
    }
    float change = 0;
    check(cudaMemcpy(&change, result, sizeof change, cudaMemcpyDeviceToHost));
    return change;
}

int main() {
    half_plate upper{};
    half_plate lower{};
    int* result = nullptr;
    {
        GPUSCOPE_SCOPE("set up");
        upper = make_half(100);
        lower = make_half(0);
        check(cudaMalloc(&result, sizeof(int)));
    }

    GPUSCOPE_SCOPE("solve");
    float change = 0;
    for (int i = 1; i <= 2000; ++i) {
        step(upper, lower);
        if (i % 100 == 0) change = residual(upper, lower, result);
    }
    std::printf("largest change in the last step: %.4f\n", change);
}
