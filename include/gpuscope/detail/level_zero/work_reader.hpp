// Holds submitted work until its timestamps can be read, and then hands it to the core. Nothing
// here waits: what cannot be read in time is counted as untimed.
#pragma once

#include "own_events.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Call with the session's lock held.
class work_reader {
public:
    static constexpr u32 whole_stream = ~u32{0};

    explicit work_reader(session& owner) : session_(owner), api_(owner.api) {}

    i64 pending() const { return pending_; }

    /// `event.work` is filled in.
    void enqueue(stream& to, tracked_event& event) {
        event.queued_on = &to;
        event.on_counter = event.kind == event_kind::timed_counter || (to.in_order && !to.is_queue);
        event.previous = to.last;
        event.next = nullptr;
        (to.last ? to.last->next : to.first) = &event;
        to.last = &event;
        ++pending_;
    }

    GPUSCOPE_NOINLINE void unlink(tracked_event& event) {
        stream& from = *event.queued_on;
        (event.previous ? event.previous->next : from.first) = event.next;
        (event.next ? event.next->previous : from.last) = event.previous;
        event.queued_on = nullptr;
        --pending_;
    }

    GPUSCOPE_COLD tracked_event& placeholder() {
        return *new (spare_placeholders_.take(session_.memory, sizeof(tracked_event)))
            tracked_event;
    }

    /// Reads finished work, oldest first, until `patience` pieces have turned out unfinished.
    GPUSCOPE_NOINLINE void poll(stream& from, u32 patience) {
        from.since_poll = 0;
        if (!from.first) return;
        const i64 now = os::raw_steady_ns();
        batching_ = !session_.events.core.options.counters;
        for (tracked_event *event = from.first, *next = nullptr; event && patience; event = next) {
            next = event->next;
            if (!try_read(*event, false, now)) --patience;
        }
        batching_ = false;
        hand_over_batch();
    }

    /// Everything up to `turn` is known to be done.
    GPUSCOPE_COLD void drain(stream& from, u64 turn) {
        const i64 now = os::raw_steady_ns();
        while (from.first && from.first->work.turn <= turn) {
            if (!try_read(*from.first, true, now)) give_up(*from.first, never_signalled);
        }
        from.held_up = false;
        if (from.blind_turn > turn) return;
        note_blind_time(from, now);
        from.blind_since = 0;
    }

    /// zeEventQueryStatus can spin for 5 s on a counter-based event with timestamps. A wait of no
    /// length cannot, but it flushes the kernel's printf, so it is kept for those.
    result status_of(const tracked_event& event) const {
        return event.on_counter ? api_.wait_for_event(event.id, 0) : api_.query_event(event.id);
    }

    /// Reads the event's work if it has any, and if that is finished. `proven` when it must be.
    GPUSCOPE_NOINLINE bool try_read(tracked_event& event, bool proven, i64 now) {
        if (!event.queued_on) return true;
        if (event.work.turn > event.queued_on->submitted.load(std::memory_order_acquire))
            return false;
        if (event.kind == event_kind::none) return give_up(event, event.work.doom);
        if (event.contested && !proven) return false;

        // Asked for timestamps too early, the driver may wait for those of a counter-based event.
        const result status = status_of(event);
        if (status == code::not_ready) return false;
        const char* const call = event.on_counter ? "zeEventHostSynchronize" : "zeEventQueryStatus";
        if (!session_.log.check(call, status)) return give_up(event, query_failed);
        kernel_timestamps stamps;
        if (event.marks_copy) {
            stamps = *event.copy;
            // An unsignalled event holds ones.
            if (stamps.start <= 1 || stamps.end <= 1) return give_up(event, overwritten);
        } else {
            const result returned = api_.query_timestamps(event.id, &stamps);
            if (returned == code::not_ready) return false;
            if (!session_.log.check("zeEventQueryKernelTimestamp", returned))
                return give_up(event, query_failed);
        }
        if (event.was_read && stamps.end == event.read_end) return false;  // reused with no reset
        event.was_read = true;
        event.read_end = stamps.end;
        event.contested = false;
        deliver(event, stamps, now);
        return true;
    }

    /// The event is about to lose its timestamps, or to be destroyed.
    GPUSCOPE_NOINLINE void read_or_lose(tracked_event& event) {
        if (event.queued_on && !try_read(event, false, os::raw_steady_ns()))
            give_up(event, overwritten);
    }

