// Appends and executions: what is done before the driver gets one, and after it has answered.
#pragma once

#include "../../backend/backend.hpp"
#include "timestamp_copies.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Carried from a call's prologue to its epilogue.
struct submission {
    stream* target;
    /// The command that was recorded, if the target keeps its appends for later.
    command* recorded;
    /// The sequence numbers of what was submitted, for any other target.
    u64 first_sequence, last_sequence;
    /// The program's event, where ours took its place.
    handle replaced;
    /// Our event in that case. If the program's cannot be signalled, the call waits for this one.
    handle replacement;
    /// A marker event, to be signalled after the work.
    handle marker;
    /// The sequence number of the last kernel that GPUSCOPE=sync applies to; 0 for none.
    u64 sync_sequence;
    /// The call, this one or a recorded one, by which it queues work that cannot be timed.
    const traced_call* unseen;
    /// It is work in a pause, which the driver gets as it is.
    bool is_untraced;
};

class submitter : tracing_part {
public:
    using tracing_part::tracing_part;

    /// Call with the lock held. Null when its work is to be left alone.
    stream* target_of(const traced_call& traced, arguments args) {
        stream* const target = objects_.streams.find(args.at(0));
        if (GPUSCOPE_UNLIKELY(!target) && may_queue_work(traced.does))
            ++shared_.log->unknown_submissions;
        if (!target || !target->on_gpu) return nullptr;
        if (GPUSCOPE_UNLIKELY(objects_.graphs.any_is_capturing()))
            follow_waits(*target, traced, args);
        return target;
    }

    /// Call with the lock held.
    GPUSCOPE_COLD void follow_waits(stream& target, const traced_call& traced, arguments args) {
        const size_t position = traced.wait_count_position();
        if (position && !is_replay(traced.does))
            objects_.graphs.follow_waits(target, args.at<u32>(position),
                                         args.at<handle*>(position + 1));
    }

    /// Call these two with the lock held, and `call.target` set. This one is for a kernel, copy or
    /// fill.
    GPUSCOPE_ALWAYS_INLINE void before_work(const traced_call& traced, arguments args,
                                            submission& call) {
        stream& target = *call.target;
        call.first_sequence = objects_.streams.last_sequence() + 1;
        handle& signal = args.at(traced.event);
        if (GPUSCOPE_UNLIKELY(recorder_.is_paused()) && pass_on_untraced(signal, call)) return;
        const event_plan plan = choose_event(target, signal);
        if (GPUSCOPE_UNLIKELY(target.records_into)) {
            record_work(traced, args, plan, call);
        } else {
            if (plan.event && !plan.own) copier_.save_now(target, plan.event, false);
            tracked_event& holder = objects_.streams.holder_of_work(target, plan);
            pending_work& work = holder.work;
            work.record = blank_.record;
            work.kernel = objects_.describer.describe(traced, args, target.context, work.record);
            objects_.streams.submit_work(target, holder, nullptr);
            note_sync(call, work);
        }
        call.last_sequence = objects_.streams.last_sequence();
        // Last, so that running out of memory above leaves the call as it was.
        if (plan.marker) call.marker = plan.marker->id;
        if (!plan.own) return;
        call.replaced = plan.event;
        if (call.replaced) {
            call.replacement = plan.own->id;
            if (is_kernel_launch(traced.does))
                objects_.own_events.pair(*objects_.program_events.find(plan.event), *plan.own);
        }
        signal = plan.own->id;
    }

    GPUSCOPE_NOINLINE void before_other(const traced_call& traced, arguments args,
                                        submission& call) {
        stream& target = *call.target;
        call.first_sequence = objects_.streams.last_sequence() + 1;
        if (traced.does == role::execute || traced.does == role::append_lists)
            submit_lists(args.at<u32>(1), args.at<handle*>(2), call);
        if (traced.does == role::host_function) objects_.saw_host_function = true;
        if (traced.does == role::append_graph) submit_graph(traced, args.at(1), call);
        // Intel's driver runs a list or a graph at once, even in a capture. Another may capture it.
        const bool is_replayed = is_replay(traced.does);
        if (target.records_into && (is_replayed || traced.does == role::unseen))
            target.records_into->unseen = &traced;
        if (target.records_into ? is_replayed : traced.does == role::unseen) call.unseen = &traced;
        if (call.unseen) objects_.streams.submit_unseen_work(target);

        if (traced.does == role::execute) {
            if (handle fence = args.at(3))
                objects_.fences.add(shared_.memory, fence) = {target.id,
                                                              objects_.streams.last_sequence()};
        } else if (handle event = traced.event ? args.at(traced.event) : nullptr) {
            const bool resets = traced.does == role::device_reset;
            command appended = blank_;
            appended.kind = resets ? command::reset : command::signal;
            appended.event = event;
            if (target.records_into && !is_replayed) {
                if (resets && target.is_regular_list)
                    appended.own = copier_.save_each_time(target, event);
                call.recorded = &objects_.streams.record(*target.records_into, appended);
            } else {
                copier_.save_now(target, event, resets);
                objects_.streams.submit(target, appended);
            }
        }
        call.last_sequence = objects_.streams.last_sequence();
    }

