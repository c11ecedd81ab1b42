// A device's busy and idle time, in bounded memory and from records in any order.
#pragma once

#include "../../platform/lock.hpp"
#include "../scopes/history.hpp"

GPUSCOPE_BEGIN_DETAIL

/// How much time has been paused so far, and for how long gpuscope has held the program up. Both
/// fit one word and wrap, so only the differences between launches mean anything.
class left_out_time {
public:
    left_out_time() = default;
    left_out_time(i64 paused_ns, i64 held_up_ns)
        : word_(static_cast<u64>(paused_ns / paused_unit) << held_up_bits |
                (static_cast<u64>(held_up_ns / held_up_unit) & held_up_mask)) {}

    /// Negative if `other` is the later.
    i64 paused_since(left_out_time other) const {
        return static_cast<i64>((word_ & ~held_up_mask) - (other.word_ & ~held_up_mask)) /
               static_cast<i64>(held_up_mask + 1) * paused_unit;
    }
    i64 held_up_since(left_out_time other) const {
        return static_cast<i64>((word_ - other.word_) << (64 - held_up_bits)) /
               (i64{1} << (64 - held_up_bits)) * held_up_unit;
    }
    bool operator!=(left_out_time other) const { return word_ != other.word_; }

private:
    /// Enough for six days of pause, or 14 minutes of holding up, between two launches.
    static constexpr i64 paused_unit = 1000, held_up_unit = 100'000;
    static constexpr unsigned held_up_bits = 24;
    static constexpr u64 held_up_mask = (u64{1} << held_up_bits) - 1;

    u64 word_ = 0;
};

/// What is known of a record's launch.
struct launch_origin {
    /// Null when the launch is left out of the report.
    scope_path* path = nullptr;
    /// On the device's clock; 0 when unknown.
    i64 queued_ns = 0;
    left_out_time left_out = {};
    u32 history_id = 0;
    /// Counts the times that gpuscope has waited for a device, from 1 and around again. 0 when the
    /// launch was not seen.
    std::uint8_t disturbances = 0;
    /// The kernel had never been launched, so the driver may have had to load or compile it.
    /// Without a path: work that was not traced may have filled the whole gap before this.
    bool is_first = false;
    /// It ran under the counters, which changes its timing.
    bool sampled = false;
    /// Set by the timeline.
    bool is_kernel = false;
};

struct timeline_sums {
    struct coverage {
        i64 ns = 0;
        i64 reached = 0;

        void add(i64 start, i64 end) {
            if (end <= reached) return;
            ns += end - larger(start, reached);
            reached = end;
        }
    };

    coverage all, kernels, transfers;
    /// Since `all` ended: work that was launched in a pause or before a reset.
    coverage left_out_work;
    /// The parts of gaps that were not measured.
    i64 paused_ns = 0;
    i64 held_up_ns = 0;
    /// Of the latest launch so far; `disturbances` is 0 before the first.
    left_out_time left_out;
    std::uint8_t disturbances = 0;
    /// The device had nothing queued.
    i64 idle_for_host_ns = 0;
    i64 round_trip_ns = 0;
    i64 idle_while_queued_ns = 0;
    i64 brief_while_queued_ns = 0;
    i64 idle_at_start_ns = 0;
    bool idle_scopes_estimated = false;
};

class timeline {
public:
    /// Exact while no record arrives after more than this many that began later.
    static constexpr size_t window = 65536;

    /// What a sweep needs to charge idle time to scopes.
    struct idle_attribution {
        const history_store& histories;
        double ns_per_tick;
        idle_account account;
        /// What guards the histories; null if the caller holds it.
        os::mutex* guard = nullptr;

        bool charge(const launch_origin& origin, i64 ns) const {
            if (!origin.history_id) return account.add(*origin.path, ns), true;
            if (guard) guard->lock();
            const bool is_exact =
                histories.charge(origin.history_id, *origin.path, ns, ns_per_tick, account);
            if (guard) guard->unlock();
            return is_exact;
        }
    };

    bool is_full() const { return count_ == room_; }

