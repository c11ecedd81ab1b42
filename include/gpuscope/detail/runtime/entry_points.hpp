// Makes this module one that can run the process's runtime: the table that other modules call, and
// the function that starts it.
#pragma once

#include <atomic>

#include "../platform/rendezvous.hpp"
#include "runtime.hpp"

GPUSCOPE_BEGIN_DETAIL

/// False in code of the host's that we have called, and in a signal handler that has interrupted
/// us or the allocator.
GPUSCOPE_COLD inline bool may_allocate() noexcept {
    return !inside_gpuscope && os::find_interruption(true) != os::interruption::in_allocator;
}

template <void (run_state::*Control)()>
GPUSCOPE_COLD void control() noexcept {
    run_state& run = runtime::instance->run;
    if (run.running() && !inside_gpuscope) guarded([&] { (run.*Control)(); });
}

GPUSCOPE_COLD inline abi::shared_report* snapshot_as(const abi::row_type* type) noexcept {
    abi::shared_report* result = nullptr;
    if (!may_allocate()) return result;
    guarded([&] {
        abi::shared_report* const ours = runtime::instance->snapshot();
        result = !ours || type == &row_type_of<report_values> ? ours
                                                              : owned_report::convert(ours, *type);
    });
    return result;
}

inline constexpr abi::runtime_table runtime_functions{
    sizeof(abi::runtime_table),
    [](abi::scope_site* site) noexcept -> void* {
        runtime::instance->await_start();
        return runtime::instance->run.scopes.enter(*site);
    },
    [](const char* name, size_t size, const void* parent, const char* file,
       int line) noexcept -> void* {
        runtime::instance->await_start();
        auto* const path = static_cast<scope_path*>(const_cast<void*>(parent));
        return runtime::instance->run.scopes.enter({size ? name : "", size}, path, file, line);
    },
    [](void* token) noexcept {
        runtime::instance->run.scopes.leave(*static_cast<scope_frame*>(token));
    },
    []() noexcept -> const void* { return &runtime::instance->run.scopes.current(); },
    [](double bytes, double flops) noexcept {
        runtime::instance->run.scopes.declare_work(bytes, flops);
    },
    []() noexcept {
        runtime::instance->await_start();
        return runtime::instance->run.running();
    },
    control<&run_state::pause>,
    control<&run_state::resume>,
    []() noexcept {
        if (may_allocate()) control<&run_state::reset>();
    },
    []() noexcept { runtime::instance->finish(ending::on_request()); },
    []() noexcept { return snapshot_as(&row_type_of<report_values>); },
    []() noexcept {
        return static_cast<const abi::layer_table*>(runtime::instance->backend_table("opencl"));
    },
    []() noexcept {
        runtime::instance->await_start();
        if (const void* const table = runtime::instance->backend_table("cuda"))
            static_cast<const abi::cuda_table*>(table)->injected();
    },
    snapshot_as,
    [](const char* name) noexcept { return runtime::instance->backend_table(name); },
    [](int (*call)(void*), void* argument, int failure) noexcept {
        return runtime::instance->retry_without_threads(call, argument, failure);
    },
    []() noexcept { runtime::instance->note_stderr_redirection(); },
    os::termination::hide_handler,
    os::termination::would_hold_back,
    [](int status) noexcept { runtime::instance->before_immediate_exit(status); },
    []() noexcept { runtime::instance->before_leaving({"exec"}); },
    [](const char* name, size_t size, const void* parent, const char* file, int line,
       unsigned options) noexcept -> void* {
        runtime::instance->await_start();
        auto* const path = static_cast<scope_path*>(const_cast<void*>(parent));
        return runtime::instance->run.scopes.enter({size ? name : "", size}, path, file, line,
                                                   options);
    },
    [](void* token) noexcept -> const void* {
        return static_cast<scope_frame*>(token)->node.load()->path;
    },
    [](const void* handle) noexcept {
        runtime::instance->run.scopes.set_current(
            static_cast<scope_path*>(const_cast<void*>(handle)));
    },
};

GPUSCOPE_COLD inline bool start_runtime() {
    const raw_settings raw{os::variable_or_empty("GPUSCOPE"),
                           os::variable_or_empty("GPUSCOPE_OUT"),
                           os::variable_or_empty("GPUSCOPE_INTERVAL"),
                           os::variable_or_empty("GPUSCOPE_FILTER"),
                           os::variable_or_empty("GPUSCOPE_LIBRARY_PATH"),
                           os::home_directory(),
                           os::variable_or_empty("GPUSCOPE_METRICS"),
                           os::variable_or_empty("GPUSCOPE_RUN"),
                           os::variable_or_empty("GPUSCOPE_WINDOW")};
    arena scratch;
    if (!parse_settings(scratch, raw).on || !os::claim_runtime()) return false;
    runtime::instance = new runtime(raw);
    runtime::instance->run.started_late = os::publish(scratch, runtime_functions);
    runtime::instance->start();
    return true;
}

/// Only the first call does anything. One that overlaps it gets null, and then its slot filled.
GPUSCOPE_COLD inline const abi::runtime_table* start_once() noexcept {
    static std::atomic<bool> was_called{false};
    bool started = false;
    if (!was_called.exchange(true)) guarded([&] { started = start_runtime(); });
    return started ? &runtime_functions : nullptr;
}

inline void on_module_load() {
    // Asking waits for back ends that a DLL had to start late.
    if (const abi::runtime_table* const table = os::running_table()) table->enabled();
}

GPUSCOPE_END_DETAIL

GPUSCOPE_CARRY_RUNTIME(gpuscope::detail::start_once, gpuscope::detail::on_module_load);