    /// Call without the lock, even when gpuscope has stopped since the prologue.
    GPUSCOPE_NOINLINE void after(submission& call, bool succeeded) {
        if (!succeeded) {
            withdraw(call);
        } else if (needs_signals(call)) {
            append_signals(call);
        }
        stream& target = *call.target;
        if (!target.is_queue) return mark_appended(call);
        const os::lock held(shared_.mutex);  // threads may share a queue
        if (call.last_sequence >= call.first_sequence && call.last_sequence > target.submitted)
            target.submitted = call.last_sequence;
    }

    // These three are all that `after` does when a list has taken a command. Most launches call
    // them directly.

    static bool needs_signals(const submission& call) { return call.replacement || call.marker; }

    /// Where we replaced the program's signal event with ours, this appends a signal of theirs. The
    /// marker goes first, so that it is signalled by the time that their event is.
    void append_signals(const submission& call) {
        if (call.marker && !append_signal(call, call.marker)) append_marker_otherwise(call);
        if (call.replacement && (!call.replaced || !append_signal(call, call.replaced)))
            signal_replaced_event_otherwise(call);
    }

    static void mark_appended(const submission& call) {
        if (call.last_sequence >= call.first_sequence)
            call.target->submitted.store(call.last_sequence, std::memory_order_release);
    }

    /// For GPUSCOPE=sync. It gives up after a while, since the kernel may be waiting for something
    /// that this thread has yet to do.
    GPUSCOPE_COLD result wait_for_kernel(const submission& call) {
        stream& target = *call.target;
        for (const i64 end = os::steady_ns() + backend::unfinished_work_limit;;) {
            handle event = nullptr;
            {
                const os::lock held(shared_.mutex);
                if (target.sync_timed_out) return code::not_ready;
                if (os::steady_ns() > end) {
                    target.sync_timed_out = true;
                    ++shared_.log->abandoned_syncs;
                    return code::not_ready;
                }
                const tracked_event* const last = target.last;
                if (!target.is_queue) {
                    if (!last || last->work.sequence < call.first_sequence) return code::success;
                    event = last->marker ? last->marker->id : last->on_counter ? nullptr : last->id;
                    if (!event) return code::not_ready;
                }
            }
            const result returned = event ? api_.wait_for_event(event, 10 * millisecond)
                                          : api_.wait_for_queue(target.id, 10 * millisecond);
            if (returned != code::not_ready) return returned;
        }
    }

private:
    /// Two kinds of work are traced even in a pause. What is recorded may run in a window. An
    /// ordinary event has timestamps for good, and only by following each use of it do we know
    /// whose they are.
    GPUSCOPE_NOINLINE bool pass_on_untraced(handle signal, submission& call) {
        stream& target = *call.target;
        const tracked_event* const programs = objects_.program_events.find(signal);
        if (target.records_into || (programs && programs->kind == event_kind::timed)) return false;
        if (programs) copier_.save_now(target, signal, false);
        objects_.streams.submit_untraced_work(target, signal);
        call.last_sequence = objects_.streams.last_sequence();
        return call.is_untraced = true;
    }

    GPUSCOPE_ALWAYS_INLINE event_plan choose_event(stream& target, handle event) {
        event_plan plan{event};
        tracked_event* const programs = objects_.program_events.find(event);
        const event_kind kind = programs ? programs->kind
                                : event  ? event_kind::opaque
                                         : event_kind::none;
        if (!target.can_be_timed) {
            plan.untimed_reason = target.changeable ? changeable_list : query_failed;
        } else if (kind == event_kind::timed ||
                   // In a graph it may not be asked, and a marker after it would undo a join.
                   (kind == event_kind::timed_counter &&
                    (!target.capture || !target.records_into))) {
            if (programs->timestamps_added && target.converts_events)
                plan.own = replace_ordinary_event(target, event);
            if (!plan.own) plan.reads_event = programs->times_work = true;
        } else if (kind == event_kind::none ||
                   (kind == event_kind::plain_counter && target.in_order && may_replace_)) {
            plan.own = objects_.streams.take_event(*target.stock);
        } else {
            plan.untimed_reason = foreign_event;
        }
        plan.on_counter = (plan.own || plan.reads_event) &&
                          (target.converts_events || kind == event_kind::timed_counter);
        // The work of a synchronous list is over when the call returns.
        if (plan.on_counter && !target.synchronous)
            plan.marker = objects_.streams.take_event(*target.markers);
        return plan;
    }

