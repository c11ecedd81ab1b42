// Opens NVML, which the program may be using too. It is never shut down, and never closed.
#pragma once

#include "../platform/libraries.hpp"
#include "../platform/machine.hpp"
#include "nvml_api.hpp"
#include "sensor.hpp"

/// Gives NVML's code.
#define GPUSCOPE_NVML(library, member, ...)                                         \
    ((library).prepare(nvml::member)                                                \
         ? reinterpret_cast<nvml::signatures::member*>((library).next)(__VA_ARGS__) \
         : nvml::code::function_not_found)

GPUSCOPE_BEGIN_DETAIL
namespace nvml {

class library {
public:
    static constexpr const char* file_name = os::on_windows ? "nvml.dll" : "libnvidia-ml.so.1";

    GPUSCOPE_COLD library(list<text> directories, bool in_kubernetes, telemetry_progress& progress)
        : machine(os::gather_machine_facts(in_kubernetes)), progress_(progress) {
        progress.call = "loading NVML";
        text error;
        os::library found = os::library::loaded(file_name);
        for (const text directory : directories) {
            const char* const path = os::path_in(memory_, directory, file_name).data();
            if (!found && os::exists(path)) found = os::library::open(memory_, path, error);
        }
        if (!found && error.empty()) found = os::library::open(memory_, file_name, error);
        if (!found) note_missing("NVML, the driver's management library, will not load", error);
        opened_ = found;
    }

    /// Call once, before any other function.
    GPUSCOPE_COLD void start() {
        if (!opened_) return;
        for (size_t i = 0; i < function_count; ++i)
            functions_[i] = opened_.symbol(function_names[i]);
        if (refuse_stub()) return;
        const int code =
            prepare(init) ? reinterpret_cast<signatures::init*>(next)() : code::function_not_found;
        if (code == code::success) return;
        if (code == code::function_not_found || code == code::driver_not_loaded ||
            code == code::version_mismatch)
            note_missing("this NVML does not belong to the running driver", describe(code));
        explain(failure, code, describe(code));
    }

    bool has(function wanted) const { return functions_[wanted] != nullptr; }

    /// Names the call that is about to be made, so that a failure or a hang can be placed.
    GPUSCOPE_COLD bool prepare(function wanted) {
        progress_.call = function_names[wanted];
        next = functions_[wanted];
        return next != nullptr;
    }

    /// Of the latest call. The text lives for ever.
    GPUSCOPE_COLD text describe(int code) {
        const char* const call = progress_.call;
        if (!next) return memory_.format("this NVML has no {}", {call});
        const char* const words = error_string_ ? error_string_(code) : nullptr;
        return memory_.format(words ? "{} returned {} ({})" : "{} returned {}",
                              {call, code, words ? words : ""});
    }

    GPUSCOPE_COLD static void explain(sensor& to, int code, text evidence) {
        if (code == code::no_permission || code == code::blocked_by_system) {
            to.note_problem(
                "telemetry.permission", "NVML refuses this process", evidence,
                os::on_windows
                    ? "run as administrator"
                    : "run as root, or let this user or container open /dev/nvidia* and, "
                      "for MIG, /dev/nvidia-caps");
        } else if (code == code::not_found || code == code::not_supported) {
            to.note_problem("telemetry.unsupported", "NVML does not serve this GPU", evidence,
                            "see whether nvidia-smi -L lists it; on a Jetson, use tegrastats");
        } else {
            to.note_problem("unknown",
                            code == code::gpu_is_lost ? "NVML has lost touch with the GPU"
                                                      : "a call of NVML's failed",
                            evidence,
                            "see whether nvidia-smi works; if it does, report this with the output "
                            "of gpuscope doctor");
        }
    }

    const os::machine_facts machine;
    /// Stands for every device, if it has a problem.
    sensor failure;
    void* next = nullptr;
    gpm_request request{};

private:
    GPUSCOPE_COLD void note_missing(text cause, text evidence) {
        failure.note_problem(
            "telemetry.library_missing", cause, evidence,
            machine.container != os::container_kind::none
                ? "start the container with utility in NVIDIA_DRIVER_CAPABILITIES"
            : machine.wsl2 ? "use the one in /usr/lib/wsl/lib, which the Windows driver provides"
                           : "install the NVML that comes with the driver and nvidia-smi, or name "
                             "its directory in GPUSCOPE_LIBRARY_PATH");
    }

    /// Every call into the toolkit's stub prints to standard output and starts a shell, except the
    /// one for an error's name. That gives away a copy which lies outside the folder of stubs.
    GPUSCOPE_COLD bool refuse_stub() {
        const text path =
            os::real_path(memory_, os::module_path_of(memory_, functions_[init]).data());
        if (file_name_of(directory_of(path)) != "stubs") {
            opened_.resolve(error_string_, "nvmlErrorString");
            const char* const words = error_string_ ? error_string_(code::success) : nullptr;
            if (!words || !contains(words, "stub")) return false;
        }
        failure.note_problem("telemetry.library_missing",
                             "the NVML that was found is the toolkit's stub, which is for linking",
                             memory_.format("it is {}", {path}),
                             "take it off the run-time path, so that the driver's own is found");
        return true;
    }

    telemetry_progress& progress_;
    arena memory_;
    os::library opened_;
    void* functions_[function_count] = {};
    const char* (*error_string_)(int) = nullptr;
};

}  // namespace nvml
GPUSCOPE_END_DETAIL
