// The way in where the ICD loader takes no layers. Every OpenCL object begins with a pointer to its
// driver's dispatch table, which the loader calls through. The layer's entries go into that table.
#pragma once

#include <gpuscope/detail/platform/system.hpp>
#include <tuple>
#include <type_traits>

#include "layer.hpp"

namespace gpuscope::library {

inline std::atomic<bool> stands_in_drivers{false};

/// What `next` then is: each entry calls the function that the object's driver had there.
inline cl_icd_dispatch to_drivers{};

/// The table as it was. Null for a null handle.
const cl_icd_dispatch* driver_of(const void* handle) noexcept;

/// Call once the loader has listed its platforms. The arguments are the loader's own functions.
void stand_in_drivers(decltype(next.clGetPlatformIDs) list_platforms,
                      decltype(next.clGetPlatformInfo) ask_platform) noexcept;

/// Call as a driver lists its platforms for a loader that is known to take no layers.
void stand_in_driver(list<cl_platform_id> platforms) noexcept;

template <auto Entry, class Result, class First, class... Rest>
Result CL_API_CALL call_driver(First first, Rest... rest) {
    const void* handle = nullptr;
    if constexpr (std::is_same_v<First, cl_uint>) {
        handle = *std::get<0>(std::tuple(rest...));  // clWaitForEvents
    } else {
        handle = first;
    }
    const cl_icd_dispatch* const driver = driver_of(handle);
    if (driver && driver->*Entry) return (driver->*Entry)(first, rest...);
    if constexpr (std::is_same_v<Result, cl_int>) {
        return CL_INVALID_VALUE;
    } else {
        return Result();
    }
}

template <auto Entry, class Result, class First, class... Rest>
void lead_to_drivers(Result(CL_API_CALL*& entry)(First, Rest...)) {
    // Calls that begin with no object stay out of the drivers' tables.
    if constexpr (!std::is_same_v<First, const char*> &&
                  !std::is_same_v<First, const cl_context_properties*>) {
        entry = call_driver<Entry, Result, First, Rest...>;
    }
}

template <auto... Entries>
void lead_to_drivers() {
    if constexpr (!detail::os::on_windows) (lead_to_drivers<Entries>(to_drivers.*Entries), ...);
}

}  // namespace gpuscope::library
