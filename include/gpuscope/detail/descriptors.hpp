// What settings, output, `gpuscope run` and `gpuscope doctor` know of each back end.
#pragma once

#include "base/strings.hpp"

GPUSCOPE_BEGIN_DETAIL

struct backend_descriptor {
    /// Its folder, its word in GPUSCOPE, and its name in reports.
    const char* name;
    const char* title;
    /// The vendor's documents give error codes in hexadecimal.
    bool has_hexadecimal_codes;
    /// Has the vendor's library load libgpuscope. Null where `run` can only preload it.
    const char* injection_variable;
    /// That variable takes a list of libraries, and not a single tool.
    bool injects_several;
    /// How `doctor` labels the driver, and the tracing library where that is installed apart.
    const char* driver_label;
    const char* library_label;
    /// The vendor's variables that `doctor` shows, separated by spaces.
    const char* variables;
    /// Who makes its devices, which decides how their telemetry is read. Null if anyone may.
    const char* maker;
};

inline constexpr backend_descriptor backend_descriptors[] = {
    {"cuda", "CUDA", false, "CUDA_INJECTION64_PATH", false, "Driver", "CUPTI",
     "CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_HOME CUDA_PATH CUDA_INJECTION64_PATH "
     "NVIDIA_VISIBLE_DEVICES NVIDIA_DRIVER_CAPABILITIES",
     "NVIDIA"},
    {"level_zero", "Level Zero", true, nullptr, false, "Intel", nullptr,
     "ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY ZE_ENABLE_ALT_DRIVERS ZET_ENABLE_METRICS "
     "ONEAPI_DEVICE_SELECTOR",
     "Intel"},
    {"opencl", "OpenCL", false, "OPENCL_LAYERS", true, "OpenCL", nullptr,
     "OPENCL_LAYERS OCL_ICD_VENDORS OCL_ICD_FILENAMES", nullptr},
};

/// Null for any other name, such as that of a later release's back end in a stored report.
GPUSCOPE_COLD inline const backend_descriptor* find_backend(text name) {
    for (const backend_descriptor& each : backend_descriptors) {
        if (name == each.name) return &each;
    }
    return nullptr;
}

/// Whether the value of an injection variable names libgpuscope.
inline bool names_our_library(text path) { return starts_with(file_name_of(path), "libgpuscope"); }

GPUSCOPE_END_DETAIL
