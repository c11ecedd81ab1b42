// The events of GPUSCOPE=trace, on their way from the threads that see them to the one that writes
// them. Two buffers take turns, so memory is bounded.
#pragma once

#include <atomic>

#include "../../abi/events.hpp"
#include "../../platform/signals.hpp"
#include "../../platform/threads.hpp"
#include "../launches/symbols.hpp"

GPUSCOPE_BEGIN_DETAIL

struct trace_event {
    enum class kinds : std::uint8_t {
        scope,
        /// A call that waited or compiled.
        call,
        launch,
        work,
        /// A value that holds until the next one with its label.
        level,
        thread_name,
        device_name,
        reset
    };

    kinds kind = kinds::scope;
    u32 thread = 0;
    /// When the scope or call ended, the launch was made, or the record came.
    u64 ticks = 0;
    u64 start_ticks = 0;
    const scope_path* path = nullptr;
    /// Of what concerns a device. The record's symbol is not kept alive.
    const text* backend = nullptr;
    const kernel_symbol* kernel = nullptr;

    /// The `label` lives for ever.
    struct labelled {
        const char* label;
        u32 device;
        double value;
    };
    union payload {
        payload() : record() {}

        abi::work_record record;
        labelled about;
        os::thread_name name;
    };
    payload data = {};
};

class trace_queue {
public:
    static constexpr size_t capacity = 16384;
    /// How long the program waits for a writer that has fallen behind, before the trace ends.
    static constexpr i64 longest_wait = 2 * second;

    /// Called on a thread of ours, never on two at once.
    using writer = void (*)(list<trace_event>);

    GPUSCOPE_COLD trace_queue(writer to_file, void (*on_held_up)(i64 ns))
        : write_(to_file), on_held_up_(on_held_up) {}

    GPUSCOPE_NOINLINE void add(const trace_event& event) {
        if (!is_open()) return;
        const os::lock held(mutex_);
        if (filling_.count == capacity) {
            // Handing over starts a thread, which takes memory.
            const bool may_allocate = os::find_interruption() != os::interruption::in_allocator;
            may_allocate ? hand_over() : static_cast<void>(++skipped_in_handlers);
        }
        if (filling_.count < capacity) filling_.items[filling_.count++] = event;
    }

    /// Returns once all events so far are written. It waits without the lock, which the program's
    /// threads need.
    GPUSCOPE_COLD void flush() {
        if (!is_open() || !await_writer()) return;
        {
            const os::lock held(mutex_);
            hand_over();
        }
        await_writer();
    }

    /// It leaves `open` once. `stalled` means that the writer held the program up for too long, and
    /// `abandoned` that its lock will never be free again, so that the latest events are lost.
    enum class states { open, closed, stalled, abandoned };

    /// Takes no lock, as a forked child requires.
    void close(states why = states::closed) {
        states expected = states::open;
        state_.compare_exchange_strong(expected, why);
    }
    /// In a forked child, the events and the writer are the parent's.
    GPUSCOPE_COLD void forget_parent() {
        new (&mutex_) os::mutex;
        // Another thread may have been swapping the buffers.
        filling_ = {buffers_, 0};
        handed_over_ = {buffers_ + capacity, 0};
        writes_begun_ = writes_done_ = 0;
        skipped_in_handlers = 0;
        state_ = states::open;
    }
    states state() const { return state_.load(std::memory_order_relaxed); }
    bool is_open() const { return state() == states::open; }
    bool is_unlocked() { return os::is_free(mutex_); }

    /// Scopes of signal handlers that came at a moment when no event could be taken.
    std::atomic<i64> skipped_in_handlers{0};

private:
    GPUSCOPE_COLD bool await_writer() {
        const bool may_wait = state() != states::stalled && !os::in_teardown();
        const u64 awaited = writes_begun_;
        const i64 began = writes_done_ < awaited && !on_own_thread ? os::steady_ns() : 0;
        os::deadline end(may_wait ? longest_wait : 0);
        while (writes_done_ < awaited) {
            if (end.wait()) continue;
            close(states::stalled);
            break;
        }
        if (began) guarded([&] { on_held_up_(os::steady_ns() - began - end.stopped_ns()); });
        return writes_done_ >= awaited && state() != states::stalled;
    }

    GPUSCOPE_COLD void hand_over() {
        if (!await_writer() || filling_.empty()) return;
        const list<trace_event> full = filling_;
        filling_ = {handed_over_.items, 0};
        handed_over_ = full;
        ++writes_begun_;
        bool started = false;
        guarded([&] {
            started = !os::holds_loader_lock() &&
                      os::run_in_background(os::task_of<&trace_queue::write>(*this));
        });
        if (!started) write();
    }

    GPUSCOPE_COLD void write() {
        guarded([this] { write_(handed_over_); });
        ++writes_done_;
    }

    writer write_;
    void (*on_held_up_)(i64);
    arena memory_;
    os::mutex mutex_;
    trace_event* const buffers_ =
        static_cast<trace_event*>(memory_.allocate(2 * capacity * sizeof(trace_event)));
    list<trace_event> filling_{buffers_, 0};
    list<trace_event> handed_over_{buffers_ + capacity, 0};
    std::atomic<u64> writes_begun_{0}, writes_done_{0};
    std::atomic<states> state_{states::open};
};

GPUSCOPE_END_DETAIL
