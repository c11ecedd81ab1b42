// Why kernels are not traced although the driver works: a pure function of the facts.
#pragma once

#include "../../backend/reason_draft.hpp"
#include "privileges.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// The first CUDA release that knows a GPU of this compute capability.
constexpr int first_release_for(int capability) {
    if (capability == 107) return 13040;
    if (capability == 88 || capability == 110 || capability > 121) return 13000;
    if (capability == 103 || capability == 121) return 12090;
    return capability >= 100 ? 12080 : 0;
}

/// The program has used CUDA, and the driver did not call libgpuscope.
GPUSCOPE_COLD inline reason explain_lack_of_injection(arena& memory, const system_facts& system) {
    reason_draft why(memory, "GPU work is missing from this report; host scopes are still timed");
    why.see("the driver started and did not call libgpuscope");
    why.see("at start, CUDA_INJECTION64_PATH was \"{}\"", {system.injection_path});
    if (!system.injection_path.empty() && !names_our_library(system.injection_path)) {
        return why.conclude("cupti.in_use",
                            "another tool is injected, and CUPTI serves one at a time",
                            "run without that tool, or unset CUDA_INJECTION64_PATH");
    }
    return why.conclude("cuda.not_injected",
                        "probably the program changed CUDA_INJECTION64_PATH before it used CUDA",
                        "leave that variable as gpuscope run sets it, or include <gpuscope.hpp> in "
                        "the program and use GPUSCOPE=1");
}

class cupti_diagnosis : reason_draft {
public:
    cupti_diagnosis(arena& memory, const library_facts& library, const run_facts& run,
                    const system_facts& system)
        : reason_draft(memory),
          library_(library),
          run_(run),
          system_(system),
          version_(library.cupti_api_version ? cuda_version_of_cupti(library.cupti_api_version)
                                             : 0) {}

    GPUSCOPE_COLD maybe<reason> decide() {
        why_.effect = "GPU work is missing from this report; host scopes are still timed";
        if (library_.cupti_path.empty()) return no_usable_library();
        const bool is_inferred = run_.other_tool == other_tool_sign::silence ||
                                 run_.other_tool == other_tool_sign::foreign_buffer;
        if (run_.other_tool != other_tool_sign::none && !is_inferred) return lost_to_other_tool();
        if (run_.stopped_for_cooperative_launch) return would_hang();
        if (run_.cupti_failure) return call_failed();
        if (!run_.stuck_in.empty() || run_.could_not_start_thread) return no_answer();
        if (run_.missing_records) return silent_loss();
        return {};
    }

    /// What is worth saying even though tracing works; empty when nothing is.
    GPUSCOPE_COLD text advice() const {
        if (system_.cupti_copies.size() > 1) {
            return memory_.format("Two copies of CUPTI are loaded, and only one can trace: {}.",
                                  {memory_.join(system_.cupti_copies, " and ")});
        }
        if (run_.may_mismatch_graphs || run_.tracing_stayed_on) {
            return memory_.format(
                "{}: CUPTI {} has a fault in switching tracing off and on. CUDA 13.1 Update 1 "
                "repairs it.",
                {run_.may_mismatch_graphs
                     ? "A graph's kernels may be under the wrong scope"
                     : "Tracing stayed on, at its full cost, in the time that was not measured",
                 describe_version(memory_, version_)});
        }
        if (library_.better_cupti.empty() && run_.display_model) {
            return "Windows schedules this GPU's work in batches (driver model WDDM or MCDM), "
                   "which adds to queue delay and idle time. Where the GPU allows it, nvidia-smi "
                   "-dm 1 selects TCC.";
        }
        if (library_.better_cupti.empty()) return known_flaw();
        return memory_.format("The program had loaded {}; {} suits its CUDA release better.",
                              {library_.cupti_path, library_.better_cupti});
    }

private:
    using outcomes = cupti_attempt::outcomes;

    static constexpr const char* lacks_privileges =
        "the process lacks the privileges that tracing needs on this machine";

    GPUSCOPE_COLD void see_versions() {
        see(version_ ? "CUPTI {1} is {0}" : "CUPTI is {0}",
            {library_.cupti_path, describe_version(memory_, version_)});
        see("the driver supports CUDA {}", {describe_version(memory_, library_.driver_version)});
    }

