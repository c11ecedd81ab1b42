// The stand-in for the CUDA driver.
#include <unistd.h>

#include "driver.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace stand_in {
namespace {

using clock = std::chrono::steady_clock;
constexpr int max_devices = 4;

struct context_state {
    std::atomic<bool> exists{false};
    std::atomic<bool> will_fault{false};
    std::atomic<bool> faulted{false};
};

struct driver_state {
    std::mutex mutex;
    context_state contexts[max_devices];
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> stream_free_at;
    clock::time_point busy_until;
    std::atomic<int> init_result{CUDA_ERROR_NOT_INITIALIZED};
    std::atomic<bool> exited{false};
    std::atomic<int> initialised_in{0};
    std::atomic<std::uint32_t> last_id{
        static_cast<std::uint32_t>(std::stoul("0" + setting("first_id")))};
    std::atomic<CUdeviceptr> next_address{1 << 20};
};

driver_state& driver() {
    static auto* const state = new driver_state;
    return *state;
}

// Never destroyed: MinGW frees a thread's variables before it runs their destructors. They use
// malloc, since a test makes operator new throw, which here would end the process.
thread_local std::vector<work>& planned =
    *new (std::malloc(sizeof(std::vector<work>))) std::vector<work>;
thread_local std::string& delay_inside = *new (std::malloc(sizeof(std::string))) std::string;
thread_local std::chrono::nanoseconds delay{0};
thread_local int refusal = 0;
thread_local std::uint64_t staged_ns = 0;
thread_local int depth = 0;
thread_local std::uint32_t correlation_id = 0;
thread_local CUpti_CallbackDomain callback_domain = CUPTI_CB_DOMAIN_INVALID;

context_state& context() { return driver().contexts[current_device]; }
CUcontext context_handle() {
    return context().exists ? reinterpret_cast<CUcontext>(&context()) : nullptr;
}

void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    if (!tool().callback) return;
    const CUpti_CallbackDomain outer = std::exchange(callback_domain, domain);
    tool().callback(domain, id, data);
    callback_domain = outer;
}

void execute(std::vector<work> all, std::uint32_t id) {
    for (work& each : all) {
        {
            const std::lock_guard held(driver().mutex);
            if (each.start == 0) {
                std::uint64_t& free_at = driver().stream_free_at[{each.device, each.stream}];
                each.start = std::max(free_at, clock_ns());
                free_at = each.end += each.start;
            }
            each.finished_at = clock::now() + each.real_time;
            driver().busy_until = std::max(driver().busy_until, each.finished_at);
        }
        each.correlation_id = id;
        if (each.faults) context().will_fault = true;
        if (tool().executed) tool().executed(each);
    }
}

int submit(CUstream stream, std::vector<work> all) {
    if (context().faulted) return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (capture(stream, all)) return CUDA_SUCCESS;
    for (const work& each : all) {
        if (each.awaits_peer) hold(stream);
    }
    execute(std::move(all), correlation_id);
    return CUDA_SUCCESS;
}

/// Sleeping would overshoot the short ones.
void take_delay() {
    if (!delay_inside.empty()) {
        call_by_name(std::exchange(delay_inside, {}));
        return;
    }
    const auto end = clock::now() + delay;
    if (staged_ns) staged_ns += static_cast<std::uint64_t>(delay.count());
    if (std::exchange(delay, {}) > std::chrono::milliseconds(2)) std::this_thread::sleep_until(end);
    while (clock::now() < end) {
    }
}

int launch(CUstream stream, unsigned threads) {
    if (planned.empty()) planned.emplace_back().name = "kernel";
    return threads > 1024 ? CUDA_ERROR_INVALID_VALUE : submit_planned(stream);
}

int wait(const CUstream* only = nullptr) {
    if (only ? is_held(*only) : context_is_held())
        breach("a stream was waited for that is itself waiting for the host");
    if (any_capture_open()) breach("a wait while a stream is being captured");
    std::this_thread::sleep_until(busy_until());
    if (context().will_fault) context().faulted = true;
    return context().faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

}  // namespace

int submit_planned(CUstream stream) { return submit(stream, std::exchange(planned, {})); }

