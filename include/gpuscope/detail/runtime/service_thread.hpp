// The one thread of ours that lasts. It keeps the timers of windows, snapshots, the trace and
// telemetry, and runs only while there is such work.
//
// Vendor calls and writes to files can hang, so it hands those to other threads, under deadlines.
#pragma once

#include <atomic>

#include "reporter.hpp"

GPUSCOPE_BEGIN_DETAIL

class service_thread {
public:
    service_thread(run_state& run, backend_set& backends, reporter& reports)
        : run_(run), backends_(backends), reporter_(reports) {}

    bool is_running() const { return state_ == states::running; }
    bool saves_periodically() const { return reporter_.has_files() && run_.options.interval_ns; }

    /// Whether no thread of ours is at work at this moment.
    bool is_all_quiet() const { return os::own_thread_count <= (is_asleep_ ? 1 : 0); }

    /// Idempotent.
    GPUSCOPE_COLD void start() {
        if (state_.exchange(states::running) != states::absent) return;
        if (!os::run_in_background(os::task_of<&service_thread::serve>(*this)))
            state_ = states::absent;
    }

    /// For windows and pauses, from now on.
    GPUSCOPE_COLD void keep_time() {
        keeps_time_ = true;
        start();
        wake();
    }

    /// Safe in a signal handler.
    void wake() { sleep_.wake(); }

    /// Does not wait. Returns whether it was running.
    GPUSCOPE_COLD bool stop() {
        states expected = states::running;
        const bool was_running = state_.compare_exchange_strong(expected, states::stopping);
        sleep_.wake();
        return was_running;
    }

    /// Has a snapshot saved now. It waits for that up to `limit`, since the program may be about to
    /// crash. Call with no lock held. Without `fetch_records`, no vendor is called.
    GPUSCOPE_COLD void save_snapshot(bool fetch_records, i64 limit) {
        if (fetch_records) wants_records_ = true;
        const u64 request = ++requests_;
        start();
        sleep_.wake();
        if (os::holds_loader_lock()) return;
        os::wait_until(limit, [&] { return served_ >= request || state_ == states::absent; });
    }

    /// A forked child has no such thread.
    GPUSCOPE_COLD void forget_parent() { new (this) service_thread(run_, backends_, reporter_); }

    /// The last report is about to be made, so no timer is due any more.
    void cancel_timers() { timers_cancelled_ = true; }

    /// A snapshot that is under way should not be cut off by the end of the process.
    GPUSCOPE_COLD void await_snapshot(i64 limit) const {
        os::wait_until(limit, [this] { return !is_making_snapshot_; });
    }

    /// The main thread has left by pthread_exit. From now on this one stays, to end the process
    /// once only our threads, and those that vendors started for our sake, are left in it.
    GPUSCOPE_COLD void outlive_main_thread() {
        main_thread_ended_ = true;
        start();
    }
    bool outlives_main_thread() const { return main_thread_ended_; }

    /// For a thread that cannot start another. Allocates nothing, and takes one caller at a time.
    GPUSCOPE_COLD os::outcome run(os::task work, i64 limit) {
        if (!is_running() || has_task_) return os::outcome::no_thread;
        task_ = work;
        has_task_ = true;
        sleep_.wake();
        const bool is_done = os::wait_until(limit, [this] { return !has_task_; });
        return is_done ? os::outcome::done : os::outcome::timed_out;
    }

private:
    enum class states { absent, running, stopping };

    static constexpr i64 longest_sleep = second / 2;

    GPUSCOPE_COLD void serve() {
        for (states expected = states::stopping;
             has_task_ || served_ < requests_ ||
             !state_.compare_exchange_strong(expected, states::absent);
             expected = states::stopping) {
            if (has_task_) {
                guarded([this] { task_.run(task_.subject); });
                has_task_ = false;
            }
            if (os::is_last_thread(backends_.first_threads())) os::exit_as_last_thread();
            backends_.telemetry().keep_time();  // a reading should not wait for a snapshot
            const i64 chores_due_in = begin_chores();
            const i64 windows_due_in = follow_windows();
            const i64 next_due =
                smaller(smaller(chores_due_in, windows_due_in), backends_.telemetry().keep_time());
            if (!is_needed()) {
                stop();
                if (is_needed()) start();  // another thread has found this one still running
            }
            is_asleep_ = true;
            sleep_.sleep(larger<i64>(1, smaller(next_due, longest_sleep)));
            is_asleep_ = false;
        }
    }

