// The life cycle: start, snapshots, fork, finish. The runtime is never destroyed, because vendors
// and other threads call into it until the process is gone.
#pragma once

#include <atomic>

#include "reporter.hpp"

GPUSCOPE_BEGIN_DETAIL

class runtime {
public:
    static inline runtime* instance = nullptr;

    GPUSCOPE_COLD explicit runtime(const raw_settings& raw)
        : options_(parse_settings(memory_, raw)) {}

    GPUSCOPE_COLD void start() {
        os::on_fork(os::before_fork, os::after_fork, [] { instance->become_child(); });
        // No vendor's library may be loaded under that lock, and no thread runs until it is free.
        if (os::holds_loader_lock()) {
            os::run_in_background(os::task_of<&runtime::start_collecting>(*this));
        } else {
            start_collecting();
        }
        // After the vendors' libraries have registered their handlers, so that ours runs first.
        os::at_teardown([] { instance->finish(false); });
        os::at_exit([] { instance->finish(false); });
    }

    void await_start() noexcept { backends_.await_start(); }

    /// Null in a forked child.
    GPUSCOPE_COLD abi::shared_report* snapshot() {
        if (reporter_.in_forked_child()) return nullptr;
        if (owned_report* const last = reporter_.final_report()) return last->share();
        await_start();
        backends_.catch_up();
        return reporter_.snapshot(true);
    }

    /// `detach` when the program runs on.
    GPUSCOPE_COLD void finish(bool detach) noexcept {
        // Being inside means that a signal handler interrupted us, perhaps under a lock.
        if (reporter_.in_forked_child() || inside_gpuscope || finished_) return;
        guarded([&] {
            if (finishing_.exchange(true)) {
                for (os::deadline end(os::holds_loader_lock() ? 0 : finish_limit);
                     !finished_ && end.wait();) {
                }
                return;
            }
            detach_ = detach;
            await_start();
            if (os::in_teardown() && !is_unlocked()) {
                reporter_.to_user().say(
                    "no summary, because the process ended its threads while one was updating the "
                    "totals. Call gpuscope::finish() before ExitProcess");
            } else {
                run_off_host_thread(os::task_of<&runtime::report_at_end>(*this), finish_limit);
            }
        });
        core.scopes.stop();
        finished_ = true;
    }

private:
    static constexpr i64 finish_limit = 10 * second;

    bool wants_snapshots() const { return reporter_.has_files() && options_.interval_ns; }

    GPUSCOPE_COLD void start_collecting() {
        guarded([this] { backends_.start(); });
        if (!options_.is_injected()) start_output();
    }

    /// Under `gpuscope run` a process has no thread, file or word of ours until it is active.
    GPUSCOPE_COLD void start_output() {
        for (const text complaint : options_.complaints) reporter_.to_user().say("{}", {complaint});
        reporter_.mark_active();
        if (wants_snapshots()) guarded([this] { reporter_.save_snapshot(); });
        if (wants_snapshots() || core.trace || backends_.first_threads().size() > 1)
            os::run_in_background(os::task_of<&runtime::keep_watch>(*this));
    }

    GPUSCOPE_COLD void keep_watch() {
        constexpr i64 longest_sleep = second / 2;
        i64 due = os::steady_ns() + options_.interval_ns;
        while (!finishing_ || backends_.first_threads().size() > 1) {
            const i64 left =
                wants_snapshots() && !finishing_ ? due - os::steady_ns() : longest_sleep;
            if (left > 0) os::sleep_ns(left < longest_sleep ? left : longest_sleep);
            // Our own thread, or a vendor's that is there for our sake, would keep it alive.
            if (os::is_last_thread(backends_.first_threads())) os::exit_as_last_thread();
            const bool saves = wants_snapshots() && os::steady_ns() >= due;
            const bool traces = core.trace && core.trace->queue.is_open();
            if (finishing_ || (!saves && !traces)) continue;
            if (saves) due = os::steady_ns() + options_.interval_ns;
            guarded([&] {
                backends_.catch_up();
                if (saves) reporter_.save_snapshot();
                if (traces) core.trace->queue.flush();
            });
        }
    }

    GPUSCOPE_COLD void become_child() noexcept {
        os::after_fork();
        // The child has our locks in any state, and none of the vendors' threads. Only if the
        // parent had used neither can it carry on, as the workers of a launcher do.
        const bool untouched = options_.is_injected() && core.running() && !core.active &&
                               !finishing_ && is_unlocked() && backends_.are_dormant();
        if (!untouched) return core.scopes.stop();
        guarded([this] { reporter_.describe_process(); });
    }

    GPUSCOPE_COLD bool is_unlocked() {
        bool unlocked = core.scopes.is_unlocked() && os::is_free(core.totals_mutex);
        for (channel* const each : core.channels) unlocked &= os::is_free(each->launches_mutex);
        return unlocked;
    }

    GPUSCOPE_COLD void report_at_end() {
        const i64 end_ns = os::steady_ns();
        if (core.trace) core.scopes.trace_open_scopes();
        core.scopes.pause();  // open scopes should not grow while we wait for records
        backends_.stop(detach_);
        if (core.trace) end_trace();
        reporter_.conclude(end_ns, detach_);
    }

    GPUSCOPE_COLD void end_trace() {
        if (!core.active && !options_.is_injected()) core.trace->restart(0);  // an empty one
        core.trace->queue.flush();
        core.trace->queue.close();
        if (core.trace->queue.stalled())
            reporter_.to_user().say(
                "the trace ends early, because writing it held the program up for 2 s");
    }

    GPUSCOPE_COLD static void on_activity() {
        if (!instance->core.active.exchange(true) && instance->options_.is_injected())
            instance->start_output();
    }

    GPUSCOPE_COLD static void on_new_error(const channel& events, const logged_error& error) {
        if (!instance->reporter_.tell_if_first(events.name, error)) return;
        on_activity();
        if (instance->reporter_.has_files()) {
            instance->backends_.catch_up();
            instance->reporter_.save_snapshot();
        }
        instance->core.note_disturbance();
    }

    GPUSCOPE_COLD static void write_trace(list<trace_event> events) {
        if (!instance->reporter_.write_trace(events)) instance->core.trace->queue.close();
    }

    arena memory_;
    const settings options_;

public:
    collector core{options_, {on_activity, on_new_error, write_trace}};

private:
    backend_set backends_{core};
    reporter reporter_{core, backends_};
    std::atomic<bool> finishing_{false};
    std::atomic<bool> finished_{false};
    bool detach_ = false;
};

GPUSCOPE_END_DETAIL