    /// A library that the program loaded itself cannot be replaced through GPUSCOPE_LIBRARY_PATH.
    GPUSCOPE_COLD text how_to_use(text release) {
        if (!library_.better_cupti.empty())
            return memory_.format("have the program load {} instead", {library_.better_cupti});
        return memory_.format(library_.cupti_was_loaded
                                  ? "have the program load CUPTI {} instead"
                                  : "install CUPTI {} (package cuda-cupti) and name its directory "
                                    "in GPUSCOPE_LIBRARY_PATH",
                              {release});
    }

    GPUSCOPE_COLD text update_driver_or_use(text release) {
        return memory_.format("update the NVIDIA driver{}, or {}",
                              {where_driver_lives(system_.machine), how_to_use(release)});
    }

    GPUSCOPE_COLD text known_flaw() const {
        if (library_.cupti_api_version == 130000) {
            return "NVIDIA mended a crash in this CUPTI, 13.0.0, that fetching records can cause. "
                   "Prefer 13.0.1 or later.";
        }
        if (version_ == 13020)
            return "CUPTI 13.2 makes tracing slower than other releases do. Prefer 13.1 or 13.3.";
        return {};
    }

    GPUSCOPE_COLD text contrast_release(const cupti_attempt& found, text limit) {
        return memory_.format(
            found.detail.empty() ? "{0} CUPTI is of an unknown release, and {2}"
                                 : "{} CUPTI is release {}, and {}",
            {library_.cupti_was_loaded ? "the program's" : "the installed", found.detail, limit});
    }

    GPUSCOPE_COLD void see_likely_holder(bool is_named_already) {
        if (!system_.other_tool_module.empty()) {
            see("{} is loaded and is probably the one", {system_.other_tool_module});
        } else if (!is_named_already) {
            see(holder_is_unknown);
        }
    }

    GPUSCOPE_COLD reason no_usable_library() {
        growing_list<text> empty_places;
        for (const cupti_attempt& attempt : library_.attempts) {
            if (attempt.outcome == outcomes::absent) {
                memory_.append(empty_places, attempt.place);
            } else if (attempt.outcome == outcomes::would_not_load) {
                see("{} would not load: {}", {attempt.place, attempt.detail});
            } else if (attempt.outcome == outcomes::lacks_symbol) {
                see("{} has no {}", {attempt.place, attempt.detail});
            } else if (attempt.outcome == outcomes::would_crash) {
                see("{} would crash, since {} refuses it NVIDIA's interface for tools",
                    {attempt.place, library_.driver_path});
            } else if (attempt.outcome == outcomes::lacks_access) {
                see("{} would crash without access to {}", {attempt.place, attempt.detail});
            } else {
                see(library_.cupti_was_loaded ? "the program has loaded {}" : "found {}",
                    {attempt.place});
            }
        }
        const auto was = [&](outcomes outcome) -> const cupti_attempt* {
            for (const cupti_attempt& attempt : library_.attempts) {
                if (attempt.outcome == outcome) return &attempt;
            }
            return nullptr;
        };
        const int driver_major = library_.driver_version / 1000;
        const text release = driver_major >= 13 && library_.runtime_major != 12 ? "13" : "12";
        see("the driver supports CUDA {}", {describe_version(memory_, library_.driver_version)});
        if (driver_major < 12) {
            return conclude("cupti.too_new",
                            "the driver is too old for CUPTI 12, the oldest that gpuscope uses",
                            memory_.format("update the NVIDIA driver{} to 525 or later",
                                           {where_driver_lives(system_.machine)}));
        }
        if (was(outcomes::lacks_access)) {
            return conclude("cupti.restricted", lacks_privileges,
                            system_.machine.container == os::container_kind::none
                                ? "run with sudo, or join the group that owns those files (often "
                                  "debug) and log in again"
                                : "pass those files into the container, and run as root there");
        }
        if (was(outcomes::would_crash)) {
            return conclude(
                "cupti.restricted",
                "probably the CUDA driver is a stand-in or a shim, which CUPTI cannot trace",
                "run on NVIDIA's own libcuda, and update it if it is that already");
        }
        if (was(outcomes::would_not_load) || was(outcomes::lacks_symbol)) {
            return conclude(
                "cupti.not_found",
                was(outcomes::would_not_load) ? "CUPTI is installed but will not load"
                                              : "the installed CUPTI is incomplete",
                "supply what the evidence names, or reinstall CUPTI (package cuda-cupti)");
        }
        if (const cupti_attempt* const newer = was(outcomes::too_new)) {
            const text limit =
                driver_major < 13
                    ? memory_.format("the driver supports only CUDA {}",
                                     {describe_version(memory_, library_.driver_version)})
                    : "gpuscope knows none after 13";
            return conclude("cupti.too_new", contrast_release(*newer, limit),
                            driver_major < 13
                                ? update_driver_or_use(release)
                                : memory_.format("update gpuscope, or {}", {how_to_use(release)}));
        }
        if (const cupti_attempt* const older = was(outcomes::too_old)) {
            return conclude("cupti.too_old", contrast_release(*older, "gpuscope needs 12 or later"),
                            how_to_use(release));
        }
        see("no {} in {}", {system_.machine.windows ? "cupti64_*.dll" : "libcupti.so.12 or .13",
                            memory_.join(empty_places, ", ")});
        return conclude("cupti.not_found", "CUPTI, NVIDIA's tracing library, was not found",
                        how_to_use(release));
    }

