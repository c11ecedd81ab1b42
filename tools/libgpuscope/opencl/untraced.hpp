// In a pause, commands are passed on with no event. They may still be running when measuring
// resumes, and the device is not idle then. So each queue that has not been seen to drain gets a
// marker, whose end says when they were over.
#pragma once

#include "layer.hpp"

namespace gpuscope::library {

/// Some queue may need a marker.
inline std::atomic<bool> has_untraced_work{false};

/// `event` is the program's, or null.
void note_untraced(const queue_facts& queue, cl_event event) noexcept;

inline std::uint64_t count_untraced(const queue_facts& queue) {
    return queue.untraced ? queue.untraced->queued.load() : 0;
}

/// A wait has emptied the queue. `count` is what `count_untraced` gave before it.
void note_drained(const queue_facts& queue, std::uint64_t count) noexcept;
/// A wait for these has succeeded.
void note_awaited(cl_uint count, const cl_event* events) noexcept;

/// Does nothing unless the queue needs it.
void mark_end_of_untraced_work(cl_command_queue queue) noexcept;
void mark_queues_with_untraced_work() noexcept;

/// On every queue. Call before queuing work that is measured.
inline void mark_end_of_untraced_work() {
    if (GPUSCOPE_UNLIKELY(has_untraced_work)) mark_queues_with_untraced_work();
}

}  // namespace gpuscope::library
