// An instrumented CUDA program over the stand-ins, which does what its standard input says: one
// command a line, as a verb and tab-separated `key=value` fields. It prints each failing call.
#include <cuda_runtime_api.h>

#if !defined(_WIN32)
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <gpuscope/report.hpp>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "logged_callbacks.hpp"

extern "C" decltype(cuLaunchKernel) cuLaunchKernel_ptsz;

namespace {

stand_in::work work_of(const command& c, CUpti_ActivityKind kind) {
    stand_in::work w;
    w.kind = c.get("kind", c.get("copy_kind", 0) == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP
                               ? CUPTI_ACTIVITY_KIND_MEMCPY2
                               : kind);
    w.name = c.text("name");
    w.device = c.get("device", 0U);
    w.stream = c.get("stream", 0U);
    w.start = c.get("start", w.start);
    w.end = w.start + c.get("ns", w.end);
    const char* const keys[] = {"gx", "gy", "gz", "bx", "by", "bz"};
    for (int i = 0; i < 3; ++i) {
        w.grid[i] = c.get(keys[i], w.grid[i]);
        w.block[i] = c.get(keys[i + 3], w.block[i]);
    }
    w.registers = c.get("registers", w.registers);
    w.cluster = c.get("cluster", 0U);
    w.max_clusters = c.get("max_clusters", 0U);
    w.children_ns = c.get("children_ns", w.children_ns);
    w.shared_bytes = c.get("shared", 0);
    w.copy_kind = c.get("copy_kind", w.copy_kind);
    w.pageable = c.get("pageable", false);
    w.bytes = c.get("bytes", w.bytes);
    w.batch = c.get("batch", w.batch);
    for (const auto& [key, value] : c.fields) {
        if (key.find("__") != std::string::npos) w.counters[key] = std::stod(value);
    }
    w.faults = c.get("faults", false);
    w.awaits_peer = c.get("awaits_peer", false);
    w.real_time = std::chrono::milliseconds(c.get("real_ms", 0));
    return w;
}

int launch(const command& c) {
    const stand_in::work w = work_of(c, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    stand_in::plan(w);
    const auto extent = [](const int* v) {
        return dim3(unsigned(v[0]), unsigned(v[1]), unsigned(v[2]));
    };
    const dim3 g = extent(w.grid), b = extent(w.block);
    const cudaLaunchConfig_t config{g, b, 0, c.stream(), nullptr, 0};
    const std::string api = c.text("api");
    auto* const f = reinterpret_cast<CUfunction>(std::hash<std::string>()(w.name));
    if (api == "cooperative") return cudaLaunchCooperativeKernel(f, g, b, nullptr, 0, c.stream());
    if (api == "ex") return cudaLaunchKernelExC(&config, f, nullptr);
    if (api.empty()) return cudaLaunchKernel(f, g, b, nullptr, 0, c.stream());
    return (api == "per_thread" ? cuLaunchKernel_ptsz : cuLaunchKernel)(
        f, g.x, g.y, g.z, b.x, b.y, b.z, 0, c.stream(), nullptr, nullptr);
}

int transfer(const command& c) {
    const stand_in::work w =
        work_of(c, c.verb == "memset" ? CUPTI_ACTIVITY_KIND_MEMSET : CUPTI_ACTIVITY_KIND_MEMCPY);
    stand_in::plan(w);
    if (c.verb == "memset") return cudaMemsetAsync(nullptr, 0, w.bytes, c.stream());
    if (c.fields.count("height")) {
        CUDA_MEMCPY2D rectangle{};
        rectangle.WidthInBytes = w.bytes;
        rectangle.Height = c.get<size_t>("height", 0);
        return cuMemcpy2DAsync(&rectangle, c.stream());
    }
    if (c.get("listed", false)) {
        size_t sizes[] = {0, w.bytes};
        return cuMemcpyBatchAsync(nullptr, nullptr, sizes, 2, nullptr, nullptr, 0, c.stream());
    }
    const auto kind = c.get("asked_kind", cudaMemcpyDefault);
    return c.verb == "copy" ? cudaMemcpyAsync(nullptr, nullptr, w.bytes, kind, c.stream())
                            : cudaMemcpy(nullptr, nullptr, w.bytes, kind);
}

#if !defined(_WIN32)
/// The child launches a kernel and exits normally.
int fork_and_wait() {
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        GPUSCOPE_SCOPE("child");
        gpuscope::snapshot();
        std::exit(cudaDeviceSynchronize());
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
}

/// The child performs the rest of the script.
int hand_over_to_child() {
    std::fflush(stdout);
    if (fork() == 0) return 0;
    wait(nullptr);
    std::exit(7);
}
#endif

// Never destroyed: MinGW frees a thread's variables before it runs their destructors.
thread_local auto& scopes = *new std::vector<std::unique_ptr<gpuscope::scope>>;
std::map<std::string, void*> allocations;
cudaGraph_t captured = nullptr;
CUgraphExec ready = nullptr;

/// The memory lives on by its mapping alone.
int grow_pool(const command& c) {
    CUmemAllocationProp properties{};
    CUmemGenericAllocationHandle handle = 0;
    const auto bytes = c.get<size_t>("bytes", 0);
    properties.location.type =
        c.get("host", false) ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_DEVICE;
    if (c.get("fabric", false)) properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_FABRIC;
    return cuMemCreate(&handle, bytes, &properties, 0) ||
           cuMemMap(c.get("to", 0ULL), bytes, 0, handle, 0) || cuMemRelease(handle);
}

int allocate_from_pool(const command& c) {
    CUmemPoolProps properties{};
    properties.allocType =
        c.get("managed", false) ? CU_MEM_ALLOCATION_TYPE_MANAGED : CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type =
        c.get("host", false) ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_DEVICE;
    auto* pool = reinterpret_cast<CUmemoryPool>(&allocations);  // reused at once
    CUdeviceptr address = 0;
    return (c.get("default", false)
                ? cuMemGetDefaultMemPool(&pool, &properties.location, properties.allocType)
                : cuMemPoolCreate(&pool, &properties)) ||
           cuMemAllocFromPoolAsync(&address, c.get<size_t>("bytes", 0), pool, c.stream());
}

/// Launches the planned work, or else the latest capture or instantiation. No real graph comes from
/// nowhere, so a capture goes before the first that is planned.
int launch_graph(const command& c) {
    if (c.get("ready", false)) return cudaGraphLaunch(ready, c.stream());
    static bool has_captured = false;
    const std::vector<stand_in::work> planned = stand_in::take_plan();
    if (!planned.empty() && !std::exchange(has_captured, true)) {
        cudaGraph_t unused = nullptr;
        cudaStreamBeginCapture(c.stream(), cudaStreamCaptureModeGlobal);
        cudaMemsetAsync(nullptr, 0, 1, c.stream());
        cudaStreamEndCapture(c.stream(), &unused);
    }
    for (const stand_in::work& each : planned) stand_in::plan(each);
    const auto handle = c.get("handle", reinterpret_cast<std::uintptr_t>(captured));
    return cudaGraphLaunch(reinterpret_cast<cudaGraphExec_t>(handle), c.stream());
}

int poll(const command& c) {
    const std::chrono::milliseconds pause(c.get("ms", 0));
    while (cudaStreamQuery(c.stream()) == cudaErrorNotReady) std::this_thread::sleep_for(pause);
    return 0;
}

/// Negative for another verb.
int call_on_resource(const command& c) {
    CUdeviceptr address = 0;
    CUcontext context = nullptr;
    if (c.verb == "pool_malloc") return allocate_from_pool(c);
    if (c.verb == "managed_malloc") return cuMemAllocManaged(&address, 4, CU_MEM_ATTACH_GLOBAL);
    if (c.verb == "retain") return cuDevicePrimaryCtxRetain(&context, 0);
    if (c.verb == "clone_graph") return cuGraphClone(&captured, captured);
    if (c.verb == "update_graph") return cuGraphExecUpdate(ready, captured, nullptr);
    if (c.verb == "destroy_graph") return cuGraphDestroy(captured);
    if (c.verb == "destroy_ready") return cuGraphExecDestroy(ready);
    if (c.verb != "instantiate") return -1;
    return cuGraphInstantiateWithFlags(
        &ready, captured,
        c.get("for_device", false) ? CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH : 0);
}

/// Negative for another verb.
int call_on_stream(const command& c) {
    const std::string& verb = c.verb;
    cudaStream_t stream = c.stream();
    auto* const event = reinterpret_cast<CUevent>(0x10000 + c.get<std::uintptr_t>("event", 0) * 16);
    CUstreamBatchMemOpParams batch[2] = {{CU_STREAM_MEM_OP_WRITE_VALUE_32},
                                         {CU_STREAM_MEM_OP_WAIT_VALUE_32}};
    if (verb == "create_stream") return cuStreamCreate(&stream, 0);
    if (verb == "destroy_stream") return cuStreamDestroy(stream);
    if (verb == "gate") return cuStreamWaitValue32(stream, 0, 1, 0);
    if (verb == "batch") return cuStreamBatchMemOp(stream, c.get("waits", false) ? 2 : 1, batch, 0);
    if (verb == "waiting_function") return cuLaunchHostFunc(stream, nullptr, nullptr);
    if (verb == "printing_function")
        return cuLaunchHostFunc(
            stream, [](void*) { std::puts("host function"); }, nullptr);
    if (verb == "record") return cuEventRecord(event, stream);
    if (verb == "follow") return cuStreamWaitEvent(stream, event, 0);
    if (verb == "event_sync") return cuEventSynchronize(event);
    if (verb == "event_query") return cuEventQuery(event);
    if (verb == "free_async")
        return cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(allocations.at(c.text("name"))),
                              stream);
    if (verb == "poll") return poll(c);
    return verb == "call" ? stand_in::call_by_name(c.text("name"), stream) : -1;
}

int call_cuda(const command& c) {
    if (const int code = call_on_stream(c); code >= 0) return code;
    if (const int code = call_on_resource(c); code >= 0) return code;
    const std::string& verb = c.verb;
    if (verb == "launch") return launch(c);
    if (verb == "copy" || verb == "blocking_copy" || verb == "memset") return transfer(c);
    if (verb == "set_device") return cudaSetDevice(c.get("device", 0));
    if (verb == "malloc")
        return cudaMalloc(&allocations[c.text("name")], c.get<size_t>("bytes", 4));
    if (verb == "free") return cudaFree(allocations.at(c.text("name")));
    if (verb == "grow_pool") return grow_pool(c);
    if (verb == "unmap") return cuMemUnmap(c.get("to", 0ULL), c.get<size_t>("bytes", 0));
    if (verb == "sync_context")
        return cuCtxSynchronize_v2(reinterpret_cast<CUcontext>(c.get<std::uintptr_t>("handle", 0)));
    if (verb == "sync") return cudaDeviceSynchronize();
    if (verb == "stream_sync") return cudaStreamSynchronize(c.stream());
    if (c.get("busy", false)) stand_in::refuse_next(cudaErrorNotReady);
    if (verb == "query") return cudaStreamQuery(c.stream());
    if (verb == "last_error") return cudaGetLastError();
    if (verb == "device_reset") return cudaDeviceReset();
    if (verb == "begin_capture")
        return cudaStreamBeginCapture(c.stream(), cudaStreamCaptureModeGlobal);
    if (verb == "end_capture") return cudaStreamEndCapture(c.stream(), &captured);
    if (verb == "graph") return launch_graph(c);
    if (verb == "signal") return cudaSignalExternalSemaphoresAsync(nullptr, nullptr, 1, c.stream());
#if !defined(_WIN32)
    if (verb == "fork") return fork_and_wait();
    if (verb == "hand_over") return hand_over_to_child();
    if (verb == "terminate") return std::raise(SIGTERM);
#endif
    stand_in::breach("no such command: " + verb);
}

void await_tracing_off(const command&) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    const char* const mode = std::getenv("GPUSCOPE");
    const bool needs_callbacks = mode && std::strstr(mode, "sync");
    while (stand_in::tool().keeps_records() ||
           (stand_in::tool().watches_launches() && !needs_callbacks)) {
        if (std::chrono::steady_clock::now() > end) stand_in::breach("tracing stays on");
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // for the rest of the switch
}

void print_tracing(const command&) {
    std::printf("%srecords, %scallbacks\n", stand_in::tool().keeps_records() ? "" : "no ",
                stand_in::tool().watches_launches() ? "" : "no ");
}

void name_thread([[maybe_unused]] const command& c) {
#if !defined(_WIN32)
    pthread_setname_np(pthread_self(), c.text("name").c_str());
#endif
}

void perform(const command& c) {
    static const std::map<std::string, void (*)(const command&)> steps{
        {"enter",
         [](const command& own) { scopes.emplace_back(new gpuscope::scope{own.text("name")}); }},
        {"leave", [](const command& own) { scopes.erase(scopes.end() - 1 - own.get("under", 0)); }},
        {"name_thread", name_thread},
        {"declare",
         [](const command& own) {
             gpuscope::declare_work(own.get("bytes", 0LL), own.get("flops", 0LL));
         }},
        {"pause", [](const command&) { gpuscope::pause(); }},
        {"resume", [](const command&) { gpuscope::resume(); }},
        {"reset", [](const command&) { gpuscope::reset(); }},
        {"finish", [](const command&) { gpuscope::finish(); }},
        {"finish_later",
         [](const command& own) {
             std::thread([delay = std::chrono::milliseconds(own.get("ms", 0))] {
                 std::this_thread::sleep_for(delay);
                 gpuscope::finish();
             }).detach();
         }},
        {"snapshot", [](const command&) { std::cout << gpuscope::snapshot().json(); }},
        {"plan",
         [](const command& own) {
             stand_in::plan(work_of(own, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
         }},
        {"await_tracing_off", await_tracing_off},
        {"print_tracing", print_tracing},
        {"logged_call", replay_call},
        {"logged_node", replay_node},
        {"logged_update", replay_update},
        {"logged_record", replay_record},
        {"unannounced", [](const command&) { stand_in::run_unannounced(); }},
        {"refuse", [](const command& own) { stand_in::refuse_next(own.get("code", 1)); }},
        {"open_gates", [](const command&) { stand_in::open_gates(); }},
        {"fatal", [](const command&) { stand_in::report_fatal_error(); }},
        {"sleep",
         [](const command& own) {
             std::this_thread::sleep_for(std::chrono::milliseconds(own.get("ms", 0)));
         }},
        {"step_clock",
         [](const command& own) {
             putenv(strdup(("STAND_IN_CLOCK_STEP=" + own.text("s")).c_str()));
         }},
        {"quit",
         [](const command&) {
             std::cout.flush();
             std::_Exit(7);
         }},
        {"abort", [](const command&) { std::abort(); }}};
    if (c.fields.count("at")) {
        static const auto first = std::chrono::steady_clock::now();
        const auto due = first + std::chrono::nanoseconds(c.get("at", 0LL));
        while (std::chrono::steady_clock::now() < due) std::this_thread::yield();
    }
    stand_in::set_clock(c.get("clock", 0ULL));
    const auto step = steps.find(c.verb);
    for (int i = c.get("times", 1); i > 0; --i) {
        stand_in::delay_next(std::chrono::nanoseconds(c.get("takes", 0LL)), c.text("inside"));
        if (step != steps.end()) {
            step->second(c);
        } else if (const int code = call_cuda(c)) {
            std::printf("%s failed with %d\n", c.verb.c_str(), code);
        }
    }
}

/// Takes turns with the main thread, so that the order of commands is that of the input. Later ones
/// do not wait for one that has `meanwhile`, unless they are for the same thread.
class worker {
public:
    ~worker() {
        run({});
        thread_.join();
    }

    void run(const command& next) {
        std::unique_lock held(mutex_);
        changed_.wait(held, [&] { return !next_; });
        next_ = next;
        changed_.notify_all();
        if (!next.get("meanwhile", false)) changed_.wait(held, [&] { return !next_; });
    }

private:
    void serve() {
        std::unique_lock held(mutex_);
        for (bool more = true; more; changed_.notify_all()) {
            changed_.wait(held, [&] { return next_.has_value(); });
            more = !next_->verb.empty();
            if (more) perform(*next_);
            next_.reset();
        }
        while (!scopes.empty()) scopes.pop_back();
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::optional<command> next_;
    std::thread thread_{&worker::serve, this};
};

}  // namespace

int main() {
    std::map<int, worker> workers;
    for (std::string line; std::getline(std::cin, line);) {
        const command next = parse(line);
        const int thread = next.get("thread", 0);
        thread ? workers[thread].run(next) : perform(next);
    }
    while (!scopes.empty()) scopes.pop_back();
    std::puts("done");
    return 7;
}