    /// Call `sum_oldest` first if it is full. Work whose launch is left out of the report is
    /// neither busy nor idle time.
    void add(arena& memory, i64 start, i64 end, bool is_kernel, const launch_origin& origin,
             i64 queued_ns) {
        if (!ring_)
            ring_ = static_cast<interval*>(memory.allocate((capacity + batch) * sizeof(interval)));
        if (GPUSCOPE_LIKELY(origin.path)) {
            if (start < first_start_) first_start_ = start;
            if (end > last_end_) last_end_ = end;
        }
        if (GPUSCOPE_UNLIKELY(start < summed_until_)) {
            // Whether it overlaps what was summed up is no longer known. Assume that it does not.
            estimated_ = true;
            if (origin.path) late_ns_ += smaller(end, summed_until_) - start;
            if (end <= summed_until_) return;
            start = summed_until_;
        }
        if (GPUSCOPE_UNLIKELY(start < last_start_) && !first_stray_) {
            first_stray_ = count_;
            room_ = smaller(capacity, count_ + batch);
        }
        if (start > last_start_) last_start_ = start;
        interval& added = at(count_++);
        added.start = start;
        added.end = end;
        added.origin = origin;
        added.origin.is_kernel = is_kernel;
        added.origin.queued_ns = queued_ns;
    }

    /// Makes room, by summing up the oldest records and their gaps for good. It does little at
    /// a time, since a launching thread may be waiting.
    GPUSCOPE_NOINLINE void sum_oldest(const idle_attribution& to) {
        sort();
        if (count_ < capacity) return;
        sweep(summed_, batch, to);
        summed_until_ = at(batch - 1).start;
        first_ = (first_ + batch) % capacity;
        count_ = window;
    }

    /// Puts the records in order of their start, which changes no figure.
    void sort() {
        if (first_stray_) merge_strays();
    }

    /// Everything so far. Call `sort` first. Only the gaps not yet summed up go to the account.
    GPUSCOPE_COLD timeline_sums sums(const idle_attribution& to) const {
        timeline_sums total = summed_;
        sweep(total, count_, to);
        total.all.ns = smaller(total.all.ns + late_ns_, span_ns(total));
        return total;
    }

    bool empty() const { return !last_end_; }
    bool estimated() const { return estimated_; }
    i64 span_ns(const timeline_sums& total) const {
        return last_end_ - first_start_ - total.paused_ns - total.held_up_ns;
    }

private:
    static constexpr size_t batch = 2048;
    static constexpr size_t capacity = window + batch;
    static constexpr i64 brief_gap_ns = 20'000;
    static constexpr i64 longest_round_trip_ns = 200'000;

    struct interval {
        i64 start, end;
        launch_origin origin;
    };

    static int by_start(const interval& a, const interval& b) {
        return larger_first(b.start, a.start);
    }

    interval& at(size_t place) {
        return ring_[first_ + place < capacity ? first_ + place : first_ + place - capacity];
    }

    /// Sorts the records from the first stray on beside the ring, and merges them with the others.
    GPUSCOPE_NOINLINE void merge_strays() {
        list<interval> strays{ring_ + capacity, count_ - first_stray_};
        for (size_t i = 0; i < strays.size(); ++i) strays.items[i] = at(first_stray_ + i);
        sort_rows<by_start>(strays);
        for (size_t others = first_stray_; !strays.empty();) {
            interval& place = at(others + strays.size() - 1);
            place = others && at(others - 1).start > strays.back().start
                        ? at(--others)
                        : strays.items[--strays.count];
        }
        first_stray_ = 0;
        room_ = capacity;
    }

    GPUSCOPE_NOINLINE void sweep(timeline_sums& total, size_t count,
                                 const idle_attribution& to) const {
        const interval* next = ring_ + first_;
        for (size_t i = 0; i < count; ++i, ++next) {
            if (next == ring_ + capacity) next = ring_;
            const launch_origin& origin = next->origin;
            if (GPUSCOPE_UNLIKELY(!origin.path)) {
                total.left_out_work.add(larger(next->start, total.all.reached), next->end);
                if (origin.is_first && total.all.reached)
                    total.left_out_work.ns =
                        larger<i64>(0, total.left_out_work.reached - total.all.reached);
                continue;
            }
            if (total.all.reached && next->start > total.all.reached) explain_gap(total, *next, to);
            total.all.add(next->start, next->end);
            (origin.is_kernel ? total.kernels : total.transfers).add(next->start, next->end);
            if (GPUSCOPE_UNLIKELY(is_after_interruption(total, origin)))
                catch_up_with(total, origin);
        }
    }

