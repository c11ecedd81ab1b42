// Scenarios for the hardware suite. The first argument names one.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <gpuscope/report.hpp>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call)                                                      \
    if (const int code = (call)) {                                       \
        std::printf("line %d: %s returned %d\n", __LINE__, #call, code); \
        std::exit(3);                                                    \
    }

__global__ void touch(int* target) {
    if (target) *target = 1;
}

__global__ void out_of_bounds(int* data) { data[size_t{1} << 40] = 1; }

__global__ void spin(long long ns) {
    long long start = 0, now = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < ns);
}

__global__ void streaming(const float4* from, float4* to) {
    const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

template <class Real>
__global__ void arithmetic(Real* out) {
    Real a = threadIdx.x, b = 1, c = 2, d = 3;
    for (int i = 0; i < 5000; ++i) {
        a = a * Real(0.99) + 1;
        b = b * Real(0.98) + a;
        c = c * Real(0.97) + 1;
        d = d * Real(0.96) + c;
    }
    out[threadIdx.x] = a + b + c + d;
}

__global__ void link_up(unsigned* next, unsigned mask) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    next[i] = (i * 1664525U + 1013904223U) & mask;
}

/// A warp follows one chain, so each load waits for the one before.
__global__ void chasing(const unsigned* next, unsigned* out) {
    unsigned at = blockIdx.x * 7919U;
    for (int i = 0; i < 2000; ++i) at = next[at];
    out[blockIdx.x] = at;
}

__global__ void one_block(int* count) {
    if (threadIdx.x == 0) ++*count;
}

template <int Size>
__global__ void with_shared(int* out) {
    __shared__ int fixed[Size];
    fixed[threadIdx.x] = threadIdx.x;
    __syncthreads();
    *out = fixed[(threadIdx.x + 1) % blockDim.x];
}

namespace {

constexpr long long millisecond = 1'000'000;

int* allocate(size_t bytes) {
    int* data = nullptr;
    CHECK(cudaMalloc(&data, bytes));
    return data;
}

cudaStream_t make_stream() {
    cudaStream_t stream = nullptr;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

template <class Body>
void repeat_in(const char* name, int count, Body body) {
    const gpuscope::scope named{name};
    for (int i = 0; i < count; ++i) body();
}

void launches() {
    int* data = allocate(4);
    void* arguments[] = {&data};
    CUfunction function = nullptr;
    CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(touch)));
    cudaLaunchConfig_t config{dim3(1), dim3(1)};
    const CUlaunchConfig driver_config{1, 1, 1, 1, 1, 1};
    repeat_in("chevrons", 2, [&] { touch<<<1, 1>>>(data); });
    repeat_in("runtime", 3, [&] { CHECK(cudaLaunchKernel(touch, 1, 1, arguments)); });
    repeat_in("cooperative", 4,
              [&] { CHECK(cudaLaunchCooperativeKernel(touch, 1, 1, arguments)); });
    repeat_in("ex", 5, [&] { CHECK(cudaLaunchKernelEx(&config, touch, data)); });
    repeat_in("driver", 6, [&] {
        CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    });
    repeat_in("driver ex", 7,
              [&] { CHECK(cuLaunchKernelEx(&driver_config, function, arguments, nullptr)); });
    repeat_in("shaped", 1, [&] { with_shared<256><<<dim3(3, 2), 64, 512>>>(data); });
    cudaFuncAttributes attributes{};
    CHECK(cudaFuncGetAttributes(&attributes, with_shared<256>));
    std::printf("%d\n", attributes.numRegs);
    CHECK(cudaDeviceSynchronize());
}

void times() {
    cudaEvent_t start = nullptr, end = nullptr;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    spin<<<1, 1>>>(millisecond);  // loads the kernel
    gpuscope::reset();
    for (const int ms : {2, 20}) {
        float total = 0;
        repeat_in(std::to_string(ms).c_str(), 10, [&] {
            float elapsed = 0;
            CHECK(cudaEventRecord(start));
            spin<<<1, 1>>>(ms * millisecond);
            CHECK(cudaEventRecord(end));
            CHECK(cudaEventSynchronize(end));
            CHECK(cudaEventElapsedTime(&elapsed, start, end));
            total += elapsed;
        });
        std::printf("%.0f\n", total * 1e6);
    }
}

