// Holds submitted work until its timestamps can be read, and then hands it to the core. Nothing
// here waits: what cannot be read in time is counted as untimed.
#pragma once

#include "own_events.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// What a call of the program's has proved about a piece of work.
enum class proof { none, stream_is_idle, event_is_signalled };

/// Call with the shared state's lock held.
class work_reader {
public:
    static constexpr u32 whole_stream = ~u32{0};

    work_reader(shared_state& shared, own_events& own)
        : shared_(shared), api_(shared.api), own_(own) {}

    i64 pending() const { return pending_; }

    /// Call once `event.work` is filled in.
    void enqueue(stream& to, tracked_event& event) {
        event.queued_on = &to;
        event.previous = to.last;
        event.next = nullptr;
        (to.last ? to.last->next : to.first) = &event;
        to.last = &event;
        ++pending_;
    }

    void unlink(tracked_event& event) {
        stream& from = *event.queued_on;
        (event.previous ? event.previous->next : from.first) = event.next;
        (event.next ? event.next->previous : from.last) = event.previous;
        event.queued_on = nullptr;
        --pending_;
        if (event.marker && !event.marker->kept_by_list) own_events::give_back(*event.marker);
        event.marker = nullptr;
    }

    GPUSCOPE_COLD tracked_event& placeholder() {
        return *new (spare_placeholders_.take(shared_.memory, sizeof(tracked_event))) tracked_event;
    }

    /// Reads finished work, oldest first, until `max_unfinished` pieces have turned out unfinished.
    GPUSCOPE_NOINLINE void poll(stream& from, u32 max_unfinished) {
        from.since_poll = 0;
        if (!from.first) return;
        // On an in-order list, a signalled last marker means that all work is done.
        if (from.converts_events && from.last->marker && is_submitted(*from.last) &&
            status_by_marker(*from.last, proof::none) == code::success)
            from.finished = from.last->work.sequence;
        read_range(*from.first, nullptr, max_unfinished, proof::none, shared_.clock.now());
        hand_over_batch();
    }

    /// Everything up to `sequence` is known to be done.
    GPUSCOPE_COLD void drain(stream& from, u64 sequence) {
        const i64 now = shared_.clock.now();
        while (from.first && from.first->work.sequence <= sequence) {
            if (!read_one(*from.first, proof::stream_is_idle, now))
                record_untimed(*from.first, never_signalled);
        }
        hand_over_batch();
        from.sync_timed_out = false;
        got_past(from, sequence);
    }

    /// The same for the work that has no times.
    GPUSCOPE_COLD void got_past(stream& from, u64 sequence) {
        const i64 now = shared_.clock.now();
        if (from.untraced_until && from.untraced_until <= sequence) {
            from.untraced_until = 0;
            --shared_.streams_in_doubt;
            if (!shared_.recorder.is_paused()) untraced_work_ran(*from.on, now, now);
        }
        if (from.untimed_until > sequence) return;
        note_untimed_interval(from, now);
        from.untimed_since = 0;
    }

    /// Reads the event's work if it has any, and if that is finished.
    GPUSCOPE_NOINLINE bool try_read(tracked_event& event, proof given = proof::none) {
        const bool done = !event.queued_on || read_one(event, given, shared_.clock.now());
        hand_over_batch();
        return done;
    }

    /// The event is about to lose its timestamps, or to be destroyed.
    GPUSCOPE_NOINLINE void read_or_lose(tracked_event& event) {
        if (!try_read(event)) record_untimed(event, overwritten);
    }

    /// Reports the work without times. Its end was not seen, so an event of ours is not used again.
    /// Returns true.
    GPUSCOPE_COLD bool record_untimed(tracked_event& event, loss cause) {
        stream& from = *event.queued_on;
        if (!from.untimed_since) from.untimed_since = static_cast<i64>(event.work.record.queued_ns);
        if (event.work.sequence > from.untimed_until) from.untimed_until = event.work.sequence;
        event.may_be_resignalled = event.kind != event_kind::timed_counter;
        shared_.log.note_loss(cause);
        unlink(event);
        held_launch* untimed = &event.work;
        hand_over_batch();
        shared_.recorder.recorded({&untimed, 1});
        if (event.kind == event_kind::none) spare_placeholders_.give(&event);
        return true;
    }

