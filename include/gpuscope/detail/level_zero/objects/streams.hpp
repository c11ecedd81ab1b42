// The program's queues and lists: recording commands, submitting them, and what a wait proves.
#pragma once

#include "program_events.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Call with the shared state's lock held.
class stream_table {
public:
    stream_table(shared_state& shared, own_events& own, work_reader& reader,
                 program_events& programs)
        : shared_(shared), own_(own), reader_(reader), program_events_(programs) {}

    stream* find(handle id) const { return streams_.find(id); }
    /// The queues and immediate lists.
    stream* first() const { return first_; }
    u64 last_sequence() const { return last_sequence_; }

    GPUSCOPE_COLD stream& add(handle id, handle context, device& on, bool is_regular_list,
                              bool changeable) {
        remove(id);
        stream& added = streams_.add(shared_.memory, id);
        added.id = id;
        added.context = context;
        added.on = &on;
        added.stock = &own_.stock_for(context, on, event_use::timing);
        added.markers = &own_.stock_for(context, on, event_use::marking);
        added.on_gpu = on.is_gpu;
        added.can_be_timed = on.clock.usable() && !changeable;
        added.is_regular_list = is_regular_list;
        added.records_into = is_regular_list ? &added : nullptr;
        added.changeable = changeable;
        stream*& chain = is_regular_list ? first_regular_ : first_;
        added.next = chain;
        chain = &added;
        return added;
    }

    GPUSCOPE_COLD void remove(handle id) {
        stream* const known = find(id);
        if (!known) return;
        clear(*known);
        stream** link = known->is_regular_list ? &first_regular_ : &first_;
        while (*link != known) link = &(*link)->next;
        *link = known->next;
        streams_.remove(id);
    }

    /// Before the context is destroyed, or with `is_gone` after that has happened unseen.
    GPUSCOPE_COLD void remove_all_of(handle context, bool is_gone) {
        for (stream* const chain : {first_, first_regular_}) {
            for (stream *each = chain, *next = nullptr; each; each = next) {
                next = each->next;
                if (each->context != context) continue;
                while (is_gone && each->first) reader_.record_untimed(*each->first, thread_ended);
                remove(each->id);
            }
        }
    }

    /// The stream is being reset or destroyed, which the program may do only when it is idle.
    GPUSCOPE_COLD void clear(stream& target) {
        target.submitted.store(last_sequence_, std::memory_order_relaxed);
        reader_.drain(target, last_sequence_);
        target.unseen = nullptr;
        while (command* const old = target.commands) {
            if (old->marker) release_marker(*old);
            if (tracked_event* const own = old->own) {
                own_.unpair(*own);
                if (reader_.try_read(*own, proof::stream_is_idle)) {
                    own->was_read |= own->may_be_resignalled;  // so that it is reset
                    own->may_be_resignalled = false;
                    own_events::give_back(*own);
                } else {
                    reader_.record_untimed(*own, never_signalled);
                }
            }
            target.commands = old->next;
            spare_commands_.give(old);
        }
    }

    GPUSCOPE_COLD command& record(stream& list, const command& appended) {
        auto* const kept =
            new (spare_commands_.take(shared_.memory, sizeof(command))) command(appended);
        kept->next = nullptr;
        kept->recorded_in = shared_.recorder.current_scope();
        if (kept->own) kept->own->kept_by_list = true;
        if (kept->marker) kept->marker->kept_by_list = true;
        (list.commands ? list.last_command->next : list.commands) = kept;
        return *(list.last_command = kept);
    }

    tracked_event* take_event(event_stock& stock) {
        if (stock.must_grow()) poll_all(1);
        return own_.take(stock);
    }

    GPUSCOPE_COLD void poll_all(u32 max_unfinished) {
        for (stream* each = first_; each; each = each->next) reader_.poll(*each, max_unfinished);
    }

    /// Call before the driver gets the command. Returns its work, or null.
    GPUSCOPE_NOINLINE const pending_work* submit(stream& to, const command& run,
                                                 scope_path* made_in = nullptr) {
        if (run.kind == command::work) {
            tracked_event& holder = holder_of_work(to, run);
            holder.work.record = run.record;
            holder.work.kernel = run.kernel;
            submit_work(to, holder, made_in);
            return &holder.work;
        }
        poll_now_and_then(to);
        if (run.kind == command::signal) {
            program_events_.before_other_signal(run.event);
            if (to.untraced_until) expect_proof(to, run.event);
        }
        if (run.kind == command::reset) submit_reset(to, run);
        return nullptr;
    }

    /// The event whose `work` the caller is to describe, and then pass to `submit_work`.
    GPUSCOPE_ALWAYS_INLINE tracked_event& holder_of_work(stream& to, const event_plan& plan) {
        poll_now_and_then(to);
        tracked_event& event =
            plan.own ? *plan.own : event_without_ours(plan.event, plan.reads_event);
        prepare(event);
        event.work.untimed_reason = plan.untimed_reason;
        event.unsafe_to_ask = event.on_counter = plan.on_counter;
        event.marker = plan.marker;
        if (plan.marker) own_.expect_signal(*plan.marker);
        return event;
    }

