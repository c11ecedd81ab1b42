// The program's waits: how long they took, and which work they prove finished.
#pragma once

#include "submissions.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

class wait_calls : tracing_part {
public:
    using tracing_part::tracing_part;

    /// The latest sequence number that a success will prove finished. Other threads may queue more
    /// meanwhile.
    GPUSCOPE_COLD u64 sequence_awaited(role does, handle subject) {
        const os::lock held(shared_.mutex);
        if (does == role::wait_for_device) return objects_.streams.last_sequence();
        const stream* target = nullptr;
        if (does == role::wait_for_stream) target = objects_.streams.find(subject);
        if (does == role::wait_for_event) {
            if (const tracked_event* const event = objects_.program_events.find(subject))
                target = event->queued_on;
        }
        return target ? target->submitted.load(std::memory_order_acquire) : 0;
    }

    /// Call when the wait has succeeded. Returns the queue that is now known to be empty, if any.
    GPUSCOPE_COLD maybe<abi::queue_key> finish(role does, handle subject, u64 sequence) {
        const os::lock held(shared_.mutex);
        if (does == role::wait_for_event) return finish_event(subject, sequence);
        if (does == role::wait_for_device) {
            objects_.streams.poll_all(work_reader::whole_stream);
            for (stream* each = objects_.streams.first(); each; each = each->next) {
                if (each->untraced_until && each->on->id == subject)
                    objects_.reader.got_past(*each, sequence);
            }
            return {};
        }
        if (does != role::wait_for_stream) {
            const fence_facts* const fence = objects_.fences.find(subject);
            if (!fence) return {};
            subject = fence->queue;
            sequence = fence->sequence;
        }
        stream* const target = objects_.streams.find(subject);
        if (!target || sequence > target->submitted.load(std::memory_order_acquire)) return {};
        objects_.reader.drain(*target, sequence);
        return target->first ? maybe<abi::queue_key>() : target->key();
    }

    /// Whether a free or a transfer, which has just returned, was waiting for the device. No flag
    /// tells. It was if it took a while, and a stream finished all earlier work late in the call.
    /// `queued` is null for a free, which may wait for any stream.
    GPUSCOPE_NOINLINE bool has_blocked(abi::wait_mark began, const submission* queued) {
        constexpr u64 shortest_wait_us = 100;
        const os::tick_clock& clock = recorder_.clock();
        const u64 ticks = os::ticks_between(began.ticks, clock.now());
        if (ticks < shortest_wait_us * clock.rough_ticks_per_us()) return false;
        const auto length = static_cast<i64>(static_cast<double>(ticks) * clock.ns_per_tick());
        const i64 start = os::raw_steady_ns() - length;
        const os::lock held(shared_.mutex);
        for (stream* each = objects_.streams.first(); each; each = each->next) {
            if (queued && each != queued->target) continue;
            objects_.reader.poll(*each, 1);
            const pending_work* const next = each->first ? &each->first->work : nullptr;
            const bool has_earlier_work =
                next && (queued ? next->sequence < queued->first_sequence
                                : static_cast<i64>(next->record.queued_ns) < start);
            if (!has_earlier_work && each->on->clock.is_mapped() &&
                each->last_end > start + length / 2)
                return true;
        }
        return false;
    }

private:
    GPUSCOPE_COLD maybe<abi::queue_key> finish_event(handle id, u64 sequence) {
        tracked_event* const event = objects_.program_events.find(id);
        stream* const target = event ? event->queued_on : nullptr;
        // It may be a barrier's event, or one whose work has an event of ours.
        objects_.streams.poll_all(1);
        objects_.streams.take_proof(id);
        if (event && event->paired) flush_printf(*event->paired);
        if (!target) return {};
        const bool is_over =
            program_events::shows_latest_work(*event) && event->work.sequence <= sequence;
        if (!objects_.reader.try_read(*event, is_over ? proof::event_is_signalled : proof::none) &&
            is_over && !event->was_read) {
            objects_.reader.record_untimed(*event, never_signalled);
        }
        return target->first ? maybe<abi::queue_key>() : target->key();
    }

    /// The wait would have printed the kernel's printf, had the kernel not been given `own`. Once
    /// read, an event that was made as an ordinary one holds up no wait.
    GPUSCOPE_COLD void flush_printf(tracked_event& own) {
        if (!objects_.reader.try_read(own) || !own.was_read) return;
        api_.wait_for_event(own.id, 0);
        objects_.own_events.unpair(own);
    }
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
