#include <gpuscope/detail/platform/libraries.hpp>
#include <gpuscope/detail/platform/process.hpp>

#include "../library.hpp"
#include "late_load.hpp"

namespace {

using namespace gpuscope::detail;

/// Each module that uses NVTX reads the variable at its own first call.
void name_ourselves_to_nvtx() {
    constexpr const char* variable = "NVTX_INJECTION64_PATH";
    if (!os::variable_or_empty(variable).empty()) return;
    arena scratch;
    const gpuscope::text path = os::module_path_of(scratch, &gpuscope_slot_v1);
    os::set_variable(variable, os::absolute_path(scratch, path).data());
}

}  // namespace

/// For the Python package. `interpreter` is the address of any function of the interpreter's.
extern "C" GPUSCOPE_EXPORT void gpuscope_join_interpreter(const void* interpreter) noexcept {
    if (!gpuscope::enabled()) return;
    guarded([&] {
        name_ourselves_to_nvtx();
        if constexpr (!os::on_windows) gpuscope::library::rebind_to_interposers(interpreter);
    });
    if constexpr (!os::on_windows && GPUSCOPE_WITH_OPENCL)
        gpuscope::library::attach_to_started_opencl();
}
