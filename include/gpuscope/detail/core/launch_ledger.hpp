// Remembers which scope made each launch until its records have come, and counts those that have
// not. Ids are sparse and may wrap, so the window is counted in launches, not in ids.
#pragma once

#include "../base/pointer_index.hpp"
#include "timeline.hpp"

GPUSCOPE_BEGIN_DETAIL

class launch_ledger {
public:
    static constexpr u64 window = 131072;
    /// Launches that leave the window without a record, such as long kernels, are kept besides.
    static constexpr size_t max_overdue = 65536;

    struct launch {
        u64 id;
        launch_origin origin;
        /// The number of the previous launch in the same hash chain; they start at 1.
        u64 previous;
        u32 epoch;
        bool awaited;
        bool recorded;
    };

    void add(u64 id, const launch_origin& origin) {
        if (!ring_) allocate();
        launch& slot = ring_[++count_ % window];
        if (count_ > window && !slot.recorded) keep_overdue(slot);
        u64& head = heads_[id % window];
        slot = {id, origin, head, epoch_, origin.path != nullptr, false};
        head = count_;
        awaited_ += slot.awaited;
    }

    /// The launch may rightly yield no record: it failed, was captured, or moved no bytes.
    GPUSCOPE_COLD void waive(u64 id) {
        if (launch* const found = find(id)) mark_recorded(*found);
    }

    /// Without a launch, the record is charged to `unknown`. The launch stays, because a graph has
    /// many records.
    launch_origin claim(u64 id, scope_path* unknown) {
        launch* const found = find(id);
        if (!found) return {unknown};
        mark_recorded(*found);
        return found->epoch == epoch_ ? found->origin : launch_origin();
    }

    /// Leaves out every launch so far.
    void reset() {
        ++epoch_;
        awaited_ = 0;
    }

    u64 count() const { return count_; }
    i64 awaited() const { return awaited_; }

private:
    launch* find(u64 id) const {
        if (!ring_) return nullptr;
        for (u64 number = heads_[id % window]; number && count_ - number < window;) {
            launch& candidate = ring_[number % window];
            if (candidate.id == id) return &candidate;
            number = candidate.previous;
        }
        return overdue_index_.find(id);
    }

    void mark_recorded(launch& entry) {
        awaited_ -= entry.awaited && entry.epoch == epoch_;
        entry.awaited = false;
        entry.recorded = true;
    }

    GPUSCOPE_COLD void allocate() {
        heads_ = static_cast<u64*>(memory_.allocate(window * sizeof(u64)));
        std::memset(heads_, 0, window * sizeof(u64));
        overdue_ = static_cast<launch*>(memory_.allocate(max_overdue * sizeof(launch)));
        ring_ = static_cast<launch*>(memory_.allocate(window * sizeof(launch)));
    }

    GPUSCOPE_COLD void keep_overdue(const launch& entry) {
        launch& slot = overdue_[overdue_count_ % max_overdue];
        if (overdue_count_++ >= max_overdue && overdue_index_.find(slot.id) == &slot) {
            overdue_index_.erase(slot.id);
        }
        slot = entry;
        overdue_index_.set(entry.id, &slot);
    }

    launch* ring_ = nullptr;
    u64* heads_ = nullptr;
    u64 count_ = 0;
    i64 awaited_ = 0;
    u32 epoch_ = 0;
    launch* overdue_ = nullptr;
    size_t overdue_count_ = 0;
    pointer_index<launch> overdue_index_;
    arena memory_;
};

GPUSCOPE_END_DETAIL