    GPUSCOPE_ALWAYS_INLINE void submit_work(stream& to, tracked_event& holder,
                                            scope_path* made_in) {
        const auto now = static_cast<u64>(shared_.clock.now());
        pending_work& work = holder.work;
        device& on = *to.on;
        work.on = &on;
        work.follows_untraced_work = GPUSCOPE_UNLIKELY(shared_.streams_in_doubt) && end_doubt(to);
        work.record.launch_id = work.sequence = ++last_sequence_;
        work.record.device_index = on.index;
        work.record.queued_ns = now;
        if (GPUSCOPE_UNLIKELY(on.metrics))
            work.counted = work.kernel && shared_.recorder.passes_filter(work.record.symbol);
        shared_.recorder.launched(work, to.key(), on.clock.is_mapped() ? now : 0, made_in);
        reader_.enqueue(to, holder);
    }

    /// Counters may not be charged to anything until the stream has got past it.
    void submit_unseen_work(stream& on) {
        if (!on.untimed_since) on.untimed_since = os::raw_steady_ns();
        on.untimed_until = ++last_sequence_;
    }

    /// Work in a pause that is given nothing of ours. `signal` is the program's event, or null.
    GPUSCOPE_NOINLINE void submit_untraced_work(stream& to, handle signal) {
        poll_now_and_then(to);
        if (signal) program_events_.before_other_signal(signal);
        submit_unseen_work(to);
        shared_.streams_in_doubt += !to.untraced_until;
        to.untraced_until = last_sequence_;
        if (signal) expect_proof(to, signal);
    }

    /// The event is to be signalled after all that `on` has been given so far.
    GPUSCOPE_NOINLINE void expect_proof(const stream& on, handle id) {
        if (tracked_event* const event = program_events_.find(id)) {
            event->proves_stream = on.id;
            event->proves_sequence = on.untraced_until;
        }
    }

    /// The program has found the event signalled.
    GPUSCOPE_COLD void take_proof(handle id) {
        const tracked_event* const event = program_events_.find(id);
        if (stream* const proven =
                event && event->proves_stream ? find(event->proves_stream) : nullptr)
            reader_.got_past(*proven, event->proves_sequence);
    }

    /// The call that submitted the sequence numbers from `first` to `last` has failed.
    GPUSCOPE_COLD void withdraw(stream& from, u64 first, u64 last) {
        for (tracked_event *event = from.first, *next = nullptr; event; event = next) {
            next = event->next;
            const u64 id = event->work.record.launch_id;
            if (id >= first && id <= last) reader_.withdraw(*event);
        }
    }

    /// `visit` may read the event's work, or record it as untimed.
    template <class Visit>
    void for_each_queued(Visit visit) const {
        for (stream* each = first_; each; each = each->next) {
            for (tracked_event *event = each->first, *next = nullptr; event; event = next) {
                next = event->next;
                visit(*event);
            }
        }
    }

    /// Programs should destroy a pool's events first, but Intel's driver lets them get away.
    GPUSCOPE_COLD void before_pool_destroyed(handle pool) {
        for_each_queued([&](tracked_event& event) {
            if (event.pool == pool) reader_.read_or_lose(event);
        });
        program_events_.pools.remove(pool);
    }

private:
    void poll_now_and_then(stream& busy) {
        constexpr u32 submissions_between_polls = 64;
        if (++busy.since_poll >= submissions_between_polls) reader_.poll(busy, 2);
    }

    /// Work that will be timed is about to be queued. Returns whether it follows untraced work.
    /// Other lists cannot be given a marker, since the program's threads may be using them.
    GPUSCOPE_NOINLINE bool end_doubt(stream& of) {
        const bool was_in_doubt = of.untraced_until;
        of.untraced_until = 0;
        shared_.streams_in_doubt -= was_in_doubt;
        const stream* other = first_;
        while (other && !(other->untraced_until && other->on == of.on)) other = other->next;
        if (other && !shared_.recorder.is_paused()) ++shared_.launches_in_doubt;
        return was_in_doubt;
    }

    GPUSCOPE_NOINLINE tracked_event& event_without_ours(handle id, bool can_time) {
        if (tracked_event* const event = can_time ? program_events_.find(id) : nullptr)
            return *event;
        if (id) program_events_.before_other_signal(id);
        return reader_.placeholder();
    }

    /// The list that holds it is idle.
    GPUSCOPE_COLD void release_marker(const command& recorded) {
        tracked_event* const event = program_events_.find(recorded.event);
        if (event && event->marker == recorded.marker &&
            !reader_.try_read(*event, proof::stream_is_idle))
            reader_.record_untimed(*event, never_signalled);
        if (recorded.marker->signals_due > 1) recorded.marker->signals_due = 1;
        own_events::give_back(*recorded.marker);
    }

    void prepare(tracked_event& event) {
        if (GPUSCOPE_UNLIKELY(event.queued_on)) reader_.read_or_lose(event);
        if (event.kept_by_list) own_.rearm(event);
    }

    /// The work moves to our event, which marks that the device has copied its timestamps.
    GPUSCOPE_COLD void submit_reset(stream& to, const command& run) {
        tracked_event* const event = program_events_.find(run.event);
        tracked_event* const marker = run.own;
        if (marker) prepare(*marker);
        if (marker && event && event->queued_on) {
            reader_.unlink(*event);
            event->may_be_resignalled = event->kind == event_kind::timed;
            marker->work = event->work;
            marker->work.sequence = ++last_sequence_;
            return reader_.enqueue(to, *marker);
        }
        if (marker) marker->may_be_resignalled = true;  // it will be signalled with nothing to read
        if (event) reader_.read_or_lose(*event);
    }

    shared_state& shared_;
    own_events& own_;
    work_reader& reader_;
    program_events& program_events_;
    handle_map<stream> streams_;
    stream* first_ = nullptr;
    stream* first_regular_ = nullptr;
    free_list spare_commands_;
    u64 last_sequence_ = 0;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
