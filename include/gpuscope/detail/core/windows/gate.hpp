// Decides when the run is measured: while a window is open and the program has not paused.
#pragma once

#include <atomic>

#include "../scopes/timer.hpp"
#include "../time_account.hpp"
#include "setting.hpp"

GPUSCOPE_BEGIN_DETAIL

/// What the gate asks of the runtime, with no lock of the core held.
struct gate_listener {
    /// Has `follow_clock` called from now on. False if that cannot be arranged just now.
    bool (*keep_time)() = [] { return true; };
    /// Switches the vendors' tracing back on. False leaves that to the next `follow_clock`.
    bool (*restore_tracing)() = [] { return true; };
    /// Measuring has stopped, resumed or begun anew. This one comes with locks held.
    void (*on_edge)() = [] {};
};

/// Its lock comes before the others of the core.
class window_gate {
public:
    /// Shorter pauses leave the vendors' tracing on, so that frequent windows do not thrash.
    static constexpr i64 pause_before_suspending = 500 * millisecond;
    static constexpr i64 tracing_lead = 100 * millisecond;

    /// `on_measuring` runs each time that measuring has resumed.
    GPUSCOPE_COLD window_gate(const window_setting& setting, scope_timer& scopes,
                              time_account& time, os::task on_measuring, gate_listener listener)
        : setting_(setting),
          scopes_(scopes),
          time_(time),
          on_measuring_(on_measuring),
          listener_(listener) {
        if (setting.is_set()) scopes.pause();
    }

    /// Call once, before the first scope.
    GPUSCOPE_COLD void watch_scope() {
        if (setting_.scope.empty()) return;
        scopes_.watch({setting_.scope, this,
                       [](void* self) { return static_cast<window_gate*>(self)->begin_call(); },
                       [](void* self) { static_cast<window_gate*>(self)->end_call(); }});
    }

    /// The program's pause() and resume(). They open and close only manual windows.
    GPUSCOPE_COLD void set_paused(bool is_paused) {
        change([&] {
            if (setting_.kind == window_setting::kinds::manual) return set_open(!is_paused);
            is_held_ = is_paused;
        });
    }

    GPUSCOPE_COLD void profiler_requested(bool start) {
        if (setting_.kind == window_setting::kinds::manual) set_paused(!start);
    }

    /// The program has come to a scope. Until it does that or uses a GPU no thread keeps
    /// time, so timed windows pass only on paper.
    GPUSCOPE_COLD void notice_program() {
        if (!setting_.is_timed() || is_noticed_) return;
        change([this] {
            if (!is_on_paper()) return;
            const i64 begun = setting_.begun_by(followed_until_);
            is_open_ = setting_.covers(followed_until_);
            if (is_open_) closes_at_ = setting_.start_of(begun - 1) + setting_.length;
            opens_at_ = setting_.start_of(begun);
            follows_clock_ = true;
        });
        is_noticed_ = true;
    }

    /// The program uses a GPU, so there is tracing to switch off in a pause.
    GPUSCOPE_COLD void notice_backend() {
        has_backend_ = true;
        notice_program();
        change([] {});
    }

    struct timing {
        /// When to call again, at the latest.
        i64 next_in;
        bool may_suspend_tracing;
    };

    GPUSCOPE_COLD timing follow_clock() {
        change([this] {
            if (follows_clock_) follow_schedule();
        });
        const os::lock held(mutex_);
        const i64 now = age();
        if (is_wanted()) return {closes_at_ - now, false};
        const i64 opens_in = opens_at_ - now;
        // The length of a pause between timed windows is known, so there is nothing to wait for.
        const bool is_long = follows_clock_ && opens_at_ - paused_at_ >= pause_before_suspending;
        const i64 suspends_in = is_long ? 0 : paused_at_ + pause_before_suspending - now;
        i64 next_in = is_open_ ? closes_at_ - now : opens_in;
        if (!wants_tracing_ && opens_in > tracing_lead)
            next_in = smaller(next_in, opens_in - tracing_lead);
        if (suspends_in > 0) next_in = smaller(next_in, suspends_in);
        return {next_in, suspends_in <= 0 && (is_held_ || opens_in > 2 * tracing_lead)};
    }

    /// The run is measured, or is about to be.
    bool wants_tracing() const { return wants_tracing_; }

    struct progress {
        /// Windows that were open at some time since the start or the last reset.
        i64 count;
        /// Of the scope that the setting names, since the start.
        i64 calls;
        bool has_ever_opened;
    };

    /// Also brings the account of time up to date.
    GPUSCOPE_COLD progress read() {
        const os::lock held(mutex_);
        count_on_paper();
        return {count_, calls_, count_ || opened_before_reset_};
    }

    /// Windows keep their schedule.
    GPUSCOPE_COLD void reset() {
        const os::lock held(mutex_);
        count_on_paper();
        opened_before_reset_ |= count_ > 0;
        count_ =
            is_on_paper() ? setting_.covers(followed_until_) : larger<i64>(is_open_, open_calls_);
    }

    /// Nothing opens or closes any more.
    GPUSCOPE_COLD void end() {
        const os::lock held(mutex_);
        count_on_paper();
        has_ended_ = true;
    }

