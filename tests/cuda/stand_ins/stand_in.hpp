// Stand-ins for libcuda and libcupti, built against NVIDIA's own headers. They behave as an H200
// with driver 580 was seen to (fixtures/h200_calls.txt), and end the process on any breach of
// NVIDIA's contract. STAND_IN holds their settings, as `name=value` or `name`, separated by spaces:
//
//   fail=CALL:CODE[:N]  CALL returns CODE, from its Nth use on
//   hang=CALL, abort=CALL, divide=CALL
//   driver=13000, api=130001, devices=1, capability=90, holder=NAME
//   drop=N, lose=N, untimed=N   every Nth record is dropped, vanishes, or has no times
//   shuffle             records are held back, and delivered in random order
//   ids_need_api_records, nested_ids   correlation ids as NVIDIA documents or once gave them
//   unsupported=FIELD:LEVEL   for cuptiProfilerDeviceSupported
//   profiler_zeroes_times, extra_range   other ways for the range profiler to behave
//   units=100, unit_threads=2048, unit_shared=233472, slow_allocation
//   tcc=1, watch_loader_lock   on Windows
//   first_id=N          correlation ids go on from there
//   own_thread          CUPTI starts a thread that never ends
//   integrated=1        the GPU shares its memory with the host
//   other_capability=N  that of every device but the first
//   mps=1               the GPU is shared through MPS
//   chip=NAME, unreadable_availability   see cupti_profiler.cpp
//   slow_profiler       setting the range profiler up takes 0.3 s
//   no_injection        CUDA_INJECTION64_PATH is ignored
//   trace               print each callback
#pragma once

#include <cupti.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace stand_in {

/// What a device does. A zero start means "when the stream is free", and `end` is then a duration.
struct work {
    CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    std::string name;
    std::uint32_t device = 0, stream = 7;
    std::uint64_t start = 0, end = 1000;
    int grid[3] = {1, 1, 1}, block[3] = {32, 1, 1};
    int registers = 16, shared_bytes = 0;
    /// Blocks in a cluster, and how many clusters fit the device.
    unsigned cluster = 0, max_clusters = 0;
    /// How long the kernels that it launches outlast it.
    std::uint64_t children_ns = 0;
    int copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    bool pageable = false;
    std::uint64_t bytes = 0, batch = 1;
    bool faults = false;
    bool is_cooperative = false;
    /// It runs until `open_gates`, as a collective does until its peer comes.
    bool awaits_peer = false;
    /// By a metric's name without its endings.
    std::map<std::string, double> counters;
    /// Its record stays unfinished for this long.
    std::chrono::milliseconds real_time{0};

    std::uint32_t correlation_id = 0;
    std::uint64_t node_id = 0;
    std::chrono::steady_clock::time_point finished_at;
};

struct named_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char* name;
};

/// Every call in NVIDIA's headers, and some of later releases.
const std::vector<named_call>& named_calls();

// For test programs.

/// Adds to what the calling thread's next launch, copy or graph does.
void plan(const work& next);
/// Takes it all back.
std::vector<work> take_plan();
/// Runs the planned work with no call, as if it had been launched before tracing began.
void run_unannounced();
/// Makes the calling thread's next driver call return `code`.
void refuse_next(int code);
/// Gives cuStreamWaitValue32 its value, and ends host functions and collectives that wait.
void open_gates();
/// Makes the calling thread's next driver call take that long, on a staged clock too. With `inner`,
/// it spends the time in that call.
void delay_next(std::chrono::nanoseconds time, const std::string& inner = "");
/// Makes one of `named_calls`, with `stream` as its first parameter and zeroes for the rest. It
/// does the planned work, and begins or ends a capture if its name says so.
int call_by_name(const std::string& name, CUstream stream = nullptr);
/// Passes on a callback that a real CUPTI once made.
void replay_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
void report_fatal_error();
/// Makes the calling thread read `ns` from the clock of the records; 0 for the real time.
void set_clock(std::uint64_t ns);

// Between the two libraries.

[[noreturn]] void breach(const std::string& what);
bool is_loaded(const std::string& name);
/// Calls the library that CUDA_INJECTION64_PATH names.
void inject();
bool under_loader_lock();
bool has(const std::string& name);
std::string setting(const std::string& name);
int number(const std::string& name, int fallback);
/// Hangs or crashes if the settings say so; otherwise the code that `call` must fail with, or 0.
int injected_failure(const char* call);

struct hooks {
    std::function<void(CUpti_CallbackDomain, CUpti_CallbackId, const void*)> callback;
    std::function<void(const work&)> executed;
    std::function<std::uint64_t()> clock;
    std::function<bool()> keeps_records, watches_launches;
    std::function<bool()> gives_ids = [] { return true; };
};

hooks& tool();
std::uint64_t clock_ns();
bool driver_has_exited();
/// This process was forked after cuInit.
bool driver_is_the_parents();
bool any_context_faulted();
bool any_capture_open();
/// As a context's synchronisation does, for `call`.
void wait_for_context(const char* call);
/// Set while a tool that never subscribes calls CUPTI.
bool& is_other_tool();
std::uint32_t device_of(CUcontext context);
/// The domain of the callback that this thread is in, or CUPTI_CB_DOMAIN_INVALID.
CUpti_CallbackDomain enclosing_callback();

}  // namespace stand_in