void copy_waits() {
    char* on_device = nullptr;
    CHECK(cudaMalloc(&on_device, 128));
    std::vector<char> pageable(64);
    repeat_in("on device", 1, [&] {
        spin<<<1, 1>>>(20 * millisecond);
        CHECK(cudaMemcpy(on_device + 64, on_device, 64, cudaMemcpyDeviceToDevice));
    });
    repeat_in("pageable", 1, [&] {
        spin<<<1, 1>>>(20 * millisecond);
        CHECK(cudaMemcpyAsync(pageable.data(), on_device, 64, cudaMemcpyDeviceToHost));
    });
    CHECK(cudaDeviceSynchronize());
}

void blocking_calls() {
    int* const data = allocate(64);
    std::vector<char> pageable(64);
    spin<<<1, 1>>>(1000);  // loads the kernel
    CHECK(cudaDeviceSynchronize());
    const auto behind_work = [](const char* name, auto call) {
        repeat_in(name, 1, [&] {
            spin<<<1, 1>>>(100 * millisecond);
            call();
        });
        CHECK(cudaDeviceSynchronize());
    };
    behind_work("copy",
                [&] { CHECK(cudaMemcpyAsync(pageable.data(), data, 64, cudaMemcpyDefault)); });
    behind_work("poll", [] {
        while (cudaStreamQuery(nullptr) == cudaErrorNotReady) {
        }
    });
    behind_work("free", [&] { CHECK(cudaFree(data)); });
    repeat_in("full queue", 4000, [] { spin<<<1, 1>>>(millisecond / 5); });
    CHECK(cudaDeviceSynchronize());
    repeat_in("idle free", 1, [] { CHECK(cudaFree(allocate(1 << 30))); });
}

void loading() {
    CHECK(cudaMemset(allocate(4), 0, 4));  // starts tracing
    repeat_in("jit", 1, [] {
        CUmodule module = nullptr;
        CHECK(cuModuleLoadData(&module,
                               ".version 7.0\n.target sm_70\n.address_size 64\n"
                               ".visible .entry nothing() { ret; }\n"));
    });
    repeat_in("first", 1, [] { touch<<<1, 1>>>(nullptr); });
    repeat_in("later", 10, [] { touch<<<1, 1>>>(nullptr); });
    CHECK(cudaDeviceSynchronize());
}

void managed_memory() {
    int* data = nullptr;
    CHECK(cudaMallocManaged(&data, 1 << 20));
    *data = 0;
    touch<<<1, 1>>>(data);
    CHECK(cudaDeviceSynchronize());
}

/// An update that changes the topology fails, and the graph that is launched has no nodes.
void empty_graph() {
    cudaStream_t stream = make_stream();
    cudaGraph_t graphs[2] = {};
    for (int kernels = 0; kernels < 2; ++kernels) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        if (kernels) touch<<<1, 1, 0, stream>>>(nullptr);
        CHECK(cudaStreamEndCapture(stream, &graphs[kernels]));
    }
    cudaGraphExec_t ready = nullptr;
    cudaGraphExecUpdateResultInfo outcome{};
    CHECK(cudaGraphInstantiate(&ready, graphs[0], 0));
    CHECK(cudaGraphExecUpdate(ready, graphs[1], &outcome) != cudaErrorGraphExecUpdateFailure);
    CHECK(cudaGraphLaunch(ready, stream));
    touch<<<1, 1, 0, stream>>>(nullptr);
    CHECK(cudaStreamSynchronize(stream));
}

void streams() {
    const std::vector<cudaStream_t> all{make_stream(), make_stream(), make_stream(), make_stream()};
    for (cudaStream_t stream : all) spin<<<1, 1, 0, stream>>>(50 * millisecond);
    CHECK(cudaDeviceSynchronize());
}

void between_samples() {
    const std::vector<cudaStream_t> all{make_stream(), make_stream(), make_stream(), make_stream()};
    repeat_in("sampled", 3, [] { spin<<<1, 1>>>(1000); });
    GPUSCOPE_SCOPE("side by side");
    for (cudaStream_t stream : all) spin<<<1, 1, 0, stream>>>(50 * millisecond);
    CHECK(cudaDeviceSynchronize());
}

void threads() {
    GPUSCOPE_SCOPE("parent");
    std::vector<std::thread> workers;
    for (int i = 0; i < 8; ++i) {
        workers.emplace_back([parent = gpuscope::current(), i] {
            const gpuscope::scope own{std::to_string(i), parent};
            for (int launch = 0; launch < 5000 + i; ++launch)
                touch<<<1, 1, 0, cudaStreamPerThread>>>(nullptr);
            CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        });
    }
    for (std::thread& worker : workers) worker.join();
}

