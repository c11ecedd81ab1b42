// The stand-in for CUPTI: activity records, delivered late and from another thread.
#if !defined(_WIN32)
#include <unistd.h>

#include <dlfcn.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "cupti.hpp"

using namespace stand_in;

namespace {

using kernel_record = CUpti_ActivityKernel10;

struct buffer {
    std::uint8_t* data = nullptr;
    size_t size = 0;
    size_t used = 0;
    std::vector<work> contents;
};

struct activity_state {
    std::mutex mutex;
    CUpti_BuffersCallbackRequestFunc request = nullptr;
    CUpti_BuffersCallbackCompleteFunc complete = nullptr;
    std::deque<buffer> buffers;
    std::vector<work> held_back;
    std::set<std::uint8_t*> lent;
    std::atomic<bool> enabled[CUPTI_ACTIVITY_KIND_COUNT] = {};
    std::atomic<size_t> dropped{0};
    int count = 0;
    std::minstd_rand random;
};

activity_state& activity() {
    static auto* const state = new activity_state;
    return *state;
}

thread_local bool in_buffer_callback = false;

size_t size_of(CUpti_ActivityKind kind) {
    switch (kind) {
        case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return sizeof(kernel_record);
        case CUPTI_ACTIVITY_KIND_MEMCPY: return sizeof(CUpti_ActivityMemcpy6);
        case CUPTI_ACTIVITY_KIND_MEMCPY2: return sizeof(CUpti_ActivityMemcpyPtoP4);
        case CUPTI_ACTIVITY_KIND_MEMSET: return sizeof(CUpti_ActivityMemset4);
        default: return sizeof(CUpti_ActivityAPI);
    }
}

template <class Record>
Record& write_common(std::uint8_t* at, const work& done) {
    Record& record = *new (at) Record{};
    record.kind = done.kind;
    record.start = done.start;
    record.end = done.end;
    record.correlationId = done.correlation_id;
    if constexpr (!std::is_same_v<Record, CUpti_ActivityAPI>) {
        record.deviceId = done.device;
        record.streamId = done.stream;
        record.graphNodeId = done.node_id;
    }
    return record;
}

template <class Record>
void write_copy(std::uint8_t* at, const work& done) {
    auto& record = write_common<Record>(at, done);
    record.bytes = done.bytes;
    record.copyKind = static_cast<std::uint8_t>(done.copy_kind);
    const std::uint8_t host =
        done.pageable ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE : CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    const std::uint8_t device = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    if constexpr (std::is_same_v<Record, CUpti_ActivityMemcpy6>) record.copyCount = done.batch;
    record.srcKind = done.copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? host : device;
    record.dstKind = done.copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? host : device;
}

void write_record(std::uint8_t* at, const work& done) {
    if (done.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        auto& record = write_common<kernel_record>(at, done);
        record.name = done.name.c_str();  // freed after delivery, and the address soon reused
        record.gridX = done.grid[0];
        record.gridY = done.grid[1];
        record.gridZ = done.grid[2];
        record.blockX = done.block[0];
        record.blockY = done.block[1];
        record.blockZ = done.block[2];
        record.registersPerThread = static_cast<std::uint16_t>(done.registers);
        record.staticSharedMemory = done.shared_bytes;
        record.completed = record.end + done.children_ns;
        record.clusterX = done.cluster;
        record.clusterY = record.clusterZ = done.cluster ? 1 : 0;
        record.maxActiveClusters = done.max_clusters;
    } else if (done.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        write_copy<CUpti_ActivityMemcpy6>(at, done);
    } else if (done.kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        write_copy<CUpti_ActivityMemcpyPtoP4>(at, done);
    } else if (done.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        write_common<CUpti_ActivityMemset4>(at, done).bytes = done.bytes;
    } else {
        write_common<CUpti_ActivityAPI>(at, done);
    }
}

/// After a fault, even work that had finished stays without times.
bool is_finished(const work& done) {
    return !any_context_faulted() && done.finished_at <= std::chrono::steady_clock::now();
}

/// Takes the buffers that are ready; the last one only with `also_partial`.
std::vector<buffer> take_buffers(bool also_partial, bool forced) {
    std::deque<buffer>& all = activity().buffers;
    std::vector<buffer> ready;
    for (size_t i = 0; i + !also_partial < all.size();) {
        if (forced || std::all_of(all[i].contents.begin(), all[i].contents.end(), is_finished)) {
            ready.push_back(std::move(all[i]));
            all.erase(all.begin() + static_cast<std::ptrdiff_t>(i));
            activity().lent.erase(ready.back().data);
        } else {
            ++i;
        }
    }
    return ready;
}

const pid_t first_process = getpid();

void deliver(std::vector<buffer> ready) {
    if (ready.empty()) return;
    std::thread([&] {
        in_buffer_callback = true;
        for (buffer& each : ready) {
            size_t at = 0;
            for (work& done : each.contents) {
                if (!is_finished(done)) done.start = done.end = 0;
                write_record(each.data + at, done);
                at += size_of(done.kind);
            }
            activity().complete(nullptr, 0, each.data, each.size, each.used);
        }
    }).join();
}

void store(const work& done) {
    activity_state& state = activity();
    if (state.buffers.empty() ||
        state.buffers.back().used + size_of(done.kind) > state.buffers.back().size) {
        buffer fresh;
        size_t max_records = 1;
        in_buffer_callback = true;
        state.request(&fresh.data, &fresh.size, &max_records);
        in_buffer_callback = false;
        if (!fresh.data) {
            if (number("api", 28) < 27)
                breach("a buffer was declined, which crashes CUPTI before 12.9");
            ++state.dropped;
            return;
        }
        if (reinterpret_cast<std::uintptr_t>(fresh.data) % 8 || max_records)
            breach("a buffer is misaligned or limited");
        if (!state.lent.insert(fresh.data).second) breach("one buffer was given to two requests");
        state.buffers.push_back(std::move(fresh));
    }
    state.buffers.back().used += size_of(done.kind);
    state.buffers.back().contents.push_back(done);
}

void release_held_back() {
    activity_state& state = activity();
    std::shuffle(state.held_back.begin(), state.held_back.end(), state.random);
    for (const work& done : state.held_back) store(done);
    state.held_back.clear();
}

void on_executed(work done) {
    activity_state& state = activity();
    if (!state.enabled[done.kind]) return;
    if (done.is_cooperative && has("mps") && api_version() < 130000)
        breach("tracing a cooperative kernel under MPS hangs CUPTI before 13");
    const bool profiled = profiler_sees(done);
    std::unique_lock held(state.mutex);
    const int nth = ++state.count;
    const auto is_hit = [&](const char* name) { return has(name) && nth % number(name, 1) == 0; };
    if (is_hit("drop")) ++state.dropped;
    if (is_hit("drop") || is_hit("lose")) return;
    if (is_hit("untimed")) done.start = done.end = 0;
    if (profiled && has("profiler_zeroes_times")) done.start = done.end = 0;
    state.held_back.push_back(done);
    if (profiled) state.held_back.emplace_back(done).name = "WaitNs";
    if (state.enabled[CUPTI_ACTIVITY_KIND_DRIVER]) {
        done.kind = CUPTI_ACTIVITY_KIND_DRIVER;
        state.held_back.push_back(done);
    }
    if (!has("shuffle") || state.held_back.size() >= 60000) release_held_back();
    // A forked child has lost the thread that returns full buffers unasked.
    if (getpid() != first_process) return;
    std::vector<buffer> ready = take_buffers(false, false);
    held.unlock();
    deliver(std::move(ready));
}

#if defined(_WIN32)
void check_against_oracle(std::uint8_t*, size_t, CUpti_Activity*, CUptiResult,
                          const CUpti_Activity*) {}
#else
/// With STAND_IN_ORACLE naming a real CUPTI, that must walk each buffer as we do.
void check_against_oracle(std::uint8_t* data, size_t size, CUpti_Activity* from, CUptiResult result,
                          const CUpti_Activity* next) {
    static const char* const path = std::getenv("STAND_IN_ORACLE");
    if (!path) return;
    static auto* const real = reinterpret_cast<decltype(&cuptiActivityGetNextRecord)>(
        dlsym(dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND), "cuptiActivityGetNextRecord"));
    if (!real || real == &cuptiActivityGetNextRecord) breach("the oracle is not a real CUPTI");
    if (real(data, size, &from) != result || (result == CUPTI_SUCCESS && from != next))
        breach("real CUPTI walks this buffer differently");
}
#endif

}  // namespace

