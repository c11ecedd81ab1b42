// Remembers which scope made each launch until its records have come, and counts those that have
// not. Ids are sparse and may wrap, so the window is counted in launches, not in ids.
#pragma once

#include "../../abi/events.hpp"
#include "../../base/pointer_index.hpp"
#include "../totals/timeline.hpp"
#include "symbols.hpp"

GPUSCOPE_BEGIN_DETAIL

/// A launch that its back end holds until it has completed the one record, so that nothing need be
/// looked up. A ledger has either these or ids.
struct held_launch {
    abi::work_record record;
    /// Of the record's symbol; null for a transfer.
    const kernel_symbol* kernel = nullptr;
    /// The core fills these in.
    launch_origin origin;
    u64 number = 0;
};

class launch_ledger {
public:
    static constexpr u32 window = 131072;
    /// Launches that leave the window without a record, such as long kernels, are kept besides.
    static constexpr size_t max_overdue = 65536;
    /// Of still older ones, as in a very deep queue, only the scope is kept.
    static constexpr size_t max_ancient = size_t{1} << 20U;

    /// The caller fills in the rest of the origin in place. Copying one that has just been written
    /// field by field would stall the processor.
    launch_origin& add(u64 id, scope_path* path) {
        if (!ring_) allocate();
        launch& slot = ring_[++count_ % window];
        if (count_ > window && !slot.recorded) keep_overdue(slot);
        u32& head = heads_[id % window];
        slot.id = id;
        slot.previous = head;
        slot.recorded = false;
        slot.origin.path = path;
        head = static_cast<u32>(count_);
        ++(path ? awaited_ : left_out_);
        return slot.origin;
    }

    /// The launch may rightly yield no record: it failed, was captured, or moved no bytes.
    GPUSCOPE_COLD void expect_no_record(u64 id) {
        if (launch* const found = find(id)) return stop_awaiting(*found);
        if (ancient_.find(id)) claim_ancient(id);
    }

    /// Null for a launch that is not known. The launch stays, because a graph has many records.
    const launch_origin* claim(u64 id, bool is_timed) {
        launch* const found = find(id);
        if (GPUSCOPE_UNLIKELY(!found)) return claim_ancient(id);
        stop_awaiting(*found);
        if (is_timed && found_number_ > last_timed_) last_timed_ = found_number_;
        return &found->origin;
    }

    /// Null for a launch that is left out or not known. Else `number` is set to its place among
    /// all.
    scope_path* path_of(u64 id, u64& number) {
        const launch* const found = find(id);
        number = found_number_;
        return found ? found->origin.path : nullptr;
    }

    launch_origin& add(held_launch& held, scope_path* path) {
        held.number = ++count_;
        held.origin.path = path;
        ++(path ? awaited_ : left_out_);
        return held.origin;
    }

    /// Call once for each held launch, whether it has a record or has failed.
    void claim(held_launch& held, bool is_timed) {
        if (is_timed && held.number > last_timed_) last_timed_ = held.number;
        if (held.number <= reset_at_) held.origin.path = nullptr;
        count_off(held.origin);
    }

    /// Leaves out every launch so far. The records of `dropped` of them will never come.
    GPUSCOPE_COLD void reset(i64 dropped) {
        left_out_ = left_out_ + awaited_ > dropped ? left_out_ + awaited_ - dropped : 0;
        awaited_ = 0;
        reset_at_ = count_;
        forgotten_left_out_ += static_cast<i64>(ancient_.size()) + forgotten_;
        forgotten_ = unplaced_ = 0;
        ancient_.clear();
    }

    u64 count() const { return count_; }

    /// How many launches came after the last one that has been timed.
    i64 trailing() const { return static_cast<i64>(count_ - last_timed_); }

    /// Records of launches whose scope was forgotten, past every limit.
    i64 unplaced() const { return unplaced_; }

    /// Launches in the report whose record has neither come nor been among the `dropped`.
    i64 outstanding(i64 dropped) const { return awaited_ > dropped ? awaited_ - dropped : 0; }