    /// Signalled by work on an in-order immediate list, an event with timestamps makes the
    /// program's zeEventQueryStatus wait for that work, on Ponte Vecchio and Battlemage.
    GPUSCOPE_NOINLINE tracked_event* replace_ordinary_event(stream& target, handle event) {
        tracked_event* const own =
            may_replace_ ? objects_.streams.take_event(*target.stock) : nullptr;
        if (own) objects_.program_events.before_other_signal(event);
        return own;
    }

    GPUSCOPE_NOINLINE void record_work(const traced_call& traced, arguments args, event_plan plan,
                                       submission& call) {
        command appended = blank_;
        static_cast<event_plan&>(appended) = plan;
        appended.kind = command::work;
        appended.kernel =
            objects_.describer.describe(traced, args, call.target->context, appended.record);
        stream& into = *call.target->records_into;
        if (into.on != call.target->on) {
            appended.kind = command::signal;
            into.unseen = &traced;
        }
        call.recorded = &objects_.streams.record(into, appended);
    }

    GPUSCOPE_COLD void submit_lists(u32 count, const handle* lists, submission& call) {
        for (u32 i = 0; lists && i < count; ++i) {
            stream* const list = objects_.streams.find(lists[i]);
            if (!list) {
                ++shared_.log->unknown_submissions;
                continue;
            }
            // SYCL gathers launches in a list, which it closes and executes during some later one.
            const bool is_batch = objects_.has_sycl && list->closed_in == recorder_.current_scope();
            list->closed_in = nullptr;
            submit_commands(*list, is_batch, call);
        }
    }

    GPUSCOPE_COLD void submit_graph(const traced_call& traced, handle id, submission& call) {
        const graph* const known = objects_.graphs.find(id);
        if (known) return submit_commands(known->commands, false, call);
        call.unseen = &traced;
    }

    GPUSCOPE_COLD void submit_commands(const stream& recorded, bool is_batch, submission& call) {
        if (recorded.unseen) call.unseen = recorded.unseen;
        for (const command* run = recorded.commands; run; run = run->next) {
            if (const pending_work* const work = objects_.streams.submit(
                    *call.target, *run, is_batch ? run->recorded_in : nullptr)) {
                note_sync(call, *work);
            }
            if (run->lacks_signal) call.replacement = run->own->id;
        }
    }

    void note_sync(submission& call, const pending_work& work) {
        if (GPUSCOPE_UNLIKELY(syncs_) && work.kernel && work.origin.path &&
            recorder_.passes_filter(work.record.symbol))
            call.sync_sequence = work.sequence;
    }

    GPUSCOPE_COLD void withdraw(const submission& call) {
        const os::lock held(shared_.mutex);
        if (call.recorded) call.recorded->kind = command::nothing;
        objects_.streams.withdraw(*call.target, call.first_sequence, call.last_sequence);
    }

    /// The list is in order, so a signal after the work is as good as one from it.
    bool append_signal(const submission& call, handle event) {
        return shared_.log.check("zeCommandListAppendSignalEvent",
                                 api_.append_signal(call.target->id, event));
    }

    /// Without a marker, the work is read once the program has waited for it.
    GPUSCOPE_COLD void append_marker_otherwise(const submission& call) {
        if (api_.append_barrier(call.target->id, call.marker, 0, nullptr) == code::success) return;
        const os::lock held(shared_.mutex);
        if (call.recorded) call.recorded->marker = nullptr;
        tracked_event* const last = call.target->last;
        if (last && last->work.sequence == call.last_sequence) last->marker = nullptr;
    }

    /// If no signal can be appended, the work must be over before the program goes on: a
    /// counter-based event that nothing new signals counts as signalled, and an ordinary one is
    /// then signalled from here.
    GPUSCOPE_COLD void signal_replaced_event_otherwise(const submission& call) {
        const cancellation_deferred deferred;
        handle list = call.target->id;
        result waited = code::not_ready;
        for (const i64 end = os::steady_ns() + backend::stop_limit;;) {
            if (call.replaced) {
                may_replace_ = false;
                if (api_.append_barrier(list, call.replaced, 0, nullptr) == code::success) return;
                if (append_signal(call, call.replaced)) return;
            }
            if (call.recorded) {
                const os::lock held(shared_.mutex);
                call.recorded->lacks_signal = true;
                return;
            }
            waited = api_.wait_for_event(call.replacement, millisecond);
            if (waited != code::not_ready || os::steady_ns() > end) break;
        }
        const os::lock held(shared_.mutex);
        if (waited == code::success && call.replaced) call.target->finished = call.last_sequence;
        const tracked_event* const programs = objects_.program_events.find(call.replaced);
        if (programs && programs->kind == event_kind::timed) api_.signal_event(programs->id);
    }

    timestamp_copier copier_{shared_, objects_};
    const bool syncs_ = recorder_.options().sync;
    std::atomic<bool> may_replace_{true};
    /// Copying this is several times faster than the zeroing that GCC would emit.
    command blank_;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
