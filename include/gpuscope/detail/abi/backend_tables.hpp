// What the parts of a back end that live in libgpuscope call in the runtime, which another module
// may be running. Tables grow at the end, and callers test `size`.
#pragma once

#include "events.hpp"

namespace gpuscope::abi {

/// The sizes of a caller's rows. Where they end early, the runtime takes the default of each later
/// member. These values are the least that any caller has.
struct row_sizes {
    std::size_t launch_event = 96;
    std::size_t work_record = 128;
    std::size_t error_event = 64;
};

static_assert(sizeof(launch_event) >= row_sizes().launch_event &&
              sizeof(work_record) >= row_sizes().work_record &&
              sizeof(error_event) >= row_sizes().error_event);

struct cuda_table {
    std::size_t size;
    /// The driver is starting, and has called libgpuscope.
    void (*injected)() noexcept;
    /// Another tool is about to make that call, to take CUPTI for itself.
    void (*cupti_wanted)(const char* call) noexcept;
};

/// Work of which OpenCL tells less than of a plain launch or copy. The report says so.
enum class coarse_work : std::uint32_t { command_buffer = 1, mapping = 2, initial_contents = 4 };

/// The runtime as the OpenCL layer sees it.
struct layer_table {
    std::size_t size;
    /// libgpuscope has named itself to the ICD loader; null if it was built without the layer.
    void (*offered)(const char* library_path) noexcept;
    void (*attached)() noexcept;
    /// False after `finish` and in a forked child that is not measured.
    bool (*running)() noexcept;
    void (*describe_device)(std::uint32_t index, const char* name,
                            const unsigned char* uuid) noexcept;
    void (*launched)(const launch_event*) noexcept;
    void (*expect_no_record)(std::uint64_t launch_id) noexcept;
    void (*recorded)(const work_record*) noexcept;
    wait_mark (*begin_wait)() noexcept;
    /// `drained` is the queue that the wait proved empty, or null.
    void (*end_wait)(wait_mark, const queue_key* drained) noexcept;
    void (*allocated)(std::uint64_t key, std::uint64_t bytes, wait_mark call_began) noexcept;
    void (*freed)(std::uint64_t key) noexcept;
    void (*failed)(const error_event*) noexcept;
    bool (*wants_sync)(const char* symbol) noexcept;
    /// Marks the launches before a successful wait as no longer suspect, without timing it.
    void (*end_own_wait)(wait_mark, const queue_key*) noexcept;

    // Test for those from here on with `has`.

    /// Call before passing any row.
    void (*declare_rows)(row_sizes) noexcept;
    /// Queued work may print, or call the program back.
    void (*work_may_show)() noexcept;
    /// The calling thread is entering or leaving a wait for the device.
    void (*waiting)(bool entering) noexcept;
    /// As those of the recorder.
    void (*unseen_call)(const char* name) noexcept;
    void (*unseen_function)(const char* name) noexcept;
    void (*compiled)(wait_mark call_began) noexcept;
    /// Whether the call has lasted longer than one does that returns at once.
    bool (*took_long)(wait_mark call_began) noexcept;
    void (*saw_coarse_work)(coarse_work) noexcept;
    /// A copy that the driver makes with no command, and so with no times.
    void (*copied_without_command)(const work_record*) noexcept;
    /// The runtime calls this before its last wait, for work that starts only once it is flushed.
    void (*set_flush)(void (*flush_queues)() noexcept) noexcept;
    /// The runtime calls this when the program has opened an ICD loader, before that has run.
    void (*watch_loaders)(void (*on_loader)() noexcept) noexcept;
    /// In a pause or outside a window, where commands are passed on untraced.
    bool (*is_paused)() noexcept;
    void (*launched_untraced)(const queue_key*) noexcept;
    /// Such commands may still be running. Until `untraced_work_ran` has answered each of these
    /// calls with times, no gap is taken for idle time.
    void (*untraced_work_may_run)() noexcept;
    void (*untraced_work_ran)(const work_record* bounds) noexcept;
    /// A copy of a kernel's name that lives for ever; null if there is no room for more.
    const char* (*keep_symbol)(const char* symbol) noexcept;
};

}  // namespace gpuscope::abi
