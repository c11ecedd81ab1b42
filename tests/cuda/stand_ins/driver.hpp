// How a stand-in CUDA function runs: between callbacks, under a correlation id.
#pragma once

#include "stand_in.hpp"

namespace stand_in {

struct api_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const char* name;
    const void* params;
    bool launches_kernel;
};

int run_call(const api_call& call, const std::function<int()>& body);

/// What a runtime function does first.
int start_runtime();
int take_refusal();

inline thread_local int current_device = 0;

/// A function that needs an initialised driver.
CUresult driver_call(const api_call& call, const std::function<int()>& body);
void announce_resource(CUpti_CallbackIdResource id, CUstream stream = nullptr,
                       CUpti_GraphData* graph = nullptr);
std::uint64_t first_node_of_new_graph();
void make_node(work& node, std::uint64_t id);
std::chrono::steady_clock::time_point busy_until();

// Streams.

/// Until `open_gates`.
void hold(CUstream stream);
bool is_held(const void* stream_or_event);
bool context_is_held();
/// False if the stream is not being captured.
bool capture(CUstream stream, std::vector<work> all);
void drop_streams_of_context();
int begin_capture(CUstream stream);
int end_capture(CUstream stream, CUgraph* graph);
int submit_planned(CUstream stream);

}  // namespace stand_in

#define DRIVER_CALL(name, is_kernel, body, ...)                                                  \
    const name##_params params{__VA_ARGS__};                                                     \
    return driver_call(                                                                          \
        {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name, &params, is_kernel}, \
        [&]() -> int { return (body); })
