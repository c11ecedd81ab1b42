// The union of a device's work, in bounded memory and from records in any order.
#pragma once

#include <cstring>

#include "../base/arena.hpp"

GPUSCOPE_BEGIN_DETAIL

class busy_time {
public:
    /// Exact while no record arrives after more than this many that began later.
    static constexpr size_t window = 65536;

    void add(arena& memory, i64 start, i64 end) {
        if (!intervals_.items || intervals_.count == 2 * window) make_room(memory);
        if (empty_ || start < first_start_) first_start_ = start;
        if (end > last_end_) last_end_ = end;
        empty_ = false;
        if (start < settled_until_) {
            // Whether it overlaps what was settled is no longer known. Assume that it does not.
            estimated_ = true;
            settled_ns_ += (end < settled_until_ ? end : settled_until_) - start;
            if (end <= settled_until_) return;
            start = settled_until_;
        }
        if (!intervals_.empty() && start < intervals_.back().start) sorted_ = false;
        intervals_.items[intervals_.count++] = {start, end};
    }

    bool empty() const { return empty_; }
    bool estimated() const { return estimated_; }
    i64 span_ns() const { return last_end_ - first_start_; }

    GPUSCOPE_COLD i64 busy_ns() {
        sort();
        const i64 busy = settled_ns_ + covered_before(last_end_);
        return busy < span_ns() ? busy : span_ns();
    }

private:
    struct interval {
        i64 start, end;
    };

    static int by_start(const interval& a, const interval& b) {
        return larger_first(b.start, a.start);
    }

    void sort() {
        if (!sorted_) sort_rows<by_start>(intervals_);
        sorted_ = true;
    }

    GPUSCOPE_NOINLINE i64 covered_before(i64 limit) const {
        i64 covered = 0;
        i64 reached = settled_until_;
        for (const interval& next : intervals_) {
            const i64 start = next.start > reached ? next.start : reached;
            const i64 end = next.end < limit ? next.end : limit;
            if (end <= start) continue;
            covered += end - start;
            reached = end;
        }
        return covered;
    }

    /// Settles the time before the newer half begins.
    GPUSCOPE_NOINLINE void make_room(arena& memory) {
        if (!intervals_.items) {
            intervals_.items =
                static_cast<interval*>(memory.allocate(2 * window * sizeof(interval)));
            return;
        }
        sort();
        interval overhang{intervals_[window - 1].start, 0};
        for (size_t i = 0; i < window; ++i) {
            if (intervals_[i].end > overhang.end) overhang.end = intervals_[i].end;
        }
        settled_ns_ += covered_before(overhang.start);
        settled_until_ = overhang.start;
        intervals_.items[0] = overhang;
        std::memmove(intervals_.items + 1, intervals_.items + window, window * sizeof(interval));
        intervals_.count = window + 1;
    }

    list<interval> intervals_;
    i64 settled_ns_ = 0;
    i64 settled_until_ = 0;
    i64 first_start_ = 0;
    i64 last_end_ = 0;
    bool empty_ = true;
    bool sorted_ = true;
    bool estimated_ = false;
};

GPUSCOPE_END_DETAIL
