// How a command is traced. Each gets an event, ours if the program asked for none, and its
// completion callback reads the times.
#pragma once

#include <memory>
#include <string>

#include "untraced.hpp"
#include "wrapping.hpp"

namespace gpuscope::library {

using abi::copy_direction;
using abi::work_kind;

struct queued_work {
    explicit queued_work(const abi::work_record& start) : record(start) {}

    abi::work_record record;
    /// Holds the record's symbol where nothing else keeps that alive.
    std::string name;
    /// Where the work's own event cannot be trusted to say when it began: a marker just before it.
    cl_event start_marker = nullptr;

    void set_name(std::string text) {
        name = std::move(text);
        record.symbol = name.c_str();
    }
};

/// With its launch id.
queued_work* take_work();
void discard(queued_work* work) noexcept;

/// Taken before a call that should return at once, to tell afterwards whether it did not.
class blocking_watch {
public:
    blocking_watch() noexcept;

    abi::wait_mark mark() const { return mark_; }
    /// It was a wait if it took long and work has finished meanwhile. `own` is the event of the
    /// command that it queued, if any.
    void end(cl_event own = nullptr) const noexcept;

private:
    abi::wait_mark mark_;
    std::uint64_t finished_before_;
};

/// From just before the program's call until just after it.
class launch {
public:
    /// Takes `work` over.
    launch(const char* call, cl_command_queue queue, queued_work* work, bool blocks) noexcept;

    void end(cl_int code, cl_event event) noexcept;

private:
    bool announce() noexcept;

    const char* call_;
    cl_command_queue queue_;
    queued_work* work_;
    bool blocks_;
    const queue_facts& facts_ = facts_of(queue_);
    std::uint64_t id_ = work_->record.launch_id;
    bool wants_sync_ = announce();
    blocking_watch watch_;
};

/// `describe` fills it in. Null without memory.
template <class Describe>
queued_work* new_work(const Describe& describe) noexcept {
    queued_work* described = nullptr;
    detail::guarded_quickly([&] {
        std::unique_ptr<queued_work, decltype(&discard)> work(take_work(), discard);
        describe(*work);
        described = work.release();
    });
    return described;
}

inline void describe_transfer(queued_work& work, work_kind kind, copy_direction direction,
                              size_t bytes) {
    work.record.kind = kind;
    work.record.direction = direction;
    work.record.bytes = bytes;
}

/// The event comes last, or before the error code.
template <class Call>
constexpr size_t event_position =
    Call::size - (std::is_same_v<decltype(std::declval<Call>().pass_on()), cl_int> ? 1 : 2);

/// `drains` says that success proves the queue empty.
template <class Call>
auto trace_wait(const Call& call, bool drains) {
    if (!runtime->running()) return call.pass_on();
    const queue_facts& facts = facts_of(call.queue());
    const std::uint64_t untraced = count_untraced(facts);
    const abi::wait_mark mark = runtime->begin_wait();
    cl_int code = CL_SUCCESS;
    runtime->waiting(true);
    const auto result = call.pass_on(code);
    runtime->waiting(false);
    const bool drained = drains && code == CL_SUCCESS;
    runtime->end_wait(mark, drained ? &facts.key : nullptr);
    note_result(call.name, code, call.queue(), true);
    if (drained) note_drained(facts, untraced);
    return result;
}

/// Takes `work` over, which may be null.
template <class Call>
auto trace_work(const Call& call, cl_command_queue queue, queued_work* work, bool blocks) {
    if (!work) return call.pass_on();
    constexpr size_t place = event_position<Call>;
    cl_event own_event = nullptr;
    cl_event* const event = call.template at<place>() ? call.template at<place>() : &own_event;
    cl_int code = CL_SUCCESS;
    launch traced(call.name, queue, work, blocks);
    const auto result = call.template with<place>(event).pass_on(code);
    traced.end(code, code == CL_SUCCESS ? *event : nullptr);
    if (code == CL_SUCCESS && own_event) next.clReleaseEvent(own_event);
    return result;
}

/// The driver gets the very call that the program made.
template <class Call, class Describe>
auto pass_on_untraced(const Call& call, cl_command_queue queue, bool blocks,
                      const Describe& describe) {
    const queue_facts& facts = facts_of(queue);
    if (blocks) {
        note_untraced(facts, nullptr);
        return trace_wait(call, facts.in_order);
    }
    cl_int code = CL_SUCCESS;
    const auto result = call.pass_on(code);
    if (code == CL_SUCCESS) {
        const cl_event* const event = call.template at<event_position<Call>>();
        note_untraced(facts, event ? *event : nullptr);
    } else if (queued_work* const work = new_work(describe)) {
        launch(call.name, queue, work, false).end(code, nullptr);  // so the error names its kernel
    }
    return result;
}

template <class Call, class Describe>
auto trace_command(const Call& call, bool blocks, const Describe& describe) {
    if (!runtime->running()) return call.pass_on();
    if (runtime->is_paused()) return pass_on_untraced(call, call.queue(), blocks, describe);
    mark_end_of_untraced_work();
    return trace_work(call, call.queue(), new_work(describe), blocks);
}

/// For calls in which some drivers wait for the device.
struct may_block {
    template <class Call>
    static cl_int trace(const Call& call) {
        const blocking_watch watch;
        const cl_int code = call.pass_on_checked();
        watch.end();
        return code;
    }
};

inline size_t volume_of(size_t bytes) { return bytes; }
inline size_t volume_of(const size_t* region) {
    return region ? region[0] * region[1] * region[2] : 0;
}

inline size_t pixel_size_of(cl_mem image) {
    size_t bytes = 0;
    next.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof bytes, &bytes, nullptr);
    return bytes;
}

}  // namespace gpuscope::library
