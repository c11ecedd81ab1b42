// Work that was launched while a vendor's tracing was off may still be running when it comes back
// on. A stream is known to be clear of it only when the first traced work on that stream starts.
#pragma once

#include <atomic>

#include "../../abi/events.hpp"
#include "../../base/types.hpp"

GPUSCOPE_BEGIN_DETAIL

class untraced_streams {
public:
    /// Tracing has been off.
    GPUSCOPE_COLD void expect() {
        is_expected_ = true;
        count_ = 0;
        awaited_ = 0;
    }

    void launched(const abi::launch_event& event) {
        if (GPUSCOPE_UNLIKELY(is_expected_)) note_if_first(event);
    }

    /// It takes no lock.
    bool awaits_records() const { return awaited_.load(std::memory_order_relaxed) != 0; }

    /// If `record` is of the first launch on its stream, when that was made; otherwise 0.
    GPUSCOPE_COLD u64 claim(const abi::work_record& record) {
        for (first_launch* each = firsts_; each != firsts_ + count_; ++each) {
            if (!each->is_awaited || each->id != record.launch_id) continue;
            each->is_awaited = false;
            --awaited_;
            return each->queued_ns;
        }
        return 0;
    }

private:
    static constexpr size_t max_streams = 64;
    /// A stream that gets its first launch later than this is taken to be clear.
    static constexpr u64 longest_backlog = 10 * second;

    struct first_launch {
        abi::queue_key queue;
        u64 id, queued_ns;
        bool is_awaited;
    };

    GPUSCOPE_NOINLINE void note_if_first(const abi::launch_event& event) {
        if (count_ == max_streams ||
            (count_ && event.queued_ns > firsts_[0].queued_ns + longest_backlog)) {
            is_expected_ = false;
            return;
        }
        for (const first_launch* each = firsts_; each != firsts_ + count_; ++each) {
            if (each->queue.stream == event.queue.stream &&
                each->queue.context == event.queue.context)
                return;
        }
        firsts_[count_++] = {event.queue, event.id, event.queued_ns, true};
        ++awaited_;
    }

    bool is_expected_ = false;
    std::atomic<size_t> awaited_{0};
    size_t count_ = 0;
    first_launch firsts_[max_streams] = {};
};

GPUSCOPE_END_DETAIL
