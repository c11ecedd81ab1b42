// Reads a call's stream, shape and kernel from what CUPTI passes to a callback.
#pragma once

#include <cstring>

#include "../../abi/events.hpp"
#include "../../base/pointer_index.hpp"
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

/// The event at that offset, in the form of a queue.
inline abi::queue_key event_of(const callback_data& call, size_t offset) {
    return {0, parameter<u64>(call.params, offset)};
}

/// A handle is the same under any current context. Each context has its own default streams.
inline bool same_stream(const abi::queue_key& a, const abi::queue_key& b) {
    const bool is_handle = a.stream != abi::queue_key::default_stream && a.stream % 2 == 0;
    return a.stream == b.stream && a.stream != abi::queue_key::no_stream &&
           (is_handle || !a.context || !b.context || a.context == b.context);
}

/// For cuStreamBatchMemOp, whose operations may all be writes.
GPUSCOPE_COLD inline bool batch_has_wait(const callback_data& call) {
    constexpr u32 wait_32 = 1, wait_64 = 4;
    const auto* const operations = parameter<const void*>(call.params, offsets::batch_operations);
    for (u32 i = 0; i < parameter<u32>(call.params, offsets::batch_count); ++i) {
        const auto operation = parameter<u32>(operations, i * offsets::next_operation);
        if (operation == wait_32 || operation == wait_64) return true;
    }
    return false;
}

GPUSCOPE_COLD inline bool is_cooperative(call_kind kind, const callback_data& call) {
    constexpr u32 cooperative = 2;
    if (kind.does != role::configured_kernel) return contains(call.function_name, "Cooperative");
    const auto* const configuration = parameter<const void*>(call.params, 0);
    const auto* const attributes = parameter<const void*>(configuration, offsets::attributes);
    for (u32 i = 0; i < parameter<u32>(configuration, offsets::attribute_count); ++i) {
        const size_t at = i * offsets::next_attribute;
        if (parameter<u32>(attributes, at) == cooperative)
            return parameter<int>(attributes, at + offsets::attribute_value) != 0;
    }
    return false;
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

GPUSCOPE_COLD inline bool batch_moves_bytes(const callback_data& call, u64 count) {
    const auto* const sizes = parameter<const void*>(call.params, offsets::listed_sizes);
    for (u64 i = 0; i < count; ++i) {
        if (parameter<u64>(sizes, 8 * i)) return true;
    }
    return false;
}

/// False too where the call does not show it.
inline bool moves_bytes(call_kind kind, const callback_data& call) {
    if (!kind.dimensions) return false;
    if (kind.lists_sizes)
        return batch_moves_bytes(call, parameter<u64>(call.params, kind.size_offset));
    const void* const sizes = kind.size_offset < offsets::described_size
                                  ? call.params
                                  : parameter<const void*>(call.params, 0);
    for (size_t i = 0; i < kind.dimensions; ++i) {
        if (!parameter<u64>(sizes, kind.size_offset + 8 * i)) return false;
    }
    return true;
}

/// The handle of the kernel or graph that a call launches.
inline u64 launched_handle(call_kind kind, const callback_data& call) {
    return parameter<u64>(call.params,
                          kind.does == role::configured_kernel ? offsets::configured_function : 0);
}

GPUSCOPE_COLD inline bool allows_device_launch(const callback_data& call) {
    constexpr u64 device_launch = 4;
    const u64 flags =
        contains(call.function_name, "WithParams")
            ? parameter<u64>(parameter<const void*>(call.params, offsets::instantiation_flags), 0)
            : parameter<u64>(call.params, offsets::instantiation_flags);
    return flags & device_launch;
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
