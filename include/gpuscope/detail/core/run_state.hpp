// What all back ends share: the settings, the scopes and the totals.
//
// Locks nest in this order: the window gate's, `totals_mutex`, the scope timer's, a back end's
// `launches_mutex`.
// Launches in quick succession take only the last, so they rarely meet the thread that adds up
// records. None is held across a vendor call. docs/architecture.md has the other locks.
#pragma once

#include <atomic>

#include "backend_state.hpp"
#include "scopes/timer.hpp"
#include "settings.hpp"
#include "time_account.hpp"
#include "windows/gate.hpp"

GPUSCOPE_BEGIN_DETAIL

/// What the core tells the runtime. The first two may wait for a snapshot, so no lock of ours may
/// be held meanwhile.
struct run_listener {
    /// A scope or a launch has been seen. It may come again.
    void (*on_activity)();
    void (*on_new_error)(text backend, const logged_error&);
    trace_queue::writer write_trace;
    /// Runs a step of gpuscope's ending from within an exit handler.
    void (*run_exit_step)(os::task);
    /// A scope or a launch has come while nothing is measured. It takes no lock and no memory.
    void (*on_unmeasured_activity)() = [] {};
    /// The trace has kept a thread of the program waiting for that many nanoseconds.
    void (*on_held_up)(i64) = [](i64) {};
    gate_listener for_windows = {};
};

class run_state {
public:
    GPUSCOPE_COLD run_state(const settings& chosen, run_listener to)
        : options(chosen),
          listener(to),
          wanted(chosen.filter),
          trace(chosen.trace ? new trace_feed{trace_queue(to.write_trace, to.on_held_up), wanted}
                             : nullptr),
          scopes(to.on_activity, to.on_unmeasured_activity, trace) {
        windows.watch_scope();
    }

    GPUSCOPE_COLD void pause() { windows.set_paused(true); }
    GPUSCOPE_COLD void resume() { windows.set_paused(false); }

    /// Host times stay as they are for good, while launches and records still count.
    GPUSCOPE_COLD void freeze() {
        windows.end();
        scopes.freeze();
        time.end();
    }

    GPUSCOPE_COLD void reset() {
        windows.reset();
        scopes.reset();
        const os::lock totals_held(totals_mutex);
        const auto paths_held = scopes.lock_paths();
        ++reset_count;
        time.reset();
        if (trace) trace->restart(scopes.clock().now());
        for (backend_state* const each : backends) {
            auto* const fresh = new work_totals(scopes.clock());
            const os::lock held(each->launches_mutex);
            each->unseen.reset();
            each->ledger.reset(each->totals->dropped);
            delete each->totals;
            each->totals = fresh;
        }
        for (scope_path* path = &scopes.root(); path; path = path->next_in_tree()) {
            path->work = {};
            path->work.peak_bytes = path->live_bytes;
        }
        traced_bytes_ = 0;
        trace_memory();
    }

    /// Call with `totals_mutex` held, whenever the program's device memory may have changed.
    GPUSCOPE_COLD void trace_memory() {
        static constexpr text whole_process;
        if (!trace || paused() || scopes.root().live_bytes == traced_bytes_) return;
        traced_bytes_ = scopes.root().live_bytes;
        trace->add_level(whole_process, 0, "GPU memory (bytes)", static_cast<double>(traced_bytes_),
                         scopes.clock().now());
    }

    bool paused() const { return scopes.paused(); }
    bool running() const { return !scopes.stopped(); }

    /// A wait of ours has ended, so the gap before the next launch may not be the program's.
    void note_disturbance() {
        const std::uint8_t last = disturbances_.load(std::memory_order_relaxed);
        disturbances_.store(static_cast<std::uint8_t>(last % 255 + 1), std::memory_order_relaxed);
    }
    std::uint8_t disturbances() const { return disturbances_.load(std::memory_order_relaxed); }

    /// gpuscope has kept the calling thread from running since that tick.
    GPUSCOPE_COLD void held_up_since(u64 ticks) {
        time.add(time_account::activity::held_up, ticks, scopes.clock().now());
    }

    /// Whether no thread holds any of these locks at this moment.
    GPUSCOPE_COLD bool is_unlocked() {
        bool unlocked = windows.is_unlocked() && scopes.is_unlocked() &&
                        os::is_free(totals_mutex) && time.is_unlocked();
        for (backend_state* const each : backends) unlocked &= os::is_free(each->launches_mutex);
        return unlocked;
    }

    /// For a forked child, where a lock that is held stays so.
    GPUSCOPE_COLD bool has_gpu_figures() {
        bool any = !os::is_free(totals_mutex);
        for (backend_state* const each : backends)
            any |= !os::is_free(each->launches_mutex) || each->ledger.count();
        return any;
    }

    /// In a forked child of a parent without GPU figures. Allocates nothing.
    GPUSCOPE_COLD void forget_parent() {
        scopes.forget_parent();
        reset_count = 0;
        if (trace) trace->forget_parent();
        active = is_cut_short = started_late = false;
        abandoned_steps = 0;
    }

    /// Whether there has been a scope or a launch.
    std::atomic<bool> active{false};
    /// Some module had used gpuscope before this runtime started.
    std::atomic<bool> started_late{false};
    /// A signal is ending the process, so unfinished work is not waited for, and is not missing.
    std::atomic<bool> is_cut_short{false};

    const settings& options;
    const run_listener listener;
    const filter wanted;
    /// Null without GPUSCOPE=trace.
    trace_feed* const trace;
    scope_timer scopes;
    time_account time{scopes.clock(), options.window.is_set()};
    window_gate windows{options.window, scopes, time,
                        os::task_of<&run_state::note_memory_from_pause>(*this),
                        listener.for_windows};
    std::atomic<bool> has_allocated_in_pause{false};
    /// Guards the rest, the back ends' totals, and each path's `work`.
    os::mutex totals_mutex;
    i64 reset_count = 0;
    growing_list<backend_state*> backends;
    arena memory;

private:
    GPUSCOPE_COLD void note_memory_from_pause() {
        if (!has_allocated_in_pause.exchange(false) && !trace) return;
        const os::lock held(totals_mutex);
        trace_memory();
        for (backend_state* const each : backends) each->allocations.count_unmeasured_in_peaks();
    }

    std::atomic<std::uint8_t> disturbances_{1};
    i64 traced_bytes_ = 0;
};

GPUSCOPE_END_DETAIL