    static bool is_after_interruption(const timeline_sums& total, const launch_origin& origin) {
        return total.left_out_work.ns || origin.left_out != total.left_out ||
               origin.disturbances != total.disturbances;
    }

    /// An interruption counts against one gap only.
    GPUSCOPE_COLD static void catch_up_with(timeline_sums& total, const launch_origin& origin) {
        total.left_out_work.ns = larger<i64>(0, total.left_out_work.reached - total.all.reached);
        const bool is_earlier =
            total.disturbances && (origin.left_out.paused_since(total.left_out) < 0 ||
                                   origin.left_out.held_up_since(total.left_out) < 0);
        if (!origin.disturbances || is_earlier) return;
        total.left_out = origin.left_out;
        total.disturbances = origin.disturbances;
    }

    /// Takes what was not measured out of the gap that `next` ends, and returns where the rest
    /// begins. Where in the gap a pause lay is not known, so all of it is taken to lie within.
    GPUSCOPE_COLD static i64 leave_out_of_gap(timeline_sums& total, const interval& next) {
        const launch_origin& origin = next.origin;
        const bool is_known = origin.disturbances && total.disturbances;
        const i64 gap = next.start - total.all.reached;
        const i64 filled =
            total.left_out_work.ns - larger<i64>(0, total.left_out_work.reached - next.start);
        const i64 pause = is_known ? origin.left_out.paused_since(total.left_out) : 0;
        const i64 paused = smaller(gap, larger(larger<i64>(0, pause), filled));
        i64 held_up = is_known ? larger<i64>(0, origin.left_out.held_up_since(total.left_out)) : 0;
        // A sample is set up between the launch and its start.
        if (origin.sampled)
            held_up += origin.queued_ns ? larger<i64>(0, next.start - origin.queued_ns) : gap;
        held_up = smaller(gap - paused, held_up);
        total.paused_ns += paused;
        total.held_up_ns += held_up;
        return total.all.reached + paused + held_up;
    }

    /// What cannot be explained of the gap that `next` ends is in none of the sums.
    static void explain_gap(timeline_sums& total, const interval& next,
                            const idle_attribution& to) {
        const launch_origin& origin = next.origin;
        i64 from = total.all.reached;
        if (GPUSCOPE_UNLIKELY(origin.sampled || is_after_interruption(total, origin))) {
            from = leave_out_of_gap(total, next);
            // Without a wait of ours, the queue might not have run dry.
            if (origin.sampled || (origin.disturbances && total.disturbances &&
                                   origin.disturbances != total.disturbances))
                return;
        }
        if (origin.is_kernel && !total.kernels.reached) {
            total.idle_at_start_ns += next.start - from;
            return;
        }
        if (!origin.queued_ns) return;
        const i64 launched = smaller(origin.queued_ns, next.start);
        if (launched <= from) {
            (origin.is_first ? total.idle_at_start_ns : total.idle_while_queued_ns) +=
                next.start - from;
            if (!origin.is_first && next.start - from < brief_gap_ns)
                total.brief_while_queued_ns += next.start - from;
            return;
        }
        total.idle_scopes_estimated |= !to.charge(origin, launched - from);
        // The rest is the launch on its way to the device.
        const i64 on_its_way = next.start - launched;
        const i64 for_host = launched - from + (origin.is_first ? 0 : on_its_way);
        total.idle_for_host_ns += for_host;
        if (for_host < longest_round_trip_ns) total.round_trip_ns += for_host;
        if (origin.is_first) total.idle_at_start_ns += on_its_way;
        if (!origin.is_first) to.account.add(*origin.path, on_its_way);
    }

    interval* ring_ = nullptr;
    size_t first_ = 0;
    size_t count_ = 0;
    timeline_sums summed_;
    i64 summed_until_ = 0;
    i64 late_ns_ = 0;
    i64 first_start_ = INT64_MAX;
    i64 last_end_ = 0;
    i64 last_start_ = 0;
    /// The place of the first record that came after a later one; 0 while all are in order.
    size_t first_stray_ = 0;
    /// At this count they must be sorted or summed up.
    size_t room_ = capacity;
    bool estimated_ = false;
};

GPUSCOPE_END_DETAIL
