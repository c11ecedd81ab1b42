#include <gpuscope/detail/platform/libraries.hpp>

#include "../opencl/drivers.hpp"
#include "late_load.hpp"

namespace gpuscope::library {
namespace {

using namespace detail;

/// The program's loader, if it has opened a driver. Every driver exports this function, as does the
/// loader.
os::library find_started_loader() {
    arena scratch;
    const list<text> modules = os::loaded_modules(scratch);
    const text loader = os::find_module(modules, "libOpenCL");
    if (loader.empty()) return {};
    for (const text path : modules) {
        if (os::is_named(path, "libOpenCL")) continue;
        const os::library module = os::library::loaded(path.data());
        void* const entry = module ? module.symbol("clGetExtensionFunctionAddress") : nullptr;
        if (entry && os::module_path_of(scratch, entry) == path)
            return os::library::loaded(loader.data());
    }
    return {};
}

}  // namespace

void attach_to_started_opencl() {
    if (has_loader() || stands_in_drivers || !opencl_runtime()) return;
    decltype(next.clGetPlatformIDs) list_platforms = nullptr;
    decltype(next.clGetPlatformInfo) ask_platform = nullptr;
    guarded([&] {
        if (const os::library loader = find_started_loader()) {
            loader.resolve(list_platforms, "clGetPlatformIDs");
            loader.resolve(ask_platform, "clGetPlatformInfo");
        }
    });
    cl_uint count = 0;
    // Should this be the loader's first call after all, it takes the layer now.
    if (list_platforms && ask_platform && list_platforms(0, nullptr, &count) == CL_SUCCESS &&
        !has_loader()) {
        stand_in_drivers(list_platforms, ask_platform);
    }
}

}  // namespace gpuscope::library
