// Turns failing calls into errors, but for those that a healthy program meets and its libraries
// handle.
#pragma once

#include <atomic>

#include "../../backend/recorder.hpp"
#include "../abi/call_parameters.hpp"
#include "../loader.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// NCCL and PyTorch try fabric handles, and go on without them.
GPUSCOPE_COLD inline bool asks_for_fabric(text name, const void* params) {
    constexpr u32 fabric = 8;
    if (name == "cuMemCreate") {
        const auto* const properties = parameter<const void*>(params, offsets::physical_properties);
        return parameter<u32>(properties, offsets::handle_types) & fabric;
    }
    return is_one_of(name, "cuMemExportToShareableHandle cuMemImportFromShareableHandle") &&
           parameter<u32>(params, offsets::shared_handle_type) == fabric;
}

GPUSCOPE_COLD inline bool is_routine_failure(call_kind kind, const callback_data& call, int code) {
    const text name = base_name(call.function_name);
    switch (code) {
        case driver_code::not_ready:
        case driver_code::deinitialized:
        case driver_code::peer_access_already_enabled:
        // The documented answer is to instantiate the graph again.
        case driver_code::graph_update_failed: return true;
        case driver_code::no_device:
        case driver_code::insufficient_driver:
            return kind.is_probe || is_one_of(name, "cudaGetDeviceCount cuInit");
        case driver_code::not_permitted:
        case driver_code::not_supported: return kind.is_probe || asks_for_fabric(name, call.params);
        default: return kind.is_probe && !is_device_fault(code);
    }
}

class failure_watch {
public:
    failure_watch(const libraries& vendor, recorder& recorder)
        : vendor_(vendor), recorder_(recorder) {}

    /// After a fault, CUPTI never finishes the records that it still holds.
    bool saw_fault() const { return saw_fault_; }

    GPUSCOPE_COLD void call_failed(call_kind kind, const callback_data& call, int code,
                                   bool is_launch) {
        // What a refused launch left for cudaGetLastError to return.
        static thread_local int launch_error = 0;
        if (is_routine_failure(kind, call, code)) return;
        abi::error_kind error = abi::error_kind::refused;
        if (is_device_fault(code)) {
            error = is_new_fault(call.context, code) ? abi::error_kind::fault
                                                     : abi::error_kind::inherited;
            if (is_launch) recorder_.refused(call.correlation_id);
        } else if (kind.does == role::last_error) {
            // Any other code repeats a failure that its own call reported, or a harmless probe.
            if (code != launch_error) return;
            error = abi::error_kind::inherited;
        } else {
            launch_error = runs_kernels(kind) ? code : 0;
        }
        report(kind, call, code, error, is_launch && error == abi::error_kind::refused);
    }

    /// Our own wait after that launch has failed.
    GPUSCOPE_COLD void sync_failed(call_kind kind, const callback_data& launch, int code) {
        if (is_device_fault(code) && is_new_fault(launch.context, code))
            report(kind, launch, code, abi::error_kind::fault, true);
    }

    void context_destroyed(u64 context) {
        faulted_context_.compare_exchange_strong(context, no_context);
    }

private:
    static constexpr u64 no_context = 1;

    /// Whether this is the first sight of that fault in that context.
    bool is_new_fault(const void* context, int code) {
        saw_fault_ = true;
        const bool is_new_code = fault_code_.exchange(code) != code;
        return faulted_context_.exchange(key_of(context)) != key_of(context) || is_new_code;
    }

    GPUSCOPE_COLD void report(call_kind kind, const callback_data& call, int code,
                              abi::error_kind error, bool blames_launch) {
        const std::string name(base_name(call.function_name).view());
        recorder_.failed({name.c_str(), code, vendor_.driver_failure({}, code).detail.data(), error,
                          queue_of(kind, call), blames_launch, call.correlation_id});
    }

    const libraries& vendor_;
    recorder& recorder_;
    std::atomic<u64> faulted_context_{no_context};
    std::atomic<int> fault_code_{0};
    std::atomic<bool> saw_fault_{false};
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
