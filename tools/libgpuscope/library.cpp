// libgpuscope: the runtime compiled once, and the home of the OpenCL layer.
#include <gpuscope/gpuscope.h>

#include <gpuscope.hpp>

#include "c_api/pushed_scopes.hpp"
#include "library.hpp"

extern "C" GPUSCOPE_EXPORT const char* gpuscope_library_version() noexcept {
    gpuscope::detail::on_module_load();
    return GPUSCOPE_VERSION;
}

extern "C" GPUSCOPE_EXPORT void gpuscope_push(const char* name) {
    gpuscope::library::pushed_scopes::push(name);
}

extern "C" GPUSCOPE_EXPORT void gpuscope_pop(void) { gpuscope::library::pushed_scopes::pop(); }

/// The CUDA driver calls this inside cuInit when CUDA_INJECTION64_PATH names us.
extern "C" GPUSCOPE_EXPORT int InitializeInjection() noexcept {
    if (const auto* const runtime = gpuscope::detail::os::running_table()) runtime->cuda_injected();
    return 1;
}

namespace {

using namespace gpuscope::detail;

/// The ICD loader reads the variable at the program's first OpenCL call. Returns our path.
const char* name_ourselves_to_opencl() {
    static auto* const memory = new arena;
    const gpuscope::text path = os::absolute_path(*memory, os::module_path_of(*memory, &memory));
    const gpuscope::text others = os::variable_or_empty("OPENCL_LAYERS");
    if (!contains(others, path) && !contains(others, os::real_path(*memory, path.data()))) {
        const gpuscope::text layers =
            others.empty() ? path : memory->format("{}{}{}", {others, os::list_separator, path});
        os::set_variable("OPENCL_LAYERS", layers.data());
    }
    return path.data();
}

bool offer_opencl_layer() noexcept {
    guarded([] {
        if (const auto* const runtime = gpuscope::library::opencl_runtime())
            runtime->offered(GPUSCOPE_WITH_OPENCL ? name_ourselves_to_opencl() : nullptr);
    });
    return true;
}

const bool offered = offer_opencl_layer();

}  // namespace
