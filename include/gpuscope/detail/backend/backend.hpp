// What the runtime needs from a vendor's back end.
#pragma once

#include <atomic>

#include "recorder.hpp"

GPUSCOPE_BEGIN_DETAIL

/// What became of the counters of one device.
struct counter_outcome {
    i64 device_index = 0;
    bool has_samples = false;
    maybe<reason> problem;
    text note;
};

struct backend_status {
    /// The program shows a sign of using this back end.
    bool in_use = false;
    /// Work would be seen, if there were any.
    bool listening = false;
    /// Why kernel times are missing, wholly or in part.
    maybe<reason> problem;
    /// That problem lies in tracing alone, so the devices can still be read.
    bool problem_spares_telemetry = false;
    text note;
    /// Times on the device cannot be compared with one another, though durations hold.
    bool clock_was_stepped = false;
    /// So much work went untimed that what looks like idle time may not be.
    bool untimed_work_hides_gaps = false;
    /// With GPUSCOPE=counters, one for each device that was asked.
    growing_list<counter_outcome> counters;
    /// Without it, a note on whether asking would work.
    text counter_forecast;
};

/// Rows for the `counters` capability. Where there are several, `device` is an index.
GPUSCOPE_COLD inline list<capability_row> counter_states(arena& memory,
                                                         const backend_status& status,
                                                         bool were_asked_for) {
    growing_list<capability_row> rows;
    if (!were_asked_for || status.counters.empty()) {
        capability_row& row = memory.append(rows);
        row.state = !were_asked_for ? "off" : status.problem ? "unavailable" : "unused";
        if (were_asked_for) row.reason = status.problem;
        if (!were_asked_for) row.note = status.counter_forecast;
        return rows;
    }
    for (const counter_outcome& outcome : status.counters) {
        capability_row& row = memory.append(rows);
        if (status.counters.size() > 1) row.device = outcome.device_index;
        row.state = outcome.problem ? (outcome.has_samples ? "partial" : "unavailable")
                                    : (outcome.has_samples ? "ok" : "unused");
        row.reason = outcome.problem;
        row.note = outcome.note;
    }
    return rows;
}

/// Whether they are on some device, which then gets telemetry in their place.
GPUSCOPE_COLD inline bool are_unavailable(list<capability_row> counters) {
    for (const capability_row& row : counters) {
        if (row.state == "unavailable") return true;
    }
    return false;
}

/// Back ends are never destroyed: vendors call into them until the process is gone.
class backend {
public:
    /// Every wait for a vendor ends by these limits.
    static constexpr i64 snapshot_limit = second;
    static constexpr i64 unfinished_work_limit = 2 * second;
    static constexpr i64 stop_limit = 3 * second;
    static constexpr i64 stop_limit_after_signal = 1500 * millisecond;

    /// A back end leaves `running` once, for one of the others.
    enum class states {
        running,
        /// The process is ending.
        exiting,
        /// The program runs on, so the vendor's tracing should be given back.
        detached,
        /// The same, but from within a vendor's callback, where a subscription cannot be ended.
        detached_in_callback
    };

    explicit backend(recorder& to) : recorder_(to) {}

    virtual void start() = 0;

    /// Brings in the records of finished work.
    void catch_up() {
        if (!has_stopped()) on_catch_up();
    }

    /// Brings in the rest, and ends all calls to the vendor. Only the first call does anything.
    GPUSCOPE_COLD void stop(states final_state) {
        states expected = states::running;
        if (!state_.compare_exchange_strong(expected, final_state)) return;
        // In a callback, the switch may be waiting for this very thread.
        os::wait_until(final_state == states::detached_in_callback ? 0 : second / 2,
                       [this] { return tracing_ != tracing::switching; });
        on_stop();
    }

    /// For an exit handler that runs before the vendor's own.
    GPUSCOPE_COLD void stop_before_vendor_exits() {
        recorder_.run_exit_step(
            {[](void* self) { static_cast<backend*>(self)->stop(states::exiting); }, this});
    }

    /// For the service thread, which it does not hold up. Returns the time until it is due again.
    GPUSCOPE_COLD i64 begin_switching_tracing_off() {
        const i64 now = os::steady_ns();
        if (!recorder_.is_used() || has_stopped()) return second;
        if (now < next_try_ns_) return next_try_ns_ - now;
        if (!begin_switch(tracing::off)) return second;
        // A window's last work is usually over in a moment.
        try_interval_ = before_ == tracing::on ? second / 16 : smaller(second, 2 * try_interval_);
        next_try_ns_ = now + try_interval_;
        if (!os::run_in_background(os::task_of<&backend::switch_off>(*this))) tracing_ = before_;
        return try_interval_;
    }

