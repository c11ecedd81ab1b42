// Which of the host's time is measured, and how much of that went to waits, to compiling and to
// gpuscope itself. Times are in ticks.
#pragma once

#include <atomic>

#include "../platform/clock.hpp"
#include "../platform/lock.hpp"
#include "totals/interval_union.hpp"
#include "totals/timeline.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Its lock comes after all others.
class time_account {
public:
    enum class activity { waiting, compiling, held_up };

    struct sums {
        i64 measured, waiting, compiling, held_up;
        /// There has been no pause and no reset.
        bool is_whole;
    };

    GPUSCOPE_COLD time_account(const os::tick_clock& clock, bool is_paused)
        : clock_(clock), paused_since_(is_paused ? start_ : never), is_whole_(!is_paused) {}

    GPUSCOPE_COLD void set_paused(bool is_paused) {
        const os::lock held(mutex_);
        const i64 time = now();
        if (is_paused == (paused_since_ != never) || ended_at_ != never) return;
        if (paused_since_ != never) {
            pauses_[pause_count_++ % max_pauses] = {paused_since_, time, paused_};
            paused_ += time - paused_since_;
            paused_ns_ += to_ns(time - paused_since_);
            publish();
        }
        paused_since_ = paused_since_ == never ? time : never;
        is_whole_ = false;
    }

    /// That much of the present pause is to count as measured after all.
    GPUSCOPE_COLD void add_measured(i64 ns) {
        const os::lock held(mutex_);
        start_ -= static_cast<i64>(static_cast<double>(ns) / clock_.ns_per_tick());
    }

    GPUSCOPE_COLD void reset() {
        const os::lock held(mutex_);
        start_ = measured_at(now());
        is_whole_ = false;
        for (interval_union& each : activities_) each.clear();
    }

    /// No later time is measured.
    GPUSCOPE_COLD void end() {
        const os::lock held(mutex_);
        ended_at_ = smaller(ended_at_, now());
    }

    /// The calling thread has spent the time from `began` to `ended` so. Returns the measured part.
    GPUSCOPE_NOINLINE i64 add(activity spent, u64 began, u64 ended) {
        const os::lock held(mutex_);
        const i64 from = larger(start_, measured_at(static_cast<i64>(began)));
        const i64 until = measured_at(static_cast<i64>(ended));
        interval_union& sum = activities_[static_cast<size_t>(spent)];
        const i64 before = sum.length();
        sum.add(memory_, from, until);
        if (spent == activity::held_up) {
            held_up_ns_ += to_ns(sum.length() - before);
            publish();
        }
        return larger<i64>(0, until - from);
    }

    GPUSCOPE_COLD sums read() const {
        const os::lock held(mutex_);
        return {measured_at(now()) - start_, activities_[0].length(), activities_[1].length(),
                activities_[2].length(), is_whole_};
    }

    /// For each launch. It takes no lock.
    left_out_time left_out() const { return left_out_.load(std::memory_order_relaxed); }

    bool is_unlocked() { return os::is_free(mutex_); }

private:
    static constexpr i64 never = ~u64{0} >> 1U;
    static constexpr size_t max_pauses = 256;

    struct pause {
        i64 start, end;
        /// The length of all earlier ones.
        i64 paused_before;
    };

    i64 now() const { return static_cast<i64>(clock_.now()); }

    GPUSCOPE_COLD i64 to_ns(i64 ticks) const {
        return static_cast<i64>(static_cast<double>(ticks) * clock_.ns_per_tick());
    }

    void publish() { left_out_ = left_out_time(paused_ns_, held_up_ns_); }

    /// On a clock that stands still in pauses. A time before the pauses that are remembered is
    /// taken as the start of the first of those.
    i64 measured_at(i64 time) const {
        time = smaller(time, smaller(paused_since_, ended_at_));
        i64 paused = paused_;
        for (size_t back = 1; back <= pause_count_; ++back) {
            const pause& each = pauses_[(pause_count_ - back) % max_pauses];
            if (time >= each.end) break;
            paused = each.paused_before;
            if (time >= each.start || back == max_pauses) return each.start - paused;
        }
        return time - paused;
    }

    const os::tick_clock& clock_;
    mutable os::mutex mutex_;
    arena memory_;
    /// On the clock of `measured_at`, as are the activities.
    i64 start_ = now();
    interval_union activities_[3];
    i64 paused_since_;
    i64 ended_at_ = never;
    bool is_whole_;
    pause pauses_[max_pauses];
    size_t pause_count_ = 0;
    /// These run on through resets.
    i64 paused_ = 0, paused_ns_ = 0, held_up_ns_ = 0;
    std::atomic<left_out_time> left_out_{left_out_time(0, 0)};
};

GPUSCOPE_END_DETAIL