    /// The call that was to queue it has failed.
    GPUSCOPE_COLD void withdraw(tracked_event& event) {
        if (event.marker) --event.marker->signals_due;
        if (event.stock && !event.kept_by_list) own_.unpair(event);
        unlink(event);
        shared_.recorder.refused(event.work);
        if (event.kind == event_kind::none) {
            spare_placeholders_.give(&event);
        } else if (event.stock && !event.kept_by_list) {
            own_events::give_back(event);
        }
    }

    /// Counters may not be charged to anything while work of unknown times may have been running.
    GPUSCOPE_COLD void note_untimed_interval(const stream& from, i64 now) {
        if (from.untimed_since && counters_) note_busy(*from.on, from.untimed_since, now, nullptr);
    }

private:
    static bool is_submitted(const tracked_event& event) {
        return event.work.sequence <= event.queued_on->submitted.load(std::memory_order_acquire);
    }

    /// For an event that is `on_counter`, and so may not be asked itself. zeEventQueryStatus spins
    /// while its work runs. A wait of no length goes on to wait for all later work, and prints the
    /// kernel's printf.
    GPUSCOPE_ALWAYS_INLINE result status_by_marker(const tracked_event& event, proof given) {
        tracked_event* const marker = event.marker;
        result status = code::success;
        if (event.work.sequence > event.queued_on->finished) {
            if (given == proof::event_is_signalled) return code::success;
            // With several signals due, the marker may be showing an earlier one.
            if (given == proof::none && (!marker || marker->signals_due > 1))
                return code::not_ready;
            if (marker) status = api_.query_event(marker->id);
        }
        if (marker && status == code::success) marker->signals_due = 0;
        return status;
    }

    bool read_one(tracked_event& event, proof given, i64 now) {
        return read_range(event, event.next, 1, given, now);
    }

    /// False if it stopped before `end`, because `max_unfinished` pieces were unfinished.
    GPUSCOPE_NOINLINE bool read_range(tracked_event& first, const tracked_event* end,
                                      u32 max_unfinished, proof given, i64 now) {
        for (tracked_event *event = &first, *next = nullptr; event != end; event = next) {
            next = event->next;
            if (!read_into_batch(*event, given, now) && !--max_unfinished) return false;
        }
        return true;
    }

    GPUSCOPE_ALWAYS_INLINE bool read_into_batch(tracked_event& event, proof given, i64 now) {
        if (!is_submitted(event)) return false;
        if (event.kind == event_kind::none) return record_untimed(event, event.work.untimed_reason);
        if (event.may_be_resignalled && given != proof::stream_is_idle) return false;

        // Any other event needs no query: while its work runs, its timestamps are "not ready".
        const result status = event.on_counter   ? status_by_marker(event, given)
                              : event.marks_copy ? api_.query_event(event.id)
                                                 : code::success;
        if (status) return record_untimed_if_failed(event, "zeEventQueryStatus", status);
        event.unsafe_to_ask = false;
        kernel_timestamps stamps;
        if (GPUSCOPE_UNLIKELY(event.marks_copy)) {
            stamps = *event.copy;
            // An unsignalled event holds ones.
            if (stamps.start <= 1 || stamps.end <= 1) return record_untimed(event, overwritten);
        } else if (const result returned = api_.query_timestamps(event.id, &stamps);
                   returned != code::success) {
            return record_untimed_if_failed(event, "zeEventQueryKernelTimestamp", returned);
        }
        if (GPUSCOPE_UNLIKELY(event.was_read && stamps.end == event.read_end))
            return false;  // reused with no reset
        event.was_read = true;
        event.read_end = stamps.end;
        event.may_be_resignalled = false;
        deliver(event, stamps, now);
        return true;
    }

    GPUSCOPE_COLD bool record_untimed_if_failed(tracked_event& event, const char* call,
                                                result returned) {
        if (returned == code::not_ready) return false;
        shared_.log.check(call, returned);
        return record_untimed(event, query_failed);
    }