    /// Returns whether it is on. A thread of ours hands the vendor's calls to another.
    GPUSCOPE_COLD bool switch_tracing_on() {
        if (begin_switch(tracing::on) &&
            !(on_own_thread && os::run_in_background(os::task_of<&backend::switch_on>(*this))))
            switch_on();
        return is_tracing();
    }

    /// If the vendor hangs, measuring resumes all the same, and the report says what it may lack.
    GPUSCOPE_COLD void await_tracing() {
        if (os::wait_until(is_stuck_ ? 0 : 2 * second, [this] { return switch_tracing_on(); }))
            return;
        if (!is_stuck_.exchange(true))
            recorder_.unseen_from_now(
                "the vendor's library took over 2 s to switch tracing off or on");
    }

    bool is_tracing() const { return tracing_ == tracing::on; }
    bool is_used() const { return recorder_.is_used(); }

    /// Tells the recorder of devices that are in use before any record shows it. It comes on
    /// telemetry's thread, also once tracing has been given back.
    virtual void find_devices_in_use() {}

    /// Makes no vendor call.
    virtual backend_status status(arena& memory) = 0;

    /// Whether the program has started the vendor's software, which a forked child then cannot use.
    virtual bool vendor_has_started() = 0;

    /// The functions for its part in libgpuscope, as a table of abi/; null if it has no such part.
    virtual const void* table() const { return nullptr; }

protected:
    ~backend() = default;

    /// A pause has lasted a while, so the vendor's tracing should go off. Work from before it must
    /// still be collected. It comes on a thread of ours, about once a second or sooner, until it
    /// returns true.
    virtual bool suspend_tracing() { return true; }

    /// Undoes that, before measuring resumes. It comes on whichever thread resumes, which may be in
    /// one of the vendor's callbacks, and never overlaps `suspend_tracing`.
    virtual void resume_tracing() {}

    virtual void on_catch_up() = 0;
    virtual void on_stop() = 0;

    states state() const { return state_; }
    bool has_stopped() const { return state_ != states::running; }
    bool program_runs_on() const { return state_ != states::exiting; }

    /// Launches whose records should have come by now.
    GPUSCOPE_COLD i64 missing_records() const {
        return has_stopped() && !recorder_.is_cut_short() ? recorder_.records().outstanding : 0;
    }

    recorder& recorder_;

private:
    enum class tracing { on, switching, partly_off, off };

    /// One thread at a time gets to switch.
    GPUSCOPE_COLD bool begin_switch(tracing goal) {
        tracing now = tracing_;
        if (now == goal || now == tracing::switching ||
            !tracing_.compare_exchange_strong(now, tracing::switching))
            return false;
        before_ = now;
        return true;
    }

    GPUSCOPE_COLD void switch_off() {
        tracing reached = before_;
        if (!has_stopped() && !recorder_.wants_tracing()) {
            reached = tracing::partly_off;
            guarded([&] {
                if (suspend_tracing()) reached = tracing::off;
            });
        }
        tracing_ = reached;
        // The thread that resumed meanwhile may have given up waiting.
        if (recorder_.wants_tracing() && begin_switch(tracing::on)) switch_on();
    }

    GPUSCOPE_COLD void switch_on() {
        if (!has_stopped()) guarded([this] { resume_tracing(); });
        next_try_ns_ = 0;
        tracing_ = tracing::on;
    }

    std::atomic<states> state_{states::running};
    std::atomic<tracing> tracing_{tracing::on};
    /// What the switch that is under way began from.
    tracing before_ = tracing::on;
    std::atomic<i64> next_try_ns_{0};
    i64 try_interval_ = 0;
    std::atomic<bool> is_stuck_{false};
};

/// Paces the last wait for unfinished work. Without gpuscope, exit would have cut that work short,
/// and with it whatever it leads to. So at exit there is no waiting while the program's threads are
/// launching or waiting too: they would get further than they do on their own.
class final_wait {
public:
    GPUSCOPE_COLD final_wait(const recorder& of, bool program_runs_on, i64 limit)
        : of_(of), program_runs_on_(program_runs_on), end_(limit) {}

    GPUSCOPE_COLD bool wait() {
        const bool program_is_idle = !of_.any_thread_waits() && of_.launch_count() == launches_;
        // Even after a signal, records trail the end of their work by a moment.
        return (program_runs_on_ || program_is_idle) && end_.wait() &&
               (!of_.is_cut_short() || end_after_signal_.wait());
    }

private:
    const recorder& of_;
    const bool program_runs_on_;
    const u64 launches_ = of_.launch_count();
    os::deadline end_;
    os::deadline end_after_signal_{20 * millisecond};
};

GPUSCOPE_END_DETAIL
