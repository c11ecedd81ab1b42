#include "untraced.hpp"

namespace gpuscope::library {
namespace {

bool needs_marker(const queue_facts& queue) {
    return queue.untraced && queue.untraced->settled != queue.untraced->queued;
}

void CL_CALLBACK on_marker_complete(cl_event marker, cl_int status, void* device_index) {
    if (status != CL_COMPLETE || loader_has_left) return;
    abi::work_record bounds;
    bounds.device_index = static_cast<std::uint32_t>(key_of(device_index));
    bounds.end_ns = time_of(marker, CL_PROFILING_COMMAND_END);
    bounds.start_ns =
        detail::smaller<cl_ulong>(bounds.end_ns, time_of(marker, CL_PROFILING_COMMAND_QUEUED));
    runtime->untraced_work_ran(&bounds);
}

}  // namespace

void note_untraced(const queue_facts& queue, cl_event event) noexcept {
    runtime->launched_untraced(&queue.key);
    if (!queue.untraced) return;
    queue.untraced->last_event.store(event, std::memory_order_relaxed);
    // Only whether it changes matters, so an increment may get lost.
    queue.untraced->queued.store(count_untraced(queue) + 1, std::memory_order_release);
    if (!has_untraced_work) has_untraced_work = true;
}

void note_drained(const queue_facts& queue, std::uint64_t count) noexcept {
    if (!has_untraced_work || !queue.untraced) return;
    // If measuring has resumed, they may have run in measured time.
    if (!runtime->is_paused()) return mark_queues_with_untraced_work();
    queue.untraced->settled = count;
}

void note_awaited(cl_uint count, const cl_event* events) noexcept {
    if (!has_untraced_work || !runtime->running()) return;
    for (cl_uint i = 0; i < count; ++i) {
        cl_command_queue queue = nullptr;
        next.clGetEventInfo(events[i], CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue,
                            nullptr);
        const queue_facts& facts = facts_of(queue);
        const std::uint64_t queued = count_untraced(facts);
        if (queued && facts.in_order && facts.untraced->last_event == events[i])
            note_drained(facts, queued);
    }
}

void mark_end_of_untraced_work(cl_command_queue queue) noexcept {
    const queue_facts& facts = facts_of(queue);
    if (!needs_marker(facts)) return;
    facts.untraced->settled = count_untraced(facts);
    runtime->untraced_work_may_run();
    detail::guarded([&] {
        // Unlike its successor, this call is in every version of OpenCL.
        cl_event marker = nullptr;
        if (next.clEnqueueMarker(queue, &marker) != CL_SUCCESS) return;
        next.clSetEventCallback(marker, CL_COMPLETE, on_marker_complete,
                                reinterpret_cast<void*>(std::uintptr_t{facts.device_index}));
        next.clReleaseEvent(marker);
        next.clFlush(queue);  // or it would end only when the program next uses this queue
    });
}

void mark_queues_with_untraced_work() noexcept {
    if (has_untraced_work.exchange(false)) for_each_queue(needs_marker, mark_end_of_untraced_work);
}

}  // namespace gpuscope::library
