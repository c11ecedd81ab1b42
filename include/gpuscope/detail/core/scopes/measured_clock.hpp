// A clock that stands still in pauses. Scopes are timed by it, so a pause or a reset touches no
// thread, and a scope within a pause reads no counter.
#pragma once

#include <atomic>

#include "../../platform/clock.hpp"
#include "../../platform/lock.hpp"

GPUSCOPE_BEGIN_DETAIL

/// How the clock stood as a call began or ended.
struct clock_reading {
    /// `phase` holds these flags, and above them the ticks that have been left out so far. While
    /// the clock is stopped it holds the time at which it stands.
    static constexpr u64 stopped = 1;
    static constexpr u32 flag_bits = 3;

    u64 phase;
    u32 resets;
    u64 ticks;

    bool is_stopped() const { return (phase & stopped) != 0; }
    u64 measured_ticks() const {
        return is_stopped() ? phase >> flag_bits : os::ticks_between(phase >> flag_bits, ticks);
    }
};

struct measured_call {
    i64 ticks;
    /// It began in a pause or before a reset, and so was not counted then, but has run since.
    bool counts_late;
    /// No pause or reset has cut it.
    bool is_whole;
};

class measured_clock {
public:
    /// It differs after each pause, resume and reset.
    u64 phase() const { return phase_.load(std::memory_order_acquire); }
    u32 resets() const { return resets_.load(std::memory_order_acquire); }
    bool is_stopped() const { return (phase() & clock_reading::stopped) != 0; }
    /// Unlike `is_stopped`, false after `freeze` alone.
    bool is_paused() const { return paused_.load(std::memory_order_relaxed); }

    clock_reading read(const os::tick_clock& clock) const {
        return {phase(), resets(), clock.now()};
    }

    GPUSCOPE_NOINLINE measured_call measure(clock_reading start, clock_reading end) const {
        const bool was_reset = start.resets != end.resets;
        const u64 from =
            was_reset ? reset_at_.load(std::memory_order_relaxed) : start.measured_ticks();
        const auto ticks = static_cast<i64>(os::ticks_between(from, end.measured_ticks()));
        const bool was_counted = !was_reset && !start.is_stopped();
        const bool is_same_phase = (start.phase ^ end.phase) >> clock_reading::flag_bits == 0;
        return {ticks, !was_counted && (ticks || !end.is_stopped()),
                was_counted && is_same_phase && !end.is_stopped()};
    }

    enum class change { pause, resume, freeze };

    /// Returns the tick at which the clock has stopped, or 0 if it runs.
    GPUSCOPE_COLD u64 apply(change made, const os::tick_clock& clock) {
        const os::lock held(mutex);
        frozen_ |= made == change::freeze;
        const bool pauses = made == change::freeze ? is_paused() : made == change::pause;
        const clock_reading now = read(clock);
        if ((pauses || frozen_) && !now.is_stopped()) {
            stopped_at_ = now.ticks;
            stand_at(now.measured_ticks());
        } else if (!pauses && !frozen_ && now.is_stopped()) {
            stopped_at_ = 0;
            leave_out(os::ticks_between(stands_at_, now.ticks));
        }
        paused_ = pauses;
        return stopped_at_;
    }

    GPUSCOPE_COLD void reset(const os::tick_clock& clock) {
        const os::lock held(mutex);
        const clock_reading now = read(clock);
        if (!now.is_stopped()) stands_at_ = larger(now.measured_ticks(), stands_at_);
        reset_at_ = stands_at_ + now.is_stopped();
        ++resets_;
        now.is_stopped() ? stand_at(0) : leave_out(0);
    }

    /// Held only for the moment of a change.
    os::mutex mutex;

private:
    // Both go on by at least a tick, so that no phase comes twice and the briefest window counts.
    void stand_at(u64 ticks) {
        stands_at_ = larger(ticks, stands_at_ + 1);
        phase_ = stands_at_ << clock_reading::flag_bits | clock_reading::stopped;
    }
    void leave_out(u64 ticks) {
        left_out_ = larger(ticks, left_out_ + 1);
        phase_ = left_out_ << clock_reading::flag_bits;
    }

    std::atomic<u64> phase_{0};
    std::atomic<u32> resets_{0};
    std::atomic<bool> paused_{false};
    std::atomic<u64> reset_at_{0};
    u64 stands_at_ = 0;
    u64 left_out_ = 0;
    u64 stopped_at_ = 0;
    bool frozen_ = false;
};

GPUSCOPE_END_DETAIL