    /// The work's end was not seen, so one of ours is not used again. Returns true.
    GPUSCOPE_COLD bool give_up(tracked_event& event, loss cause) {
        stream& from = *event.queued_on;
        if (!from.blind_since) from.blind_since = static_cast<i64>(event.work.record.queued_ns);
        if (event.work.turn > from.blind_turn) from.blind_turn = event.work.turn;
        event.contested = event.kind != event_kind::timed_counter;
        session_.log.note_loss(cause);
        unlink(event);
        session_.events.recorded(event.work.record);
        if (event.kind == event_kind::none) spare_placeholders_.give(&event);
        return true;
    }

    /// The call that was to queue it has failed.
    GPUSCOPE_COLD void withdraw(tracked_event& event) {
        unlink(event);
        session_.events.waive(event.work.record.launch_id);
        session_.events.refused(event.work.record.launch_id);
        if (event.kind == event_kind::none) {
            spare_placeholders_.give(&event);
        } else if (event.stock && !event.kept_by_list) {
            own_events::give_back(event);
        }
    }

    /// Counters may not be charged to anything while work of unknown times may have been running.
    GPUSCOPE_COLD void note_blind_time(const stream& from, i64 now) {
        if (from.blind_since && session_.events.core.options.counters)
            note_occupied(*from.on, {from.blind_since, now});
    }

private:
    void deliver(tracked_event& event, const kernel_timestamps& stamps, i64 now) {
        stream& from = *event.queued_on;
        abi::work_record& record = event.work.record;
        device& on = *event.work.on;
        if (on.clock.needs_pairing(now)) on.clock.pair(api_, on.id, session_.log);
        const i64 duration = on.clock.duration(stamps);
        const i64 end = on.clock.to_host(stamps.end, now);
        const i64 start = end - duration;

        // The ticks would be the same had it begun a whole wrap earlier.
        const auto queued = static_cast<i64>(record.queued_ns);
        const i64 earliest = from.last_end > queued && !event.previous ? from.last_end : queued;
        if (duration < 0 || (on.clock.is_mapped() &&
                             static_cast<double>(start - earliest) >= on.clock.wrap_ns() * 0.999)) {
            session_.log.note_loss(wrapped);
        } else {
            record.start_ns = static_cast<u64>(start);
            record.end_ns = static_cast<u64>(end);
        }
        if (from.blind_since && from.in_order && event.work.turn > from.blind_turn) {
            note_blind_time(from, start);
            from.blind_since = 0;
        }
        if (!event.previous) {
            from.last_start = start;
            from.last_end = end;
        }
        if (on.clock.is_mapped()) {
            record.delivered_ns = static_cast<u64>(now);
        } else {
            record.queued_ns = 0;
        }
        unlink(event);
        if (batching_) {
            batch_[batched_++] = record;
            if (batched_ == channel::batch_size) hand_over_batch();
        } else if (const scope_path* const path = session_.events.recorded(record);
                   session_.events.core.options.counters) {
            const bool timed = record.start_ns != 0;
            const bool is_kernel = record.kind == abi::work_kind::kernel;
            note_occupied(on, {timed ? start : queued, end, timed && is_kernel ? path : nullptr,
                               &record, event.work.counted});
        }
        if (event.stock && !event.kept_by_list) own_events::give_back(event);
    }

    void hand_over_batch() {
        const size_t count = batched_;
        batched_ = 0;
        if (count) session_.events.recorded(batch_, count, session_.events.begin_delivery());
    }

    /// A device's counters also see its tiles' work, and a tile's see the whole device's.
    GPUSCOPE_COLD void note_occupied(const device& on, const occupied_time& work) {
        for (const device* each = session_.devices; each; each = each->next) {
            if (!each->metrics) continue;
            if (each == &on) session_.events.occupied(on.index, work);
            if (each->parent == &on || on.parent == each)
                session_.events.occupied(each->index, {work.start, work.end});
        }
    }

    session& session_;
    const vendor_api& api_;
    spares spare_placeholders_;
    i64 pending_ = 0;
    abi::work_record batch_[channel::batch_size];
    size_t batched_ = 0;
    bool batching_ = false;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
