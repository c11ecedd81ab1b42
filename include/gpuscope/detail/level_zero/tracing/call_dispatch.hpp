// Sends each traced call to the part that deals with it, and reports those that fail.
#pragma once

#include "memory_calls.hpp"
#include "object_calls.hpp"
#include "waits.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Both are called on the program's threads, with the shared state's lock held.
class work_listener {
public:
    /// Comes before each piece of work until it returns true. It may release the lock for a while.
    virtual bool prepare(device& on) = 0;
    /// Work is being queued while `is_polling` is false.
    virtual void on_work_while_not_polling() = 0;

    /// Guarded by the shared state's lock.
    bool is_polling = false;

protected:
    ~work_listener() = default;
};

class call_dispatch : tracing_part {
public:
    call_dispatch(shared_state& shared, object_registry& objects, work_listener& listener)
        : tracing_part(shared, objects), listener_(listener) {}

    /// For a kernel, copy or fill.
    GPUSCOPE_ALWAYS_INLINE void enter_work(const traced_call& traced, arguments args) {
        enter_submission(traced, args, [&](submission& queued) GPUSCOPE_INLINE_LAMBDA {
            submitter_.before_work(traced, args, queued);
        });
    }

    /// For a kernel that the driver has taken. False if `complete` and `leave` must be called
    /// instead.
    GPUSCOPE_ALWAYS_INLINE bool leave_work_quickly() {
        submission& queued = this_call.queued;
        if (!queued.target || queued.target->synchronous || queued.sync_sequence) return false;
        if (submitter::needs_signals(queued))
            guarded_quickly([&] { submitter_.append_signals(queued); });
        submitter::mark_appended(queued);
        return true;
    }

    /// For any other call.
    void enter(const traced_call& traced, arguments args) {
        call_state& call = this_call;
        call.queued = {};
        if (is_submission(traced.does)) {
            enter_submission(traced, args, [&](submission& queued) {
                submitter_.before_other(traced, args, queued);
            });
        } else if (is_wait(traced.does)) {
            recorder_.note_waiting(true);
            call.sequence = waits_.sequence_awaited(traced.does, args.at(0));
            call.began = recorder_.begin_wait();
        } else if (is_memory_call(traced.does) || traced.does == role::compile) {
            if (is_release(traced.does)) memory_calls_.before_release(traced, args);
            call.began = recorder_.begin_wait();
        } else if (traced.does == role::host_reset) {
            object_calls_.before_host_reset(args.at(0));
        } else {
            object_calls_.before(traced.does, args, call.pool);
        }
    }

    /// Call for every call that was entered, even after a stop: the program's event may have to be
    /// signalled still.
    void complete(role does, result returned) {
        if (is_wait(does)) recorder_.note_waiting(false);
        submission& queued = this_call.queued;
        if (is_submission(does) && queued.target)
            submitter_.after(queued, returned == code::success);
    }

    void leave(const traced_call& traced, arguments args, result returned) {
        const call_state& call = this_call;
        const role does = traced.does;
        if (is_submission(does)) {
            const stream* const target = call.queued.target;
            if (returned != code::success) return report(traced, returned, &call.queued);
            if (!target) return;
            if (call.queued.unseen) report_unseen(*call.queued.unseen);
            if (target->synchronous || call.queued.sync_sequence) {
                wait_after(traced, call);
            } else if (is_transfer(does) && !target->records_into &&
                       waits_.has_blocked(call.began, &call.queued)) {
                recorder_.end_wait(call.began, nullptr);
            }
            return;
        }
        if (does == role::compile) recorder_.compiled(call.began);
        if (is_wait(does) || does == role::poll_fence) {
            leave_wait(does, args, returned, call);
        } else if (returned == code::success ||
                   (does == role::end_capture && returned == code::unjoined_forks)) {
            after_success(traced, args, call);
        }
        if (returned > code::not_ready) report(traced, returned, nullptr, args.at(0));
    }

    /// Call without the lock.
    GPUSCOPE_COLD void report_unseen(const traced_call& traced) {
        arena scratch;
        recorder_.unseen_call(scratch.format("ze{}", {traced.name}));
    }

    /// A loader with several drivers may wrap their handles, and a program then gives the driver's
    /// own to a function that it has fetched. Returns the one that we know the list by.
    GPUSCOPE_COLD handle as_the_loader_has_it(handle list) {
        const os::lock held(shared_.mutex);
        if (!api_.translate_handle || objects_.streams.find(list)) return list;
        for (const stream* each = objects_.streams.first(); each; each = each->next) {
            handle drivers = nullptr;
            if (!each->is_queue) api_.translate_handle(list_handle_type, each->id, &drivers);
            if (drivers && drivers == list) return each->id;
        }
        return list;
    }

private:
    /// The layer does not trace calls made inside a traced one, so a thread needs only one.
    struct call_state {
        submission queued;
        abi::wait_mark began;
        u64 sequence;
        pool_request pool;
    };
    static inline thread_local call_state this_call{};