CUresult driver_call(const api_call& call, const std::function<int()>& body) {
    const int injected = injected_failure(call.name);
    if (driver().exited) return CUDA_ERROR_DEINITIALIZED;
    if (driver().init_result != CUDA_SUCCESS)
        return static_cast<CUresult>(driver().init_result.load());
    return static_cast<CUresult>(run_call(call, [&] {
        if (delay.count()) take_delay();
        const int refused = injected ? injected : take_refusal();
        return refused ? refused : body();
    }));
}

void announce_resource(CUpti_CallbackIdResource id, CUstream stream, CUpti_GraphData* graph) {
    CUpti_ResourceData data{};
    data.context = context_handle();
    data.resourceHandle.stream = stream;
    data.resourceDescriptor = graph;
    call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

clock::time_point busy_until() {
    const std::lock_guard held(driver().mutex);
    return driver().busy_until;
}

void wait_for_context(const char* call) {
    if (context_is_held())
        breach(std::string(call) + " waits for a stream that is itself waiting for the host");
    if (any_capture_open()) breach(std::string(call) + " waits for the device during a capture");
    std::this_thread::sleep_until(busy_until());
}

bool& is_other_tool() {
    static thread_local bool is = false;
    return is;
}

hooks& tool() {
    static auto* const installed = new hooks;
    return *installed;
}

void plan(const work& next) { planned.push_back(next); }
std::vector<work> take_plan() { return std::exchange(planned, {}); }
void run_unannounced() { execute(std::exchange(planned, {}), ++driver().last_id); }
void set_clock(std::uint64_t ns) { staged_ns = ns; }

std::uint64_t clock_ns() {
    if (tool().clock) return tool().clock();
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    return staged_ns ? staged_ns : static_cast<std::uint64_t>(now.count());
}

void delay_next(std::chrono::nanoseconds time, const std::string& inner) {
    delay = time;
    delay_inside = inner;
}

void refuse_next(int code) { refusal = code; }
int take_refusal() { return std::exchange(refusal, 0); }
bool driver_has_exited() { return driver().exited; }
bool driver_is_the_parents() {
    return driver().initialised_in && driver().initialised_in != getpid();
}
CUpti_CallbackDomain enclosing_callback() { return callback_domain; }

bool any_context_faulted() {
    return std::any_of(std::begin(driver().contexts), std::end(driver().contexts),
                       [](const context_state& each) { return each.faulted.load(); });
}

std::uint32_t device_of(CUcontext handle) {
    return static_cast<std::uint32_t>(reinterpret_cast<context_state*>(handle) - driver().contexts);
}

void replay_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    call_back(domain, id, data);
}

void report_fatal_error() {
    CUpti_StateData data{};
    data.notification = {CUPTI_ERROR_HARDWARE, "the stand-in gave up"};
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
}

int start_runtime() {
    CUcontext unused = nullptr;
    const CUresult result = cuInit(0);
    return result || context().exists ? result : cuDevicePrimaryCtxRetain(&unused, current_device);
}

int run_call(const api_call& call, const std::function<int()>& body) {
    const bool is_wait =
        std::strstr(call.name, "CtxSynchronize") || std::strstr(call.name, "StreamSynchronize");
    const bool in_api_callback = callback_domain == CUPTI_CB_DOMAIN_DRIVER_API ||
                                 callback_domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    if (callback_domain != CUPTI_CB_DOMAIN_INVALID && !(is_wait && in_api_callback)) {
        breach(std::string(call.name) + " was called from a callback");
    }
    if (depth++ == 0 || has("nested_ids"))
        correlation_id = tool().gives_ids() ? ++driver().last_id : 0;
    if (has("trace")) std::printf(" %s(", call.name);

    // On the heap, so that a sanitizer sees any use of it after the callback.
    const std::vector<char> symbol = [&] {
        const std::string name = planned.empty() ? "kernel" : planned.front().name;
        return call.launches_kernel
                   ? std::vector<char>(name.c_str(), name.c_str() + name.size() + 1)
                   : std::vector<char>();
    }();
    std::uint64_t shared_word = 0;
    CUpti_CallbackData data{};
    data.callbackSite = CUPTI_API_ENTER;
    data.functionName = call.name;
    data.functionParams = call.params;
    data.symbolName = call.launches_kernel ? symbol.data() : reinterpret_cast<const char*>(8);
    data.context = context_handle();
    data.correlationData = &shared_word;
    data.correlationId = correlation_id;
    call_back(call.domain, call.id, &data);

    int result = body();
    if (depth == 1) planned.clear();
    data.callbackSite = CUPTI_API_EXIT;
    data.functionReturnValue = &result;
    data.context = context_handle();
    call_back(call.domain, call.id, &data);
    if (has("trace")) std::printf(result ? " =%d)%s" : "%.0d)%s", result, depth == 1 ? "\n" : "");
    --depth;
    return result;
}

}  // namespace stand_in

