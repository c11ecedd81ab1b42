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

}  // namespace stand_in