    GPUSCOPE_COLD reason in_use() {
        if (!library_.holder.empty()) see("the subscriber is \"{}\"", {library_.holder});
        const bool injected =
            !system_.injection_path.empty() && !names_our_library(system_.injection_path);
        if (injected) see("CUDA_INJECTION64_PATH is {}", {system_.injection_path});
        see_likely_holder(injected || !library_.holder.empty());
        if (system_.cupti_copies.size() > 1)
            see("CUPTI is loaded twice: {}", {memory_.join(system_.cupti_copies, " and ")});
        return conclude(
            "cupti.in_use", "another tool is using CUPTI, which serves one at a time",
            !injected
                ? "run without the other profiler or debugger, or switch off the framework's own"
                : "run without that tool, or unset CUDA_INJECTION64_PATH");
    }

    GPUSCOPE_COLD reason lost_to_other_tool() {
        const other_tool_sign sign = run_.other_tool;
        constexpr const char* evidence[] = {
            // in the order of the signs
            "",
            "it called {}, so gpuscope let go",
            "CUPTI had buffer callbacks already when gpuscope started",
            "CUPTI's clock had been replaced when gpuscope started",
            "it replaced CUPTI's clock, so gpuscope let go",
            "CUPTI returned a buffer that was not ours",
            "gpuscope's buffers did not come back from a forced flush",
            "CUPTI asked for no buffer for the latest kernels"};
        see(evidence[static_cast<size_t>(sign)], {run_.other_tool_call});
        see_likely_holder(false);
        const bool came_first =
            sign == other_tool_sign::has_buffer_callbacks || sign == other_tool_sign::has_own_clock;
        if (!came_first) {
            why_.effect =
                "GPU work is missing from about when that tool started; host scopes are still "
                "timed";
        }
        const bool is_certain = sign != other_tool_sign::silence && !came_first;
        return conclude(
            "cupti.in_use",
            memory_.format(
                "{}another tool in this process, such as torch.profiler, has taken CUPTI's records",
                {is_certain ? "" : "probably "}),
            "switch the other profiler off, or give each tool a run of its own");
    }

    GPUSCOPE_COLD reason would_hang() {
        see("the GPU is shared through MPS, and the program launched a cooperative kernel");
        see_versions();
        why_.effect = "GPU work is missing from that launch on; host scopes are still timed";
        return conclude("cupti.too_old", "before release 13, CUPTI can hang on such a kernel",
                        memory_.format("run without MPS, or with driver 580 or later and {}",
                                       {how_to_use("13")}));
    }

    /// The release that would serve this GPU, if the one in use cannot.
    GPUSCOPE_COLD maybe<reason> gpu_mismatch() {
        const bool too_old = version_ && version_ < first_release_for(run_.newest_device);
        const bool too_new = version_ >= 13000 && run_.oldest_device && run_.oldest_device < 75;
        if (!too_old && !too_new) return {};
        const int capability = too_old ? run_.newest_device : run_.oldest_device;
        const bool gpus_differ = run_.oldest_device != run_.newest_device;
        see("{} has compute capability {}.{}",
            {gpus_differ ? "one of the GPUs" : "the GPU", capability / 10, capability % 10});
        const text own = describe_version(memory_, version_);
        const text needed = describe_version(memory_, first_release_for(capability));
        return conclude(
            too_old ? "cupti.too_old" : "cupti.too_new",
            memory_.format(too_old ? "probably CUPTI {} is older than the GPU, which needs {}"
                                   : "probably CUPTI {} no longer knows the GPU, which needs 12",
                           {own, needed}),
            memory_.format("{}{}",
                           {how_to_use(too_old ? memory_.format("{} or later", {needed}) : "12"),
                            gpus_differ ? ", or leave that GPU out of CUDA_VISIBLE_DEVICES" : ""}));
    }

