// A program's first OpenCL call, after which a loader that takes no layers can be got past.
#include <gpuscope/detail/platform/libraries.hpp>

#include "../opencl/wrapping.hpp"

// These stand in only for references to a loader's own version of the symbols. Neither the linker
// nor dlsym finds them, so no program takes this library for a loader.
__asm__(
    ".symver gpuscope_opencl_platforms, clGetPlatformIDs@OPENCL_1.0\n"
    ".symver gpuscope_opencl_extension, clGetExtensionFunctionAddress@OPENCL_1.0");

namespace {

using namespace gpuscope::detail;
using namespace gpuscope::library;

/// It leaves the module's count of users as it was, so that the program can still unload it.
void* find_through(gpuscope::text module, const char* name) {
    void* const handle = module.empty() ? nullptr : os::find_loaded_library(module.data());
    if (!handle) return nullptr;
    void* const found = os::find_symbol(handle, name);
    ::dlclose(handle);
    return found;
}

/// The function that the code at `caller` would have reached. Its loader may be private to it, as
/// that of a Python module is.
template <class Function>
Function find_in_loader(const char* name, const void* caller) {
    void* found = nullptr;
    guarded([&] {
        arena scratch;
        found = os::find_symbol(RTLD_NEXT, name);
        if (!found) found = find_through(os::module_path_of(scratch, caller), name);
        if (!found)
            found = find_through(os::find_module(os::loaded_modules(scratch), "libOpenCL"), name);
    });
    return reinterpret_cast<Function>(found);
}

__attribute__((constructor)) void watch_for_loaders() {
    const auto* const table = opencl_runtime();
    if (!table) return;
    enter_plain_loaders();
    if (has(table, &gpuscope::abi::layer_table::watch_loaders))
        table->watch_loaders(enter_plain_loaders);
}

}  // namespace

extern "C" {

GPUSCOPE_EXPORT cl_int gpuscope_opencl_platforms(cl_uint room, cl_platform_id* platforms,
                                                 cl_uint* count) {
    const void* const caller = __builtin_return_address(0);
    const auto list = find_in_loader<decltype(next.clGetPlatformIDs)>("clGetPlatformIDs", caller);
    if (!list) return CL_PLATFORM_NOT_FOUND_KHR;
    const cl_int code = list(room, platforms, count);
    // A loader that takes layers has done so by now.
    if (code != CL_SUCCESS || has_loader() || inside_gpuscope || !opencl_runtime()) return code;
    if (const auto ask =
            find_in_loader<decltype(next.clGetPlatformInfo)>("clGetPlatformInfo", caller))
        stand_in_drivers(list, ask);
    return code;
}

/// The loader asks the drivers for these directly, and not through their tables.
GPUSCOPE_EXPORT void* gpuscope_opencl_extension(const char* name) {
    const auto find = find_in_loader<void* (*)(const char*)>("clGetExtensionFunctionAddress",
                                                             __builtin_return_address(0));
    void* const found = find ? find(name) : nullptr;
    return stands_in_drivers ? stand_in_for(name, found) : found;
}

}  // extern "C"