    GPUSCOPE_COLD bool is_needed() const {
        const bool has_timers =
            keeps_time_ || (run_.active && (saves_periodically() || run_.trace));
        return main_thread_ended_ || (has_timers && run_.running());
    }

    /// These two return the time until they are next due.
    GPUSCOPE_COLD i64 follow_windows() {
        window_gate::timing due{longest_sleep, false};
        if (!keeps_time_ || timers_cancelled_) return due.next_in;
        guarded([&] {
            due = run_.windows.follow_clock();
            if (run_.windows.wants_tracing()) return backends_.prepare_tracing();
            if (due.may_suspend_tracing)
                due.next_in = smaller(due.next_in, backends_.suspend_tracing());
            // Launches outside a window may never be seen, but the process has something to report.
            if (!run_.active && run_.options.window.is_set() && backends_.any_used())
                os::run_in_background(
                    {[](void* run) { static_cast<run_state*>(run)->listener.on_activity(); },
                     &run_});
        });
        return due.next_in;
    }

    GPUSCOPE_COLD i64 begin_chores() {
        if (is_making_snapshot_ || !run_.active) return longest_sleep;
        if (served_ < requests_ || os::steady_ns() >= chores_due_) {
            is_making_snapshot_ = true;
            // A snapshot can take seconds, and a timed window must not wait for it.
            const os::task chores = os::task_of<&service_thread::do_chores>(*this);
            if (run_.options.window.is_timed() && os::run_in_background(chores))
                return longest_sleep;
            do_chores();
        }
        return chores_due_ - os::steady_ns();
    }

    GPUSCOPE_COLD void do_chores() {
        do_what_is_due();
        const i64 now = os::steady_ns();
        const i64 due =
            saves_periodically() && !timers_cancelled_ ? snapshot_due_ : now + 3600 * second;
        chores_due_ = run_.trace ? smaller(due, now + longest_sleep) : due;
        is_making_snapshot_ = false;
        wake();
    }

    /// Most runs that are killed are killed young, so at first snapshots come more often.
    GPUSCOPE_COLD i64 interval_at(i64 now) const {
        const bool is_young = now - first_run_ns_ < 10 * second;
        return is_young ? smaller(run_.options.interval_ns, 750 * millisecond)
                        : run_.options.interval_ns;
    }

    GPUSCOPE_COLD void do_what_is_due() {
        const u64 requests = requests_;
        const i64 now = os::steady_ns();
        const bool is_first = !first_run_ns_;
        if (is_first) {
            first_run_ns_ = now;
            // Unless one is asked for now, the latest is the start-up snapshot.
            snapshot_due_ = (served_ < requests ? now : reporter_.start_ns()) + interval_at(now);
        }
        const bool has_timers = !is_first && !timers_cancelled_;
        const bool is_due = has_timers && saves_periodically() && now >= snapshot_due_;
        const bool traces = has_timers && run_.trace && run_.trace->queue.is_open();
        if (is_due) snapshot_due_ = now + interval_at(now);
        guarded([&] {
            if (wants_records_.exchange(false) || is_due || traces) backends_.catch_up();
            if (!is_due && served_ >= requests) return;
            reporter_.save_snapshot(saves_periodically() ? interval_at(now) : maybe<i64>(),
                                    served_ >= requests);
        });
        served_ = requests;
        if (traces) guarded([this] { run_.trace->queue.flush(); });
    }

    run_state& run_;
    backend_set& backends_;
    reporter& reporter_;
    std::atomic<states> state_{states::absent};
    os::wakeable_sleep sleep_;
    std::atomic<bool> is_asleep_{false}, is_making_snapshot_{false};
    /// 0 until the thread has first run.
    i64 first_run_ns_ = 0;
    i64 snapshot_due_ = 0;
    std::atomic<i64> chores_due_{0};
    std::atomic<bool> keeps_time_{false};
    std::atomic<bool> timers_cancelled_{false};
    std::atomic<bool> main_thread_ended_{false};
    /// Snapshots that other threads have asked for, and how many of those have been saved.
    std::atomic<u64> requests_{0}, served_{0};
    std::atomic<bool> wants_records_{false};
    os::task task_{};
    std::atomic<bool> has_task_{false};
};

GPUSCOPE_END_DETAIL