    GPUSCOPE_ALWAYS_INLINE void deliver(tracked_event& event, const kernel_timestamps& stamps,
                                        i64 now) {
        stream& from = *event.queued_on;
        abi::work_record& record = event.work.record;
        device& on = *event.work.on;
        if (!on.clock.is_set_to(now)) on.clock.set_to(now, api_, on.id, shared_.log);
        const i64 duration = on.clock.duration(stamps);
        const i64 end = on.clock.to_host(stamps.end);
        const i64 start = end - duration;

        // The ticks would be the same had it begun a whole wrap earlier.
        const auto queued = static_cast<i64>(record.queued_ns);
        const i64 earliest = from.last_end > queued && !event.previous ? from.last_end : queued;
        const bool is_plausible =
            duration >= 0 && (duration <= now - queued || fits_since_launch(duration, queued));
        if (!is_plausible) {
            shared_.log.note_loss(overwritten);
        } else if (on.clock.may_have_wrapped(start - earliest)) {
            shared_.log.note_loss(wrapped);
        } else {
            record.start_ns = static_cast<u64>(start);
            record.end_ns = static_cast<u64>(end);
        }
        const bool follows_untraced_work = GPUSCOPE_UNLIKELY(event.work.follows_untraced_work);
        if (follows_untraced_work && is_plausible &&
            (event.work.origin.path || !shared_.recorder.is_paused()))
            untraced_work_ran(on, smaller(queued, start), start);
        if (GPUSCOPE_UNLIKELY(from.untimed_since) && is_plausible &&
            (from.in_order || follows_untraced_work) && event.work.sequence > from.untimed_until) {
            note_untimed_interval(from, start);
            from.untimed_since = 0;
        }
        if (!event.previous && is_plausible) {
            from.last_start = start;
            from.last_end = end;
        }
        if (on.clock.is_mapped()) {
            // It may have ended while earlier work was being read.
            record.delivered_ns = static_cast<u64>(
                GPUSCOPE_UNLIKELY(end - now > device_clock::slack_ns / 2) ? os::raw_steady_ns()
                                                                          : now);
        } else {
            record.queued_ns = 0;
        }
        unlink(event);
        batch_[batched_++] = &event.work;
        if (counters_) {
            hand_over_batch();
            note_busy(on, record.start_ns ? start : queued, is_plausible ? end : now, &event.work);
        } else if (batched_ == recorder::best_batch_size) {
            hand_over_batch();
        }
        if (event.stock && !event.kept_by_list && !event.paired) own_events::give_back(event);
    }

    GPUSCOPE_COLD void untraced_work_ran(const device& on, i64 start, i64 end) {
        abi::work_record bounds;
        bounds.device_index = on.index;
        bounds.start_ns = static_cast<u64>(start);
        bounds.end_ns = static_cast<u64>(end);
        shared_.recorder.untraced_work_ran(bounds);
    }

    /// An event that is being signalled anew can hold the new start and the old end, which reads as
    /// nearly a whole wrap. The margin is for clocks that disagree.
    GPUSCOPE_COLD static bool fits_since_launch(i64 duration, i64 queued) {
        return duration / 2 <= os::raw_steady_ns() - queued + device_clock::slack_ns;
    }

    /// The batch points into the events, so this must come before any of them is used again.
    void hand_over_batch() {
        const size_t count = batched_;
        batched_ = 0;
        if (count) shared_.recorder.recorded({batch_, count});
    }

    /// A device's counters also see its tiles' work, and a tile's see the whole device's.
    GPUSCOPE_COLD void note_busy(const device& on, i64 start, i64 end, const pending_work* work) {
        const interval_counter_recorder counters(shared_.recorder);
        for (const device* each = shared_.devices; each; each = each->next) {
            if (!each->metrics) continue;
            if (each == &on)
                counters.device_was_busy(on.index, start, end, work, work && work->counted);
            if (each->parent == &on || on.parent == each)
                counters.device_was_busy(each->index, start, end);
        }
    }

    shared_state& shared_;
    const vendor_api& api_;
    own_events& own_;
    const bool counters_ = shared_.recorder.options().counters;
    free_list spare_placeholders_;
    i64 pending_ = 0;
    held_launch* batch_[recorder::best_batch_size] = {};
    size_t batched_ = 0;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