    GPUSCOPE_COLD reason call_failed() {
        const failure& failed = run_.cupti_failure;
        see(describe_failure(memory_, failed));
        if (failed.code == cupti_code::multiple_subscribers ||
            (failed.code == cupti_code::max_limit_reached &&
             starts_with(failed.call, "cuptiSubscribe"))) {
            return in_use();
        }
        if (failed.code == cupti_code::insufficient_privileges) {
            see_privileges(*this, system_);
            return conclude("cupti.restricted", lacks_privileges,
                            counter_permission_remedy(memory_, system_));
        }
        if (explain_restriction(failed.code, why_))
            return conclude("cupti.restricted", why_.cause, why_.remedy);
        see_versions();
        const bool could_be_mismatch = failed.code == cupti_code::not_initialized ||
                                       failed.code == cupti_code::invalid_device ||
                                       failed.code == cupti_code::not_supported ||
                                       failed.code == cupti_code::unknown;
        if (could_be_mismatch) {
            if (const maybe<reason> mismatch = gpu_mismatch()) return *mismatch;
            if (version_ > library_.driver_version) {
                const text supported = describe_version(memory_, library_.driver_version);
                return conclude(
                    "cupti.too_new",
                    memory_.format("probably CUPTI {} is too new for a driver of CUDA {}",
                                   {describe_version(memory_, version_), supported}),
                    update_driver_or_use(supported));
            }
        }
        if (failed.code == cupti_code::invalid_device && version_) {
            return conclude(
                "cupti.too_old",
                memory_.format("probably CUPTI {} does not know the GPU",
                               {describe_version(memory_, version_)}),
                "use a CUPTI at least as new as the GPU, or CUPTI 12 below compute capability 7.5");
        }
        return conclude(
            "unknown", "CUPTI failed, and the evidence does not say why",
            "run gpuscope doctor, and try the CUPTI of the toolkit that built the program");
    }

    GPUSCOPE_COLD reason no_answer() {
        why_.effect = "the latest GPU work is missing, so totals are lower bounds";
        if (run_.could_not_start_thread) {
            see(system_.machine.windows ? "_beginthreadex failed" : "pthread_create failed");
            return conclude("unknown", "no thread could be started to fetch CUPTI's records",
                            system_.machine.windows
                                ? "free some memory, or use fewer threads"
                                : "raise the limit on threads or memory (ulimit -u, ulimit -v)");
        }
        see("{} had not returned by its deadline", {run_.stuck_in});
        see_versions();
        return conclude("cupti.timeout", "CUPTI stopped answering",
                        "wait for the GPU before the program ends, or call gpuscope::finish() "
                        "earlier; if it persists, update CUPTI");
    }

    /// Only the known causes; the core explains other losses.
    GPUSCOPE_COLD maybe<reason> silent_loss() {
        why_.effect = "counts and times are lower bounds";
        see("{} launches had no record", {run_.missing_records});
        see_versions();
        if (const maybe<reason> mismatch = gpu_mismatch()) return mismatch;
        // Silence points to another tool only where something else has brought CUPTI or one.
        const bool blames_other_tool =
            run_.other_tool == other_tool_sign::silence
                ? library_.cupti_was_loaded || !system_.other_tool_module.empty()
                : run_.other_tool != other_tool_sign::none;
        const bool is_flawed = version_ == 12040 || version_ == 12050;
        if (!is_flawed || run_.other_tool == other_tool_sign::foreign_buffer)
            return blames_other_tool ? lost_to_other_tool() : maybe<reason>();
        if (version_ == 12050) see("its version number does not tell 12.5.0 from 12.5.1");
        return conclude("cupti.too_old",
                        "probably this CUPTI lost them, as 12.4.1 and 12.5.0 are reported to",
                        how_to_use("12.6 or later"));
    }

    const library_facts& library_;
    const run_facts& run_;
    const system_facts& system_;
    /// CUPTI's release as a CUDA version; 0 when unknown.
    int version_;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