void stand_in::install_activity_hooks() {
    tool().executed = on_executed;
    tool().keeps_records = [] {
        return std::any_of(std::begin(activity().enabled), std::end(activity().enabled),
                           [](const std::atomic<bool>& is_on) { return is_on.load(); });
    };
    tool().gives_ids = [] {
        return !has("ids_need_api_records") || activity().enabled[CUPTI_ACTIVITY_KIND_DRIVER];
    };
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    CUPTI_ENTRY(true);
    install_activity_hooks();
    const std::lock_guard held(activity().mutex);
    activity().request = request;
    activity().complete = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    CUPTI_ENTRY(true);
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL) breach("this kind serialises kernels");
    if (!activity().request) breach("activity was enabled before there were buffers");
    if (kind == CUPTI_ACTIVITY_KIND_DRIVER && !has("ids_need_api_records"))
        breach("records of every call were switched on without need");
    activity().enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    CUPTI_ENTRY(true);
    if (number("api", 0) == 130000) breach("switching tracing off deadlocks CUPTI 13.0.0");
    activity().enabled[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    CUPTI_ENTRY(true);
    if (in_buffer_callback || enclosing_callback() == CUPTI_CB_DOMAIN_RESOURCE)
        breach("a flush from a callback");
    if (!activity().request) return CUPTI_ERROR_INVALID_OPERATION;
    std::unique_lock held(activity().mutex);
    release_held_back();
    std::vector<buffer> ready = take_buffers(true, flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    held.unlock();
    deliver(std::move(ready));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* data, size_t size, CUpti_Activity** record) {
    CUPTI_ENTRY(false);
    CUpti_Activity* const previous = *record;
    std::uint8_t* const next =
        previous ? reinterpret_cast<std::uint8_t*>(previous) + size_of(previous->kind) : data;
    if (next < data || next > data + size) breach("the record is not in the buffer");
    const CUptiResult result = next == data + size ? CUPTI_ERROR_MAX_LIMIT_REACHED : CUPTI_SUCCESS;
    if (result == CUPTI_SUCCESS) *record = reinterpret_cast<CUpti_Activity*>(next);
    check_against_oracle(data, size, previous, result, *record);
    return result;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* count) {
    CUPTI_ENTRY(false);
    *count = activity().dropped.exchange(0);
    return CUPTI_SUCCESS;
}
