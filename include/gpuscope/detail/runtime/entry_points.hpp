// Makes this module one that can run the process's runtime: the table that other modules call, and
// the function that starts it.
#pragma once

#include <atomic>

#include "../platform/rendezvous.hpp"
#include "runtime.hpp"

GPUSCOPE_BEGIN_DETAIL

template <void (collector::*Control)()>
GPUSCOPE_COLD void control() noexcept {
    collector& core = runtime::instance->core;
    if (core.running() && !inside_gpuscope) guarded([&] { (core.*Control)(); });
}

inline constexpr abi::runtime_table runtime_functions{
    sizeof(abi::runtime_table),
    [](abi::scope_site* site) noexcept -> void* {
        return runtime::instance->core.scopes.enter(*site);
    },
    [](const char* name, size_t size, const void* parent, const char* file,
       int line) noexcept -> void* {
        auto* const path = static_cast<scope_path*>(const_cast<void*>(parent));
        return runtime::instance->core.scopes.enter({size ? name : "", size}, path, file, line);
    },
    [](void* token) noexcept {
        runtime::instance->core.scopes.leave(*static_cast<scope_frame*>(token));
    },
    []() noexcept -> const void* { return &runtime::instance->core.scopes.current(); },
    [](double bytes, double flops) noexcept {
        runtime::instance->core.scopes.declare_work(bytes, flops);
    },
    []() noexcept { return runtime::instance->core.running(); },
    control<&collector::pause>,
    control<&collector::resume>,
    control<&collector::reset>,
    []() noexcept { runtime::instance->finish(true); },
    []() noexcept {
        abi::shared_report* shared = nullptr;
        if (!inside_gpuscope) guarded([&] { shared = runtime::instance->snapshot(); });
        return shared;
    },
    opencl::opencl_backend::table,
};

GPUSCOPE_COLD inline bool start_runtime() {
    const raw_settings raw{os::variable_or_empty("GPUSCOPE"),
                           os::variable_or_empty("GPUSCOPE_OUT"),
                           os::variable_or_empty("GPUSCOPE_INTERVAL"),
                           os::variable_or_empty("GPUSCOPE_FILTER"),
                           os::variable_or_empty("GPUSCOPE_LIBRARY_PATH"),
                           os::variable_or_empty("HOME"),
                           os::variable_or_empty("GPUSCOPE_METRICS")};
    arena scratch;
    if (!parse_settings(scratch, raw).on) return false;
    runtime::instance = new runtime(raw);
    os::publish(scratch, runtime_functions);
    runtime::instance->start();
    return true;
}

inline std::atomic<bool> start_was_called{false};

GPUSCOPE_END_DETAIL

/// Only the first call does anything. One that overlaps it gets null, and then its slot filled.
extern "C" __attribute__((used)) GPUSCOPE_HIDDEN inline const gpuscope::abi::runtime_table*
gpuscope_start_v1() noexcept {
    using namespace gpuscope::detail;
    bool started = false;
    if (!start_was_called.exchange(true)) guarded([&] { started = start_runtime(); });
    return started ? &runtime_functions : nullptr;
}

GPUSCOPE_NOTE(2, "gpuscope_start_v1 - .");

/// Before the module's ordinary static constructors, so that the report at exit comes after their
/// destructors.
__attribute__((constructor(101))) static void gpuscope_start_with_module() {
    gpuscope::detail::os::running_table();
}
