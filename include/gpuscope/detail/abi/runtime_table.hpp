// All that crosses between the modules of a process. They may have been built from different
// releases and by different compilers, so these layouts hold C types only and grow at the end.
#pragma once

#include <stddef.h>

namespace gpuscope::abi {

/// The constant record of one GPUSCOPE_SCOPE.
struct scope_site {
    const char* name;
    size_t name_size;
    const char* file;
    int line;
    /// The runtime's copy of the name. An address would not do as a key: plugins get unloaded.
    const void* interned;
};

/// A reference to a report that the runtime's module allocated and will free.
struct shared_report {
    const void* values;
    /// Changes with the layout of `values`: see `layout_number`.
    unsigned values_layout;
    const char* summary;
    size_t summary_size;
    const char* json;
    size_t json_size;
    void (*retain)(shared_report*) noexcept;
    void (*release)(shared_report*) noexcept;
};

/// How `enter_with` opens a scope. They can be combined.
struct scope_options {
    /// It lies on no thread's stack: nothing belongs to it unless its handle is given as a parent.
    static constexpr unsigned detached = 1;
    /// Its name is never folded with others that differ only in a number.
    static constexpr unsigned exact_name = 2;
    /// It is not passed on to an NVTX tool, and may cross the ranges of another domain.
    static constexpr unsigned from_nvtx = 4;
    /// It has no name and counts no call: the thread works for the parent until it is left.
    static constexpr unsigned borrowed = 8;
    /// With `detached`: its thread's work goes to it while its parent is that thread's innermost.
    static constexpr unsigned takes_work = 16;
};

struct layer_table;
struct row_type;

struct runtime_table {
    size_t size;
    /// Both return the token for `leave`, or null when there is nothing to leave.
    void* (*enter_site)(scope_site*) noexcept;
    void* (*enter_named)(const char* name, size_t size, const void* parent, const char* file,
                         int line) noexcept;
    void (*leave)(void* token) noexcept;
    const void* (*current)() noexcept;
    void (*declare_work)(double bytes, double flops) noexcept;
    bool (*enabled)() noexcept;
    void (*pause)() noexcept;
    void (*resume)() noexcept;
    void (*reset)() noexcept;
    void (*finish)() noexcept;
    shared_report* (*snapshot)() noexcept;
    /// For libgpuscope's OpenCL layer. Null when that back end is switched off.
    const layer_table* (*opencl_layer)() noexcept;
    /// For libgpuscope, as the CUDA driver starts and calls it.
    void (*cuda_injected)() noexcept;

    // Test for those from here on with `has`.

    /// `snapshot`, with the rows laid out as the caller describes. What the runtime lacks is
    /// absent.
    shared_report* (*snapshot_as)(const row_type* report) noexcept;
    /// What libgpuscope calls in that back end, as a table of backend_tables.hpp. Null when the
    /// back end is switched off or unknown.
    const void* (*backend_table)(const char* name) noexcept;
    /// `call` has failed in a way that a thread of ours may have caused. Returns what it gives
    /// without them, or else `failure`.
    int (*retry_without_threads)(int (*call)(void*), void* argument, int failure) noexcept;
    /// dup2 has put another file in the place of standard error.
    void (*stderr_redirected)() noexcept;
    /// The program has asked for a signal's action, or set it. `answer` is the `struct sigaction`
    /// that it is about to get, or null; `real_sigaction` is the function behind libgpuscope's.
    void (*signal_action_used)(void* real_sigaction, int signal, void* answer) noexcept;
    /// Whether the runtime would delay the death by this signal, were the calling thread to get it.
    bool (*holds_signal_back)(int signal) noexcept;
    /// The program calls _exit, or an exec that should succeed. Both are safe in a signal handler
    /// and in the child of a vfork.
    void (*before_immediate_exit)(int status) noexcept;
    void (*before_exec)() noexcept;
    /// `enter_named` with `scope_options`. Any thread may give the token to `leave`, once.
    void* (*enter_with)(const char* name, size_t size, const void* parent, const char* file,
                        int line, unsigned options) noexcept;
    /// The handle of a scope that is open. It stays valid afterwards.
    const void* (*handle_of)(void* token) noexcept;
    /// The calling thread's launches and new scopes belong to that handle from now on, as if its
    /// scope had just been opened here. Each call replaces the last, and null only undoes that.
    void (*set_current)(const void* handle) noexcept;
};

/// Whether a table, which may come from an earlier release, is long enough to have that entry.
template <class Table, class Entry>
bool has(const Table* table, Entry Table::*entry) noexcept {
    if (!table) return false;
    const auto* const end = reinterpret_cast<const char*>(&(table->*entry) + 1);
    return end <= reinterpret_cast<const char*>(table) + table->size;
}

}  // namespace gpuscope::abi