void graph() {
    int* data = allocate(1024);
    cudaStream_t stream = make_stream();
    cudaGraph_t captured = nullptr;
    cudaGraphExec_t ready = nullptr;
    repeat_in("capture", 1, [&] {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int i = 0; i < 3; ++i) touch<<<1, 1, 0, stream>>>(data);
        CHECK(cudaMemsetAsync(data, 0, 64, stream));
        CHECK(cudaMemcpyAsync(data + 128, data, 256, cudaMemcpyDefault, stream));
        gpuscope::snapshot();
        CHECK(cudaStreamEndCapture(stream, &captured));
        CHECK(cudaGraphInstantiate(&ready, captured, 0));
    });
    repeat_in("replay", 100, [&] { CHECK(cudaGraphLaunch(ready, stream)); });
    CHECK(cudaStreamSynchronize(stream));
}

void copies() {
    std::vector<char> host(1 << 20), other(1 << 20);
    int* a = nullptr;
    int* b = nullptr;
    repeat_in("allocate", 1, [&] {
        a = allocate(1 << 20);
        CHECK(cudaFree(allocate(4 << 20)));
        CHECK(cudaMallocAsync(&b, 2 << 20, nullptr));
    });
    GPUSCOPE_SCOPE("copy");
    CHECK(cudaMemcpy(a, host.data(), 1000, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy2D(a, 512, host.data(), 256, 100, 10, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(a, host.data(), 0, cudaMemcpyHostToDevice));
    CHECK(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(a), host.data(), 0));
    CHECK(cudaMemcpy(host.data(), a, 3000, cudaMemcpyDefault));
    CHECK(cudaMemcpyAsync(b, a, 4000, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpy(other.data(), host.data(), 5000, cudaMemcpyHostToHost));
    CHECK(cudaMemset(a, 0, 6000));
    CHECK(cudaDeviceSynchronize());
}

void two_devices() {
    int* data[2];
    for (int device = 0; device < 2; ++device) {
        CHECK(cudaSetDevice(device));
        data[device] = allocate(4096);
        repeat_in("launch", device + 1, [&] { touch<<<1, 1>>>(data[device]); });
    }
    cudaDeviceEnablePeerAccess(0, 0);
    repeat_in("copy", 1, [&] { CHECK(cudaMemcpyPeer(data[0], 0, data[1], 1, 4096)); });
    CHECK(cudaDeviceSynchronize());
}

void device_reset() {
    for (const char* name : {"before", "after"}) {
        repeat_in(name, 1, [] {
            allocate(1 << 20);
            spin<<<1, 1>>>(50 * millisecond);
        });
        CHECK(cudaDeviceReset());
    }
}

void control() {
    touch<<<1, 1>>>(nullptr);  // loading a kernel later would wait for the device
    repeat_in("warm-up", 5, [] { spin<<<1, 1>>>(10 * millisecond); });
    gpuscope::reset();
    repeat_in("kept", 2, [] { touch<<<1, 1>>>(nullptr); });
    gpuscope::pause();
    repeat_in("paused", 3, [] { touch<<<1, 1>>>(nullptr); });
    gpuscope::resume();
    std::printf("pending %ld\n", gpuscope::snapshot().lost.pending);
    CHECK(cudaDeviceSynchronize());
    std::printf("counted %ld\n", gpuscope::snapshot().kernels[0].count);
    gpuscope::finish();
    repeat_in("late", 20000, [] { touch<<<1, 1>>>(nullptr); });
    CHECK(cudaDeviceSynchronize());
}

long resident_kilobytes() {
    long size = 0, resident = 0;
    FILE* const file = std::fopen("/proc/self/statm", "r");
    const int read = std::fscanf(file, "%ld %ld", &size, &resident);
    std::fclose(file);
    return read == 2 ? resident * (sysconf(_SC_PAGESIZE) / 1024) : 0;
}

/// Exits with 4 if memory grows between the two rounds.
void many() {
    long resident[2];
    for (long& after_round : resident) {
        repeat_in("round", 300'000, [] { touch<<<1, 1>>>(nullptr); });
        CHECK(cudaDeviceSynchronize());
        after_round = resident_kilobytes();
    }
    if (resident[1] - resident[0] > 8 * 1024) std::exit(4);
}

void in_child(void (*body)()) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        body();
        std::exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    std::printf("child status %d\n", status);
    std::fflush(stdout);
}

void forks() {
    in_child([] {});
    in_child(many);
    repeat_in("parent", 3, [] { touch<<<1, 1>>>(nullptr); });
    in_child([] {});
    CHECK(cudaDeviceSynchronize());
}

/// Prints a count that would be too high if a kernel had been replayed.
void limits() {
    constexpr unsigned gigabyte = 1U << 30;
    auto* const a = reinterpret_cast<unsigned*>(allocate(gigabyte));
    auto* const b = reinterpret_cast<unsigned*>(allocate(gigabyte));
    int* const count = allocate(4);
    CHECK(cudaMemset(count, 0, 4));
    link_up<<<gigabyte / 4 / 256, 256>>>(a, gigabyte / 4 - 1);
    repeat_in("stream", 6, [&] {
        streaming<<<gigabyte / 16 / 256, 256>>>(reinterpret_cast<float4*>(a),
                                                reinterpret_cast<float4*>(b));
    });
    repeat_in("compute", 6, [&] {
        arithmetic<<<2048, 256>>>(reinterpret_cast<float*>(b));
        arithmetic<<<2048, 256>>>(reinterpret_cast<double*>(b));
    });
    repeat_in("chase", 6, [&] { chasing<<<1024, 32>>>(a, b); });
    repeat_in("small", 6, [&] { one_block<<<1, 128>>>(count); });
    int launches = 0;
    CHECK(cudaMemcpy(&launches, count, 4, cudaMemcpyDefault));
    std::printf("%d\n", launches);
}

void sleepy() {
    for (int i = 0; i < 6; ++i) {
        repeat_in("launch", 1, [] { spin<<<1, 1>>>(20 * millisecond); });
        repeat_in("overlapped", 1, [] { usleep(10'000); });
        CHECK(cudaDeviceSynchronize());
        repeat_in("think", i < 5, [] { usleep(50'000); });
    }
}

void fault() {
    int* data = allocate(4);
    repeat_in("cleared", 1, [] { spin<<<1, 1>>>(1000); });
    CHECK(cudaDeviceSynchronize());
    repeat_in("innocent", 2, [&] { touch<<<1, 1>>>(data); });
    repeat_in("guilty", 1, [&] { out_of_bounds<<<2, 32>>>(data); });
    GPUSCOPE_SCOPE("wait");
    std::printf("%d\n", cudaDeviceSynchronize());
    std::printf("%d\n", cudaGetLastError());
}

void refused() {
    repeat_in("good", 1, [] { spin<<<1, 1>>>(100 * millisecond); });
    std::printf("%d\n", cudaStreamQuery(nullptr));
    repeat_in("too wide", 3, [] { touch<<<1, 4096>>>(nullptr); });
    std::printf("%d\n", cudaGetLastError());
    repeat_in("signal", 1, [] {
        std::printf("%d\n", cudaSignalExternalSemaphoresAsync(nullptr, nullptr, 1, nullptr));
    });
    std::printf("%d\n", cudaGetLastError());
}

}  // namespace

/// Any wait for the device between the two loops would never end.
static void held_by_host_function() {
    static std::atomic<bool> may_return{false};
    cudaStream_t held = nullptr, other = nullptr;
    CHECK(cudaStreamCreateWithFlags(&held, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    touch<<<1, 1>>>(nullptr);  // loading a kernel may wait for the device
    CHECK(cudaDeviceSynchronize());
    const auto await_host = [](void*) {
        while (!may_return) std::this_thread::yield();
    };
    CHECK(cudaLaunchHostFunc(held, await_host, nullptr));
    for (int i = 0; i < 4; ++i) touch<<<1, 1, 0, i % 2 ? held : other>>>(nullptr);
    may_return = true;
    CHECK(cudaStreamSynchronize(held));
    for (int i = 0; i < 4; ++i) spin<<<1, 1, 0, other>>>(1000);
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
    const std::map<std::string, void (*)()> scenarios{
        {"launches", launches},
        {"times", times},
        {"copy_waits", copy_waits},
        {"blocking_calls", blocking_calls},
        {"loading", loading},
        {"managed_memory", managed_memory},
        {"empty_graph", empty_graph},
        {"streams", streams},
        {"between_samples", between_samples},
        {"threads", threads},
        {"graph", graph},
        {"copies", copies},
        {"two_devices", two_devices},
        {"device_reset", device_reset},
        {"control", control},
        {"many", many},
        {"forks", forks},
        {"fault", fault},
        {"refused", refused},
        {"limits", limits},
        {"sleepy", sleepy},
        {"held_by_host_function", held_by_host_function},
        {"nothing", [] {}},
        {"exit_while_running", [] { spin<<<1, 1>>>(300 * millisecond); }},
        {"exit_long_before_the_end", [] { spin<<<1, 1>>>(3000 * millisecond); }},
        {"hide_devices", [] {
             setenv("CUDA_VISIBLE_DEVICES", "", 1);
             allocate(4);
         }}};
    scenarios.at(argc > 1 ? argv[1] : "")();
}
