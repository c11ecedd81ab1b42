// The functions by which an ICD loader takes in a layer, and lets it go.
#include "layer.hpp"

#include <algorithm>
#include <gpuscope/detail/platform/libraries.hpp>

#include "drivers.hpp"

#if defined(_MSC_VER)
#include <intrin.h>
#define GPUSCOPE_CALLER() _ReturnAddress()
#else
#define GPUSCOPE_CALLER() __builtin_return_address(0)
#endif

namespace gpuscope::library {
namespace {

using namespace detail;

/// The runtime may be of an earlier release. Where its table ends, these entries stay.
abi::layer_table completed(const abi::layer_table& theirs) {
    abi::layer_table table{};
    const auto ignore = [](auto...) noexcept {};
    table.declare_rows = ignore;
    table.work_may_show = ignore;
    table.waiting = ignore;
    table.unseen_call = ignore;
    table.unseen_function = ignore;
    table.compiled = ignore;
    table.took_long = [](abi::wait_mark) noexcept { return false; };
    table.saw_coarse_work = ignore;
    table.copied_without_command = ignore;
    table.set_flush = ignore;
    table.is_paused = []() noexcept { return false; };
    table.keep_symbol = [](const char*) noexcept -> const char* { return nullptr; };
    std::memcpy(&table, &theirs, std::min(theirs.size, sizeof table));
    return table;
}

const cl_icd_dispatch* fill_entries() {
    const abi::layer_table* const theirs = opencl_runtime();
    if (!theirs) return nullptr;
    static const abi::layer_table functions = completed(*theirs);
    runtime = &functions;
    runtime->declare_rows(
        {sizeof(abi::launch_event), sizeof(abi::work_record), sizeof(abi::error_event)});
    runtime->set_flush(flush_queues);
    static cl_icd_dispatch table{};
    install_command_buffers();
    install_commands(table);
    install_error_checks(table);
    install_extensions(table);
    install_kernels(table);
    install_mappings(table);
    install_memory(table);
    install_programs(table);
    install_queues(table);
    install_user_events(table);
    return &table;
}

/// An address in the loader that `next` leads to.
std::atomic<const void*> loader_address{nullptr};

/// Whether `next` leads to another loader than that at `caller`, and that one is still open. A
/// loader that was closed and opened again takes its own place.
bool serves_another_loader(const void* caller) {
    static auto* const memory = new arena;
    static text served;
    const text calling = os::module_path_of(*memory, caller);
    if (loader_address && !loader_has_left && calling != served &&
        os::module_path_of(*memory, loader_address) == served) {
        return true;
    }
    served = calling;
    return false;
}

cl_int attach(const void* caller, cl_uint target_size, const cl_icd_dispatch* target,
              cl_uint* size_out, const cl_icd_dispatch** entries_out) {
    if (!target || !size_out || !entries_out) return CL_INVALID_VALUE;
    const cl_icd_dispatch* const ours = layer_entries();
    // In these cases we would come to call ourselves. The loader skips a layer that fails.
    if (!ours || target->clFinish == ours->clFinish || stands_in_drivers)
        return CL_INVALID_OPERATION;

    bool is_second = true;
    guarded([&] { is_second = serves_another_loader(caller); });
    if (is_second) {
        runtime->unseen_function(second_loader);
        return CL_INVALID_OPERATION;
    }
    const size_t size = std::min<size_t>(target_size, sizeof next / sizeof(void*));
    std::memcpy(&next, target, size * sizeof(void*));
    loader_address = caller;
    loader_has_left = false;
    runtime->attached();
    *size_out = static_cast<cl_uint>(size);
    *entries_out = ours;
    return CL_SUCCESS;
}

}  // namespace

const cl_icd_dispatch* layer_entries() noexcept {
    static const cl_icd_dispatch* const entries = fill_entries();
    return entries;
}

bool has_loader() noexcept { return loader_address != nullptr; }

void keep_loader() noexcept {
    guarded([] {
        arena scratch;
        if (loader_address) os::keep_loaded(scratch, loader_address);
    });
}

}  // namespace gpuscope::library

using namespace gpuscope::library;

extern "C" {

GPUSCOPE_EXPORT cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
                                                  void* param_value, size_t* param_value_size_ret) {
    constexpr cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    constexpr cl_layer_info layer_name = 0x4241;  // older headers lack CL_LAYER_NAME
    constexpr char name[] = "gpuscope";
    if (param_name == CL_LAYER_API_VERSION) {
        return answer_query(&version, sizeof version, param_value_size, param_value,
                            param_value_size_ret);
    }
    if (param_name != layer_name) return CL_INVALID_VALUE;
    return answer_query(name, sizeof name, param_value_size, param_value, param_value_size_ret);
}

GPUSCOPE_EXPORT cl_int CL_API_CALL clInitLayer(cl_uint num_entries,
                                               const cl_icd_dispatch* target_dispatch,
                                               cl_uint* num_entries_ret,
                                               const cl_icd_dispatch** layer_dispatch_ret) {
    return attach(GPUSCOPE_CALLER(), num_entries, target_dispatch, num_entries_ret,
                  layer_dispatch_ret);
}

/// Khronos' loader takes no layer without this since its release of 2026.05.29. No property has
/// been defined yet.
GPUSCOPE_EXPORT cl_int CL_API_CALL clInitLayerWithProperties(
    cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
    const cl_icd_dispatch** layer_dispatch_ret, const cl_properties* /*properties*/) {
    return attach(GPUSCOPE_CALLER(), num_entries, target_dispatch, num_entries_ret,
                  layer_dispatch_ret);
}

/// The loader is being closed, and may unload its drivers and the other layers next.
GPUSCOPE_EXPORT cl_int CL_API_CALL clDeinitLayer() {
    loader_has_left = true;
    return CL_SUCCESS;
}

}  // extern "C"
