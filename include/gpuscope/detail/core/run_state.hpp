// What all back ends share: the settings, the scopes and the totals.
//
// Locks nest in this order: the window gate's, `report_mutex`, `totals_mutex`, the scope timer's, a
// back end's `launches_mutex`. Launches in quick succession take only the last, so they rarely meet
// the thread that adds up records. None is held across a vendor call. docs/architecture.md has the
// other locks.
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
    /// There may be a device for telemetry to read, from now on.
    void (*on_device_expected)() = [] {};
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
        const os::lock reports_held(report_mutex);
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
            each->symbols.renew_room();
            each->ledger.reset(each->totals->dropped);
            delete each->totals;
            each->totals = fresh;
            for (const device_identity& device : each->devices) {
                if (device.health) device.health->reset();
            }
        }
        telemetry.was_reset = true;
        listener.for_windows.on_edge();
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

    /// Call with `totals_mutex` held.
    GPUSCOPE_ALWAYS_INLINE void add_records(backend_state& to, list<claimed_record> claims) {
        if (GPUSCOPE_LIKELY(!is_being_read_ && to.backlog.empty()))
            return add_to_totals(to, claims);
        to.backlog.push(claims);
        // Taking out more than it puts in, no thread can keep the backlog from ending.
        for (int batches = 0; batches < 2; ++batches) add_from_backlog(to);
    }

    /// Call before that, without the lock. Only a report that takes far too long makes it wait.
    void await_room(const backend_state& in) {
        if (GPUSCOPE_UNLIKELY(in.backlog.is_full())) const os::lock held(report_mutex);
    }

    /// Once it has begun, records go to the backlogs and no reset runs. What records add up to can
    /// then be read without `totals_mutex`, which the program's threads need.
    class reading {
    public:
        GPUSCOPE_COLD explicit reading(run_state& run) : run_(run), held_(run.report_mutex) {}
        GPUSCOPE_COLD ~reading() {
            guarded_quickly([this] { run_.end_reading(); });
        }
        reading(const reading&) = delete;
        reading& operator=(const reading&) = delete;

        /// Call with `totals_mutex` held.
        void begin() const { run_.is_being_read_ = true; }

    private:
        run_state& run_;
        const os::lock<os::mutex> held_;
    };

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
                        os::is_free(report_mutex) && os::is_free(totals_mutex) &&
                        time.is_unlocked();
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
    telemetry_progress telemetry;
    /// Lets one report or reset run at a time.
    os::mutex report_mutex;
    /// Guards the rest, the back ends' totals, and each path's `work`.
    os::mutex totals_mutex;
    i64 reset_count = 0;
    growing_list<backend_state*> backends;
    arena memory;

private:
    GPUSCOPE_NOINLINE void add_to_totals(backend_state& to, list<claimed_record> claims) {
        work_totals& totals = *to.totals;
        if (GPUSCOPE_UNLIKELY(to.samples_scopes)) add_to_samples(to, claims);
        for (const claimed_record& each : claims) {
            if (GPUSCOPE_UNLIKELY(!each.origin.path)) {
                // A first launch that was never seen stands for work that was not traced.
                totals.add_left_out(*each.record,
                                    each.origin.is_first && !each.origin.disturbances);
                continue;
            }
            totals.add(*each.record, each.kernel, each.origin);
            if (GPUSCOPE_UNLIKELY(trace) && is_timed(*each.record) && !each.origin.sampled) {
                trace->add_work(to.name, *each.record, each.kernel, *each.origin.path,
                                scopes.clock().now());
            }
        }
    }

    GPUSCOPE_COLD static void add_to_samples(const backend_state& to, list<claimed_record> claims) {
        for (const claimed_record& each : claims) {
            device_health* const health = to.health_of(each.record->device_index);
            if (health && is_timed(*each.record))
                health->since.by_scope.occupy(*each.record, each.origin.path);
        }
    }

    GPUSCOPE_COLD void add_from_backlog(backend_state& to) {
        if (!is_being_read_ && !to.backlog.empty())
            add_to_totals(to, record_backlog::oldest(to.backlog).claims());
    }

    GPUSCOPE_COLD void end_reading() {
        // The lock is not fair, so the program's threads get it only if this one rests.
        for (;; os::sleep_ns(20'000)) {
            const os::lock held(totals_mutex);
            is_being_read_ = false;
            bool is_done = true;
            for (backend_state* const each : backends) {
                for (int batches = 0; batches < 16; ++batches) add_from_backlog(*each);
                is_done &= each->backlog.empty();
            }
            if (is_done) return;
        }
    }

    GPUSCOPE_COLD void note_memory_from_pause() {
        if (!has_allocated_in_pause.exchange(false) && !trace) return;
        const os::lock held(totals_mutex);
        trace_memory();
        for (backend_state* const each : backends) each->allocations.count_unmeasured_in_peaks();
    }

    std::atomic<std::uint8_t> disturbances_{1};
    i64 traced_bytes_ = 0;
    bool is_being_read_ = false;
};

GPUSCOPE_END_DETAIL