using namespace stand_in;

CUresult cuDriverGetVersion(int* version) {
    const int injected = injected_failure("cuDriverGetVersion");
    if (!injected) *version = number("driver", 13000);
    return static_cast<CUresult>(injected);
}

CUresult cuGetErrorName(CUresult code, const char** name) {
    *name = code == CUDA_ERROR_INVALID_VALUE     ? "CUDA_ERROR_INVALID_VALUE"
            : code == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                 : nullptr;
    const int injected = injected_failure("cuGetErrorName");
    return injected ? static_cast<CUresult>(injected)
           : *name  ? CUDA_SUCCESS
                    : CUDA_ERROR_INVALID_VALUE;
}

/// No callback tells of it, whether it fails or not.
CUresult cuInit(unsigned) {
    static std::once_flag once;
    std::call_once(once, [] {
        if (has("forbid_init")) breach("cuInit was called for a program that never did");
        driver().initialised_in = getpid();
        inject();
        driver().init_result = injected_failure("cuInit");
        std::atexit([] { driver().exited = true; });
        if (driver().init_result == CUDA_SUCCESS)
            announce_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
    });
    return driver().exited ? CUDA_ERROR_DEINITIALIZED
                           : static_cast<CUresult>(driver().init_result.load());
}

CUresult cuDeviceGetCount(int* count) {
    DRIVER_CALL(cuDeviceGetCount, false, (*count = number("devices", 1), 0), count);
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
    DRIVER_CALL(cuDeviceGetName, false,
                (std::snprintf(name, static_cast<size_t>(size), "Stand-in GPU"), 0), name, size,
                device);
}