    template <class Submit>
    GPUSCOPE_ALWAYS_INLINE void enter_submission(const traced_call& traced, arguments args,
                                                 Submit submit) {
        call_state& call = this_call;
        call.queued = {};
        {
            const os::lock held(shared_.mutex);
            if (!find_target(traced, args, call.queued)) return;
            submit(call.queued);
            if (GPUSCOPE_UNLIKELY(!listener_.is_polling) && objects_.reader.pending())
                listener_.on_work_while_not_polling();
        }
        if (GPUSCOPE_UNLIKELY(call.queued.is_untraced))
            recorder_.launched_untraced(call.queued.target->key());
        recorder_.announce_launches();
        if (call.queued.target->synchronous || is_transfer(traced.does))
            call.began = recorder_.begin_wait();
    }

    GPUSCOPE_ALWAYS_INLINE bool find_target(const traced_call& traced, arguments args,
                                            submission& call) {
        stream* const target = submitter_.target_of(traced, args);
        if (target && GPUSCOPE_UNLIKELY(!target->device_is_prepared) && !target->records_into)
            target->device_is_prepared = listener_.prepare(*target->on);
        call.target = target;
        return target != nullptr;
    }

    void after_success(const traced_call& traced, arguments args, const call_state& call) {
        if (traced.does == role::set_group_size) {
            object_calls_.after_setting_group_size(args);
        } else if (is_release(traced.does) && waits_.has_blocked(call.began, nullptr)) {
            recorder_.end_wait(call.began, nullptr);
        } else if (is_memory_call(traced.does)) {
            if (traced.result) memory_calls_.after_allocation(traced, args);
            recorder_.memory().end_call(call.began);
        } else if (traced.does == role::wait_on_events) {
            if (!objects_.graphs.any_is_capturing()) return;
            const os::lock held(shared_.mutex);
            if (stream* const list = objects_.streams.find(args.at(0)))
                submitter_.follow_waits(*list, traced, args);
        } else if (changes_objects_afterwards(traced.does)) {
            object_calls_.after(traced, args, call.pool);
        }
    }

    GPUSCOPE_COLD void leave_wait(role does, arguments args, result returned,
                                  const call_state& call) {
        const bool only_asks =
            does == role::poll_fence || (does != role::wait_for_device && args.at<u64>(1) == 0);
        // The wait ends here, however long reading takes.
        if (!only_asks) recorder_.end_wait(call.began, nullptr);
        if (returned != code::success) return;
        const maybe<abi::queue_key> drained = waits_.finish(does, args.at(0), call.sequence);
        if (drained && does != role::poll_fence) recorder_.mark_completed(call.began, *drained);
    }

    GPUSCOPE_COLD void wait_after(const traced_call& traced, const call_state& call) {
        const submission& queued = call.queued;
        const abi::queue_key key = queued.target->key();
        if (queued.target->synchronous) {
            recorder_.end_wait(call.began, &key);
            waits_.finish(role::wait_for_stream, queued.target->id, queued.last_sequence);
            return;
        }
        const abi::wait_mark began = recorder_.begin_wait();
        const result returned = submitter_.wait_for_kernel(queued);
        if (returned == code::not_ready) return recorder_.note_disturbance();
        if (returned != code::success) return report(traced, returned, &queued, nullptr, true);
        recorder_.end_own_wait(began, key);
        if (queued.target->is_queue)
            waits_.finish(role::wait_for_stream, queued.target->id, queued.last_sequence);
    }

    /// Call without the lock, since the first error waits for a snapshot.
    GPUSCOPE_COLD void report(const traced_call& traced, result returned, const submission* queued,
                              handle subject = nullptr, bool from_sync = false) {
        arena scratch;
        abi::error_event error;
        error.call = scratch.format("ze{}", {traced.name}).data();
        error.code = returned;
        error.code_name = name_of(returned);
        {
            const os::lock held(shared_.mutex);
            const stream* const target = queued ? queued->target : objects_.streams.find(subject);
            if (target) error.queue = target->key();
        }
        if (returned == code::device_lost) {
            error.kind =
                lost_device_.exchange(true) ? abi::error_kind::inherited : abi::error_kind::fault;
            shared_.log->device_lost = true;
        }
        if (from_sync) {
            error.has_launch = true;
            error.launch_id = queued->sync_sequence;
        } else if (queued && returned != code::device_lost) {
            error.has_launch = queued->first_sequence == queued->last_sequence;
            error.launch_id = queued->last_sequence;
        }
        recorder_.failed(error);
    }

    work_listener& listener_;
    submitter submitter_{shared_, objects_};
    object_calls object_calls_{shared_, objects_};
    memory_calls memory_calls_{shared_, objects_};
    wait_calls waits_{shared_, objects_};
    std::atomic<bool> lost_device_{false};
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