    /// How many of the records that a vendor has dropped belong in the report. The vendor does not
    /// say which they were, and some may be of launches from a pause or before a reset.
    i64 missed_among(i64 dropped) const {
        // Each launch in the report that still lacks a record may be one of them.
        const i64 awaited = smaller(dropped, awaited_);
        // So must be those that the launches outside the report cannot account for.
        const i64 unexplained = dropped - left_out_;
        return larger(unexplained, awaited);
    }

private:
    struct launch {
        u64 id;
        launch_origin origin;
        /// The number of the previous launch in the same hash chain, without its high half.
        u32 previous;
        bool recorded;
    };

    struct overdue_launch : launch {
        u64 number;
    };

    launch* find(u64 id) {
        if (!ring_) return nullptr;
        const auto latest = static_cast<u32>(count_);
        const u64 known = smaller<u64>(count_, window);
        for (u32 number = heads_[id % window]; latest - number < known;) {
            launch& candidate = ring_[number % window];
            if (candidate.id == id) {
                found_number_ = count_ - (latest - number);
                if (found_number_ <= reset_at_) candidate.origin.path = nullptr;
                return &candidate;
            }
            if (latest - candidate.previous <= latest - number) break;  // numbers have wrapped
            number = candidate.previous;
        }
        return find_overdue(id);
    }

    GPUSCOPE_COLD launch* find_overdue(u64 id) {
        overdue_launch* const found = overdue_index_.find(id);
        if (found && (found_number_ = found->number) <= reset_at_) found->origin.path = nullptr;
        return found;
    }

    /// Records come in about the order of their launches, so an unknown one is taken for that of
    /// the oldest launch that has been forgotten.
    GPUSCOPE_COLD const launch_origin* claim_ancient(u64 id) {
        ancient_origin_ = {ancient_.find(id)};
        if (ancient_origin_.path) {
            ancient_.erase(id);
        } else if (forgotten_left_out_) {
            --forgotten_left_out_;
        } else {
            if (forgotten_) --forgotten_, ++unplaced_, awaited_ -= awaited_ > 0;
            return nullptr;
        }
        count_off(ancient_origin_);
        return &ancient_origin_;
    }

    GPUSCOPE_COLD void keep_ancient(const overdue_launch& entry) {
        if (!entry.origin.path || entry.number <= reset_at_) {
            ++forgotten_left_out_;
        } else if (ancient_.size() < max_ancient) {
            ancient_.set(entry.id, entry.origin.path);
        } else {
            ++forgotten_;
        }
    }

    void stop_awaiting(launch& entry) {
        if (!entry.recorded) count_off(entry.origin);
        entry.recorded = true;
    }

    void count_off(const launch_origin& origin) {
        i64& counted = origin.path ? awaited_ : left_out_;
        counted -= counted > 0;
    }

    GPUSCOPE_COLD void allocate() {
        heads_ = memory_.make_list<u32>(window).items;
        overdue_ =
            static_cast<overdue_launch*>(memory_.allocate(max_overdue * sizeof(overdue_launch)));
        ring_ = static_cast<launch*>(memory_.allocate(window * sizeof(launch)));
    }

    GPUSCOPE_COLD void keep_overdue(const launch& entry) {
        overdue_launch& slot = overdue_[overdue_count_ % max_overdue];
        if (overdue_count_++ >= max_overdue && overdue_index_.find(slot.id) == &slot) {
            overdue_index_.erase(slot.id);
            if (!slot.recorded) keep_ancient(slot);
        }
        slot = {entry, count_ - window};
        overdue_index_.set(entry.id, &slot);
    }

    launch* ring_ = nullptr;
    u32* heads_ = nullptr;
    u64 count_ = 0;
    u64 reset_at_ = 0;
    /// Launches without a record so far: those in the report, and the others.
    i64 awaited_ = 0;
    i64 left_out_ = 0;
    overdue_launch* overdue_ = nullptr;
    size_t overdue_count_ = 0;
    pointer_index<overdue_launch> overdue_index_;
    pointer_index<scope_path> ancient_;
    launch_origin ancient_origin_;
    /// Launches without a record that are not known at all any more.
    i64 forgotten_ = 0;
    i64 forgotten_left_out_ = 0;
    i64 unplaced_ = 0;
    /// The numbers of the launch that `find` last gave, and of the latest with a timed record.
    u64 found_number_ = 0;
    u64 last_timed_ = 0;
    arena memory_;
};

GPUSCOPE_END_DETAIL