/// It follows a CUDA_VISIBLE_DEVICES of single digits, such as 2,0.
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
    const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const size_t place = 2 * static_cast<size_t>(device);
    const int gpu = visible && std::strlen(visible) > place ? visible[place] - '0' : device;
    DRIVER_CALL(cuDeviceGetUuid_v2, false, (std::memset(uuid, 0xa0 + gpu, sizeof *uuid), 0), uuid,
                device);
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    const int first = number("capability", 90);
    const int capability = device ? number("other_capability", first) : first;
    const std::map<CUdevice_attribute, int> known{
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, number("units", 100)},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, number("unit_threads", 2048)},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, number("unit_shared", 233472)},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, number("integrated", 0)},
        {CU_DEVICE_ATTRIBUTE_TCC_DRIVER, number("tcc", 0)},
        {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, number("mps", 0)},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'000'000},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'000'000},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 8000}};
    DRIVER_CALL(cuDeviceGetAttribute, false, (*value = known.at(attribute), 0), value, attribute,
                device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
    const auto retain = [&] {
        current_device = device;
        if (!context().exists.exchange(true))
            announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
        *handle = context_handle();
        return 0;
    };
    DRIVER_CALL(cuDevicePrimaryCtxRetain, false, retain(), handle, device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    DRIVER_CALL(cuDevicePrimaryCtxGetState, false,
                (*flags = 0, *active = driver().contexts[device].exists, 0), device, flags, active);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    const auto reset = [] {
        announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
        drop_streams_of_context();
        context().exists = context().will_fault = context().faulted = false;
        return 0;
    };
    DRIVER_CALL(cuDevicePrimaryCtxReset_v2, false, reset(), device);
}

CUresult cuCtxSetCurrent(CUcontext handle) { DRIVER_CALL(cuCtxSetCurrent, false, 0, handle); }
CUresult cuModuleLoadData(CUmodule* code, const void* image) {
    DRIVER_CALL(cuModuleLoadData, false, 0, code, image);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule code, const char* name) {
    DRIVER_CALL(cuModuleGetFunction, false, 0, function, code, name);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream,
                        void** arguments, void** extra) {
    DRIVER_CALL(cuLaunchKernel, true, launch(stream, bx * by * bz), f, gx, gy, gz, bx, by, bz,
                shared, stream, arguments, extra);
}

extern "C" CUresult cuLaunchKernel_ptsz(CUfunction f, unsigned gx, unsigned gy, unsigned gz,
                                        unsigned bx, unsigned by, unsigned bz, unsigned shared,
                                        CUstream stream, void** arguments, void** extra) {
    DRIVER_CALL(cuLaunchKernel_ptsz, true, launch(stream, bx * by * bz), f, gx, gy, gz, bx, by, bz,
                shared, stream, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                   unsigned by, unsigned bz, unsigned shared, CUstream stream,
                                   void** arguments) {
    if (!planned.empty()) planned.front().is_cooperative = true;
    DRIVER_CALL(cuLaunchCooperativeKernel, true, launch(stream, bx * by * bz), f, gx, gy, gz, bx,
                by, bz, shared, stream, arguments);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** arguments,
                          void** extra) {
    DRIVER_CALL(cuLaunchKernelEx, true, launch(config->hStream, config->blockDimX), config, f,
                arguments, extra);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    DRIVER_CALL(cuMemcpy, false, wait() ? CUDA_ERROR_ILLEGAL_ADDRESS : submit_planned(nullptr), to,
                from, bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    DRIVER_CALL(cuMemcpyAsync, false, submit_planned(stream), to, from, bytes, stream);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    DRIVER_CALL(cuMemcpyDtoD_v2, false, submit_planned(nullptr), to, from, bytes);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
    const bool blocks = !planned.empty() && planned.front().pageable;
    DRIVER_CALL(cuMemcpyDtoHAsync_v2, false,
                blocks && wait() ? CUDA_ERROR_ILLEGAL_ADDRESS : submit_planned(stream), to, from,
                bytes, stream);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
    DRIVER_CALL(cuMemCreate, false, (*handle = 1, 0), handle, bytes, properties,
                flags);  // reused at once
}

CUresult cuMemMap(CUdeviceptr at, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    DRIVER_CALL(cuMemMap, false, 0, at, bytes, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr at, size_t bytes) { DRIVER_CALL(cuMemUnmap, false, 0, at, bytes); }
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    DRIVER_CALL(cuMemRelease, false, 0, handle);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    DRIVER_CALL(cuMemsetD8Async, false, submit_planned(stream), to, value, count, stream);
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
    const auto allocate = [&] {
        if (has("slow_allocation")) std::this_thread::sleep_for(std::chrono::microseconds(100));
        *address = driver().next_address += 512;
        return 0;
    };
    DRIVER_CALL(cuMemAlloc_v2, false, allocate(), address, bytes);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    DRIVER_CALL(cuMemFreeAsync, false, 0, address, stream);
}
CUresult cuMemFree_v2(CUdeviceptr address) { DRIVER_CALL(cuMemFree_v2, false, 0, address); }
CUresult cuCtxSynchronize_v2(CUcontext handle) {
    DRIVER_CALL(cuCtxSynchronize_v2, false, wait(), handle);
}
CUresult cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }
CUresult cuStreamSynchronize(CUstream stream) {
    DRIVER_CALL(cuStreamSynchronize, false, wait(&stream), stream);
}

/// Takes a captured graph as it is, or a small number for the planned work.
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
    const auto* const captured = reinterpret_cast<std::uintptr_t>(graph) < 4096
                                     ? nullptr
                                     : reinterpret_cast<std::vector<work>*>(graph);
    DRIVER_CALL(cuGraphLaunch, false, captured ? submit(stream, *captured) : submit_planned(stream),
                graph, stream);
}

CUresult cuSignalExternalSemaphoresAsync(const CUexternalSemaphore* semaphores,
                                         const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS* values,
                                         unsigned count, CUstream stream) {
    DRIVER_CALL(cuSignalExternalSemaphoresAsync, false, 0, semaphores, values, count, stream);
}
