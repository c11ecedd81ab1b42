// The stand-in for the CUDA driver: what holds a stream up, events, and captures.
#include <algorithm>
#include <map>
#include <mutex>
#include <thread>

#include "driver.hpp"

namespace stand_in {
namespace {

struct stream_state {
    std::mutex mutex;
    /// Streams and events, each with its device.
    std::map<const void*, int> held;
    std::map<CUstream, std::vector<work>> captures;
    /// Of the streams that cuStreamCreate made.
    std::map<CUstream, int> devices;
};

stream_state& streams() {
    static auto* const state = new stream_state;
    return *state;
}

int put_behind(const void* follower, const void* leader) {
    const std::lock_guard held(streams().mutex);
    if (streams().held.count(leader)) streams().held[follower] = current_device;
    return 0;
}

int status_of(const void* stream_or_event) {
    const bool is_busy =
        is_held(stream_or_event) || std::chrono::steady_clock::now() < busy_until();
    return is_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

int gate(CUstream stream) {
    work holding;
    holding.awaits_peer = true;
    holding.kind = CUPTI_ACTIVITY_KIND_INVALID;
    if (!capture(stream, {holding})) hold(stream);
    return 0;
}

}  // namespace

int begin_capture(CUstream stream) {
    const std::lock_guard held(streams().mutex);
    return streams().captures.emplace(stream, std::vector<work>()).second
               ? CUDA_SUCCESS
               : CUDA_ERROR_ILLEGAL_STATE;
}

int end_capture(CUstream stream, CUgraph* graph) {
    const std::lock_guard held(streams().mutex);
    auto ended = streams().captures.extract(stream);
    if (!ended) return CUDA_ERROR_ILLEGAL_STATE;
    if (graph) *graph = reinterpret_cast<CUgraph>(new std::vector<work>(ended.mapped()));
    return 0;
}

void hold(CUstream stream) {
    const std::lock_guard held(streams().mutex);
    const auto made = streams().devices.find(stream);
    streams().held[stream] = made == streams().devices.end() ? current_device : made->second;
}

bool is_held(const void* stream_or_event) {
    const std::lock_guard held(streams().mutex);
    return streams().held.count(stream_or_event);
}

bool context_is_held() {
    const std::lock_guard held(streams().mutex);
    return std::any_of(streams().held.begin(), streams().held.end(),
                       [](const auto& each) { return each.second == current_device; });
}

void open_gates() {
    const std::lock_guard held(streams().mutex);
    streams().held.clear();
}

bool capture(CUstream stream, std::vector<work> all) {
    std::unique_lock held(streams().mutex);
    if (!streams().captures.count(stream)) return false;
    const std::vector<work>& before = streams().captures[stream];
    std::uint64_t id = before.empty() ? first_node_of_new_graph() : before.back().node_id + 1;
    held.unlock();
    for (work& node : all) make_node(node, id++);
    held.lock();
    std::vector<work>& nodes = streams().captures[stream];
    nodes.insert(nodes.end(), all.begin(), all.end());
    return true;
}

bool any_capture_open() {
    const std::lock_guard held(streams().mutex);
    return !streams().captures.empty();
}

void drop_streams_of_context() {
    const std::lock_guard held(streams().mutex);
    streams().captures.clear();
    streams().held.clear();
}

}  // namespace stand_in

using namespace stand_in;

/// The caller chooses the handle.
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    const auto create = [&] {
        announce_resource(CUPTI_CBID_RESOURCE_STREAM_CREATED, *stream);
        const std::lock_guard held(streams().mutex);
        streams().devices[*stream] = current_device;
        return 0;
    };
    DRIVER_CALL(cuStreamCreate, false, create(), stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    const auto destroy = [&] {
        announce_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, stream);
        end_capture(stream, nullptr);
        return 0;
    };
    DRIVER_CALL(cuStreamDestroy_v2, false, destroy(), stream);
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr flag, cuuint32_t value,
                                unsigned flags) {
    DRIVER_CALL(cuStreamWaitValue32_v2, false, gate(stream), stream, flag, value, flags);
}

CUresult cuStreamBatchMemOp_v2(CUstream stream, unsigned count,
                               CUstreamBatchMemOpParams* operations, unsigned flags) {
    const bool waits = std::any_of(operations, operations + count, [](const auto& each) {
        return each.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32;
    });
    DRIVER_CALL(cuStreamBatchMemOp_v2, false, waits ? gate(stream) : 0, stream, count, operations,
                flags);
}

/// A null function is one that waits for the host.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
    const auto start = [&] {
        std::thread([=, due = busy_until()] {
            std::this_thread::sleep_until(due);
            function(argument);
        }).detach();
        return 0;
    };
    DRIVER_CALL(cuLaunchHostFunc, false, function ? start() : gate(stream), stream, function,
                argument);
}

CUresult cuStreamQuery(CUstream stream) {
    DRIVER_CALL(cuStreamQuery, false, status_of(stream), stream);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    DRIVER_CALL(cuEventRecord, false, put_behind(event, stream), event, stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    DRIVER_CALL(cuStreamWaitEvent, false, put_behind(stream, event), stream, event, flags);
}

CUresult cuEventQuery(CUevent event) { DRIVER_CALL(cuEventQuery, false, status_of(event), event); }

CUresult cuEventSynchronize(CUevent event) {
    if (is_held(event)) breach("an event was waited for that is itself waiting for the host");
    DRIVER_CALL(cuEventSynchronize, false, 0, event);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    DRIVER_CALL(cuStreamBeginCapture_v2, false, begin_capture(stream), stream, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
    DRIVER_CALL(cuStreamEndCapture, false, end_capture(stream, graph), stream, graph);
}
