// What is known of CUDA on this machine. Diagnosis sees nothing else.
#pragma once

#include "../../backend/reason_draft.hpp"
#include "../../platform/libraries.hpp"
#include "../../platform/machine.hpp"
#include "../abi/api.hpp"
#include "../library_names.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

using failure = vendor_failure<int>;

struct cupti_attempt {
    enum class outcomes {
        absent,
        would_not_load,
        lacks_symbol,
        too_new,
        too_old,
        /// It was not called, since it crashes over a shim of the driver.
        would_crash,
        /// The same, on a Jetson whose profiling nodes are barred.
        lacks_access
    };

    /// A directory when `absent`, else a file.
    text place;
    outcomes outcome = outcomes::absent;
    text detail;
};

/// These do not change once the back end has started.
struct library_facts {
    bool driver_was_loaded = false;
    /// Empty when the driver would not load; `driver_error` then says why.
    text driver_path;
    text driver_error;
    /// As 13000 for CUDA 13.0; 0 when `driver_failure` says why not.
    int driver_version = 0;
    failure driver_failure;
    /// The CUDA major version of the program's own runtime; 0 when unknown.
    int runtime_major = 0;

    /// Empty when there is no usable CUPTI; `attempts` then says what was tried.
    text cupti_path;
    bool cupti_was_loaded = false;
    u32 cupti_api_version = 0;
    growing_list<cupti_attempt> attempts;
    /// An installed CUPTI that suits better than the one that was loaded already.
    text better_cupti;
    /// The subscriber that CUPTI named when it turned us down.
    text holder;
};

/// How we know that another tool in the process has CUPTI's records.
enum class other_tool_sign {
    none,
    /// It asked for CUPTI, and we handed it over.
    asked,
    /// It was there first, and we kept out.
    has_buffer_callbacks,
    has_own_clock,
    /// It came later, and we handed CUPTI over at its first launch.
    replaced_clock,
    /// We were handed a buffer of its own.
    foreign_buffer,
    /// Our buffers were returned to it.
    kept_our_buffers,
    /// CUPTI has stopped asking us for buffers.
    silence
};

/// Learnt while the program runs.
struct run_facts {
    other_tool_sign other_tool = other_tool_sign::none;
    /// With `asked`.
    text other_tool_call;
    /// Some GPU is shared through MPS.
    bool mps = false;
    bool stopped_for_cooperative_launch = false;
    failure cupti_failure;
    /// The call of ours that outlasted its deadline.
    text stuck_in;
    bool could_not_start_thread = false;
    /// How cuInit failed. Its code is `deinitialized` when only the fact of failure is known.
    failure init_failure;
    /// The oldest and newest compute capability, as 90 for 9.0; 0 when unknown. Of the GPUs in
    /// use where those are known, else of all.
    int oldest_device = 0;
    int newest_device = 0;
    i64 missing_records = 0;
    /// Through a pause, because this CUPTI cannot switch it off safely.
    bool tracing_stayed_on = false;
    /// Tracing had been off by the time that graphs appeared, on such a CUPTI.
    bool may_mismatch_graphs = false;
    /// Some GPU is under the Windows display driver model, not TCC.
    bool display_model = false;
};

/// Under HKEY_LOCAL_MACHINE.
constexpr const char* counter_permission_key =
    R"(SYSTEM\CurrentControlSet\Services\nvlddmkm\Global\NVTweak)";

/// Read at the start, apart from the other facts, because reading variables races with a program
/// that sets one.
struct environment_facts {
    maybe<text> visible_devices;
    text injection_path;
    bool kubernetes = false;
};

/// Read from files, variables and the list of modules, with no vendor call.
struct system_facts : environment_facts {
    os::machine_facts machine;
    /// As 580.105.08; empty when no kernel module is loaded, or none is visible.
    text kernel_module_version;
    /// 0, or the errno for /dev/nvidiactl.
    int control_node_error = 0;
    i64 device_node_count = 0;
    /// 0 if some GPU's own file may be opened; else the errno for `barred_node`.
    int device_node_error = 0;
    text barred_node;
    /// Its GPU has another driver, with other files.
    bool jetson = false;
    bool wsl_driver_present = false;
    /// RmProfilingAdminOnly; absent when unreadable.
    maybe<i64> counters_admin_only;
    /// A loaded module that is known to subscribe to CUPTI.
    text other_tool_module;
    growing_list<text> cupti_copies;
};

/// As 580 for 580.105.08. 0 for the 1.1 in the library's name under WSL2 and on a Jetson.
GPUSCOPE_COLD inline i64 driver_release_in(text version) {
    const i64 release = parse_integer(next_field(version, ".")).or_zero();
    return release >= 100 ? release : 0;
}

/// The first word that looks like 550.54.14 or 535.98 in the first line.
GPUSCOPE_COLD inline text parse_kernel_module_version(text version_file) {
    text line = next_field(version_file, "\n");
    for (text word; !(word = next_field(line, " \t\r")).empty();) {
        if (contains(word, ".") && trim(word, "0123456789.").empty()) return word;
    }
    return {};
}

GPUSCOPE_COLD inline environment_facts gather_environment_facts(arena& memory) {
    environment_facts facts;
    if (const maybe<text> value = os::variable("CUDA_VISIBLE_DEVICES"))
        facts.visible_devices = memory.copy(*value);
    facts.injection_path = memory.copy(os::variable_or_empty("CUDA_INJECTION64_PATH"));
    facts.kubernetes = os::in_kubernetes();
    return facts;
}

GPUSCOPE_COLD inline system_facts gather_system_facts(arena& memory,
                                                      const environment_facts& environment) {
    system_facts facts;
    static_cast<environment_facts&>(facts) = environment;
    facts.machine = os::gather_machine_facts(environment.kubernetes);
    facts.kernel_module_version =
        parse_kernel_module_version(os::read_small_file(memory, "/proc/driver/nvidia/version"));
    facts.control_node_error = os::access_error("/dev/nvidiactl");
    for (const text node : os::find_files(memory, "/dev/nvidia[0-9]*")) {
        if (!parse_integer(after(file_name_of(node), "nvidia"))) continue;
        if (facts.device_node_count++ && !facts.device_node_error) continue;
        facts.barred_node = node;
        facts.device_node_error = os::access_error(node.data());
    }
    facts.jetson = os::exists("/dev/nvgpu") || os::exists("/etc/nv_tegra_release");
    facts.wsl_driver_present = os::exists("/usr/lib/wsl/lib/libcuda.so.1");
    facts.counters_admin_only = parse_integer(field_of(
        os::read_small_file(memory, "/proc/driver/nvidia/params"), "RmProfilingAdminOnly"));
    if (os::on_windows)
        facts.counters_admin_only =
            os::registry_number(counter_permission_key, "RmProfilingAdminOnly");
    for (const text path : os::loaded_modules(memory)) {
        const text name = file_name_of(path);
        if (is_cupti(path)) memory.append(facts.cupti_copies, path);
        if (facts.other_tool_module.empty() &&
            contains_one_of(name,
                            "ToolsInjection cuda-injection sanitizer-collection "
                            "torch_cpu libtensorflow cudadebugger libproton")) {
            facts.other_tool_module = path;
        }
    }
    return facts;
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
