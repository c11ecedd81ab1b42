// Reads a call's stream, shape and kernel from what CUPTI passes to a callback.
#pragma once

#include <cstring>

#include "../base/pointer_index.hpp"
#include "../core/events.hpp"
#include "calls.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// Its address tells the threads' own default streams apart.
inline thread_local int thread_marker = 0;

template <class T>
T parameter(const void* params, size_t offset) {
    T value{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a parameter may be a pointer
    if (params) std::memcpy(&value, static_cast<const char*>(params) + offset, sizeof(T));
    return value;
}

/// `no_stream` stands in for a call without one; it equals the per-thread handle, which is
/// mapped.
inline abi::queue_key queue_of(call_kind kind, const callback_data& call) {
    abi::queue_key queue{key_of(call.context)};
    if (kind.does == role::configured_kernel) {
        queue.stream =
            parameter<u64>(parameter<const void*>(call.params, 0), offsets::configured_stream);
    } else if (kind.stream_offset != call_kind::none) {
        queue.stream = parameter<u64>(call.params, kind.stream_offset);
    } else {
        if (kind.names_context && parameter<u64>(call.params, 0))
            queue.context = parameter<u64>(call.params, 0);
        return queue;
    }
    if (queue.stream == per_thread_stream || (queue.stream == 0 && kind.per_thread)) {
        queue.stream = key_of(&thread_marker) | 1U;
    } else if (queue.stream == legacy_stream) {
        queue.stream = abi::queue_key::default_stream;
    }
    return queue;
}

inline abi::launch_shape shape_of(call_kind kind, const callback_data& call) {
    const bool is_direct = kind.does == role::kernel;
    const void* const source = is_direct ? call.params
                               : kind.does == role::configured_kernel
                                   ? parameter<const void*>(call.params, 0)
                                   : nullptr;
    const auto size = [&](size_t place) {
        return parameter<u32>(source, (is_direct ? offsets::launch_dimensions : 0) + 4 * place);
    };
    return {{size(0), size(1), size(2)}, {size(3), size(4), size(5)}};
}

/// The host does not wait for such a copy, whatever the call is named.
inline bool stays_on_device(const callback_data& call) {
    constexpr u32 device_to_device = 3;
    return base_name(call.function_name) == "cudaMemcpy" &&
           parameter<u32>(call.params, offsets::copy_kind) == device_to_device;
}

inline const char* symbol_of(call_kind kind, const callback_data& call) {
    if (kind.does == role::graph) return "(graph)";
    return call.symbol_name ? call.symbol_name : "(unnamed)";
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
