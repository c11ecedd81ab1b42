#include "tracing.hpp"

namespace gpuscope::library {
namespace {

std::atomic<std::uint64_t> last_launch_id{0};
/// Only whether it changes matters, so an increment may get lost.
std::atomic<std::uint64_t> finished_commands{0};

/// Launches take these in turn. Only behind a deeper queue than this does one use the heap.
struct work_slot {
    alignas(queued_work) unsigned char room[sizeof(queued_work)];
    std::atomic<bool> is_taken;
};

/// Copying this is several times faster than the zeroing that GCC would emit.
abi::work_record blank_record;

work_slot slots[1024];

work_slot& slot_of_launch(std::uint64_t id) { return slots[id % std::size(slots)]; }

void CL_CALLBACK on_complete(cl_event event, cl_int status, void* user) {
    finished_commands.store(finished_commands.load(std::memory_order_relaxed) + 1,
                            std::memory_order_relaxed);
    auto* const work = static_cast<queued_work*>(user);
    abi::work_record& record = work->record;
    if (status == CL_COMPLETE && !loader_has_left) {
        cl_event marker = work->start_marker;
        record.queued_ns = time_of(marker ? marker : event, CL_PROFILING_COMMAND_QUEUED);
        record.start_ns = marker ? time_of(marker, CL_PROFILING_COMMAND_END)
                                 : time_of(event, CL_PROFILING_COMMAND_START);
        record.end_ns = time_of(event, CL_PROFILING_COMMAND_END);
    }
    runtime->recorded(&record);
    discard(work);
}

bool is_complete(cl_event event) {
    cl_int status = CL_QUEUED;
    next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status == CL_COMPLETE;
}

/// GPUSCOPE=sync.
void synchronise(const char* call, cl_command_queue queue, const abi::queue_key& key,
                 std::uint64_t launch_id) {
    const detail::cancellation_deferred deferred;
    const abi::wait_mark mark = runtime->begin_wait();
    const cl_int code = next.clFinish(queue);
    if (code == CL_SUCCESS) runtime->end_own_wait(mark, &key);
    note_result(call, code, queue, true, launch_id);
}

}  // namespace

queued_work* take_work() {
    const std::uint64_t id = ++last_launch_id;
    work_slot& slot = slot_of_launch(id);
    auto* const work = slot.is_taken.exchange(true, std::memory_order_acquire)
                           ? new queued_work(blank_record)
                           : new (slot.room) queued_work(blank_record);
    work->record.launch_id = id;
    return work;
}

void discard(queued_work* work) noexcept {
    if (work->start_marker && !loader_has_left) next.clReleaseEvent(work->start_marker);
    work_slot& slot = slot_of_launch(work->record.launch_id);
    if (static_cast<void*>(work) != slot.room) return delete work;
    work->~queued_work();
    slot.is_taken.store(false, std::memory_order_release);
}

blocking_watch::blocking_watch() noexcept
    : mark_(runtime->begin_wait()),
      finished_before_(finished_commands.load(std::memory_order_relaxed)) {}

void blocking_watch::end(cl_event own) const noexcept {
    if (!runtime->took_long(mark_)) return;
    if (finished_commands != finished_before_ || (own && is_complete(own)))
        runtime->end_wait(mark_, nullptr);
}

launch::launch(const char* call, cl_command_queue queue, queued_work* work, bool blocks) noexcept
    : call_(call), queue_(queue), work_(work), blocks_(blocks) {
    if (blocks) runtime->waiting(true);
}

bool launch::announce() noexcept {
    abi::work_record& record = work_->record;
    record.device_index = facts_.device_index;
    const char* const symbol = record.symbol;
    const abi::launch_event event{id_, symbol, record.shape, facts_.key};
    runtime->launched(&event);
    return symbol && !has_unset_user_events() && runtime->wants_sync(symbol);
}

void launch::end(cl_int code, cl_event event) noexcept {
    const bool succeeded = code == CL_SUCCESS;
    if (blocks_) {
        runtime->waiting(false);
        runtime->end_wait(watch_.mark(), succeeded && facts_.in_order ? &facts_.key : nullptr);
    } else if (succeeded) {
        watch_.end(event);
    }
    if (!succeeded) {
        discard(work_);
        runtime->expect_no_record(id_);
        return note_result(call_, code, queue_, blocks_, blocks_ ? 0 : id_);
    }
    // The driver keeps an event until its callbacks have run. Without a callback, the launch is
    // counted as missing.
    if (next.clSetEventCallback(event, CL_COMPLETE, on_complete, work_) != CL_SUCCESS)
        discard(work_);
    if (wants_sync_) synchronise(call_, queue_, facts_.key, id_);
}

}  // namespace gpuscope::library