    /// A forked child counts time and calls from its own start, and stays paused if its parent was.
    /// Call with no lock held. Allocates nothing.
    GPUSCOPE_COLD void forget_parent() {
        const bool was_held = is_held_;
        const bool stays_open = is_open_ && setting_.kind == window_setting::kinds::manual;
        new (this) window_gate(setting_, scopes_, time_, on_measuring_, listener_);
        start_ns_ = os::steady_ns();
        is_held_ = was_held;
        if (stays_open) set_open(true);
        wants_tracing_ = is_measuring_ = is_wanted();
        is_measuring_ ? scopes_.resume() : scopes_.pause();
        new (&time_) time_account(scopes_.clock(), !is_measuring_);
    }

    bool is_unlocked() { return os::is_free(mutex_); }

private:
    static constexpr i64 never = window_setting::never;

    i64 age() const { return os::steady_ns() - start_ns_; }
    bool is_wanted() const { return is_open_ && !is_held_; }
    bool is_on_paper() const { return setting_.is_timed() && !follows_clock_; }

    /// The scope that the setting names is about to open. Returns whether this call is a window.
    GPUSCOPE_NOINLINE bool begin_call() {
        if (!setting_.covers(calls_.fetch_add(1, std::memory_order_relaxed))) return false;
        change([this] {
            ++open_calls_;
            ++count_;
            is_open_ = true;
        });
        return true;
    }

    GPUSCOPE_COLD void end_call() {
        // A forked child can leave a call that its parent began.
        change([this] { is_open_ = open_calls_ && --open_calls_; });
    }

    void set_open(bool is_open) {
        count_ += is_open && !is_open_;
        is_open_ = is_open;
    }

    template <class Step>
    GPUSCOPE_ALWAYS_INLINE void change(Step step) {
        change({[](void* erased) { (*static_cast<Step*>(erased))(); }, &step});
    }

    /// Tracing comes back on without the lock, which a thread in a vendor's callback may want.
    GPUSCOPE_COLD void change(os::task step) {
        bool should_resume = false;
        bool needs_timer = false;
        {
            const os::lock held(mutex_);
            if (has_ended_) return;
            count_on_paper();
            step.run(step.subject);
            const bool opens_soon =
                !is_held_ && follows_clock_ && opens_at_ - age() <= tracing_lead;
            wants_tracing_ = is_wanted() || opens_soon;
            if (is_measuring_ && !is_wanted()) stop_measuring();
            should_resume = !is_measuring_ && is_wanted();
            needs_timer = follows_clock_ || (has_backend_ && !is_wanted());
        }
        if (should_resume && listener_.restore_tracing()) start_measuring();
        if (needs_timer && !has_timer_ && listener_.keep_time()) has_timer_ = true;
    }

    GPUSCOPE_COLD void stop_measuring() {
        scopes_.pause();
        time_.set_paused(true);
        paused_at_ = age();
        is_measuring_ = false;
        listener_.on_edge();
    }

    GPUSCOPE_COLD void start_measuring() {
        const os::lock held(mutex_);
        if (is_measuring_ || !is_wanted() || has_ended_) return;
        // In this order, so that the first launch which counts knows of the pause before it.
        time_.set_paused(false);
        scopes_.resume();
        is_measuring_ = true;
        on_measuring_.run(on_measuring_.subject);
        listener_.on_edge();
    }

    GPUSCOPE_COLD void count_on_paper() {
        if (!is_on_paper() || has_ended_) return;
        const i64 now = age();
        count_ += setting_.begun_by(now) - setting_.begun_by(followed_until_);
        if (!is_held_)
            time_.add_measured(setting_.covered_before(now) -
                               setting_.covered_before(followed_until_));
        followed_until_ = now;
    }

    /// A window that opens a little late keeps its length. After a longer delay, as when the
    /// process was stopped, only what is left of it is measured.
    GPUSCOPE_COLD void follow_schedule() {
        const i64 now = age();
        if (now >= closes_at_) {
            is_open_ = false;
            closes_at_ = never;
        }
        if (is_open_ || now < opens_at_) return;
        const i64 begun = setting_.begun_by(now);
        const i64 start = setting_.start_of(begun - 1);
        const i64 end = (now - start < 50 * millisecond ? now : start) + setting_.length;
        opens_at_ = setting_.start_of(begun);
        if (now >= end) return;
        closes_at_ = smaller(end, opens_at_);
        set_open(true);
    }

    const window_setting& setting_;
    scope_timer& scopes_;
    time_account& time_;
    const os::task on_measuring_;
    const gate_listener listener_;
    std::atomic<i64> calls_{0};
    std::atomic<bool> is_noticed_{false}, has_backend_{false}, has_timer_{false};
    std::atomic<bool> wants_tracing_{!setting_.is_set()};

    /// Guards the rest. Times count from `start_ns_`.
    os::mutex mutex_;
    i64 start_ns_ = os::steady_ns() - scopes_.clock().age_ns();
    bool is_open_ = !setting_.is_set();
    /// By the program's pause().
    bool is_held_ = false;
    bool is_measuring_ = is_open_;
    bool follows_clock_ = false;
    bool opened_before_reset_ = false;
    bool has_ended_ = false;
    i64 count_ = 0, open_calls_ = 0;
    i64 followed_until_ = -1, opens_at_ = never, closes_at_ = never, paused_at_ = 0;
};

GPUSCOPE_END_DETAIL
