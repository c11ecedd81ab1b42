// Follows what the program does with its streams, to know when a wait of ours would do harm: while
// one is being captured it would break the capture, and while one is held it might never end. The
// driver may not be asked about either from a callback.
#pragma once

#include <atomic>

#include "../../backend/graph_recorder.hpp"
#include "../../platform/threads.hpp"
#include "held_streams.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

class stream_tracker {
public:
    bool any_captured() const { return capture_count_.load(std::memory_order_relaxed) != 0; }
    bool any_held() const { return held_count_.load(std::memory_order_relaxed) != 0; }

    /// Whether work for this queue may go into a graph instead of running.
    bool may_be_captured(const abi::queue_key& queue) {
        return any_captured() && find_capture(queue) != capture_state::none;
    }

    /// Some graph has work that holds its stream, and we do not follow which.
    bool graphs_may_hold() const { return graphs_may_hold_.load(std::memory_order_relaxed); }
    void note_holding_node() { graphs_may_hold_ = true; }

    /// Only kernels, copies and memsets leave records. We do not follow which graph has any, so
    /// this holds only while every graph has come from a capture of some.
    bool every_graph_has_work() const { return any_graph_has_work_ && !any_graph_may_lack_work_; }
    bool any_graph() const {
        return any_graph_has_work_ || any_graph_may_lack_work_ || any_captured();
    }
    void note_edited_graph() { any_graph_may_lack_work_ = true; }

    /// Work that leaves a record has been queued during a capture.
    GPUSCOPE_COLD void note_captured_work(const abi::queue_key& queue) {
        const os::lock held(mutex_);
        for (capture& each : captures_) each.has_work |= same_stream(each.stream, queue);
    }

    /// For a node that the calling thread is adding to a graph: the scope in which its capture
    /// began, or null. That is the thread's own capture, or else the latest.
    GPUSCOPE_COLD const scope_path* scope_of_capture() {
        const os::lock held(mutex_);
        const capture* found = nullptr;
        for (const capture& each : captures_) {
            if (!each.joined &&
                (!found || found->thread != &thread_marker || each.thread == &thread_marker))
                found = &each;
        }
        return found ? found->scope : nullptr;
    }

    /// Null if we may wait now, and then `end_own_wait` must follow. Otherwise why we may not.
    GPUSCOPE_COLD const char* begin_own_wait() {
        ++own_waits_;
        const char* const obstacle =
            closed_          ? "launched as gpuscope was finishing"
            : capture_count_ ? "launched while a stream was being captured"
            : held_count_ ? "launched while a stream might be waiting for the host or a collective"
                          : nullptr;
        if (obstacle) --own_waits_;
        return obstacle;
    }

    void end_own_wait() { --own_waits_; }

    /// Allows no further wait of ours. False if one goes on beyond `limit`.
    GPUSCOPE_COLD bool close(i64 limit) {
        closed_ = true;
        return await_own_waits(limit);
    }

    /// Call these two around a call that queues holding work.
    GPUSCOPE_COLD void begin_holding_call() {
        ++held_count_;
        await_own_waits(longest_delay);
    }

    GPUSCOPE_COLD void end_holding_call(abi::queue_key stream, bool succeeded) {
        const capture_state captured = any_captured() ? find_capture(stream) : capture_state::none;
        if (succeeded && captured != capture_state::none) note_holding_node();
        if (succeeded && captured != capture_state::certain) {
            stream.context = context_of(stream);
            change_held([&] { held_.hold(stream); });
        }
        --held_count_;
    }

    /// Call before the program's call, so that a wait of ours is over by the time that the capture
    /// begins.
    GPUSCOPE_COLD void begin_capture(abi::queue_key stream, const scope_path& scope) {
        stream.context = context_of(stream);
        {
            const os::lock held(mutex_);
            joins_are_unknown_ |= captures_.is_full();
            if (captures_.is_full()) captures_.remove_if(has_joined);
            captures_.add({stream, false, true, 0, &scope, &thread_marker});
            ++capture_count_;
        }
        await_own_waits(longest_delay);
    }

    /// The call to begin one has succeeded. Only now is there sure to be a context.
    GPUSCOPE_COLD void confirm_capture(const abi::queue_key& stream, u64 ticks) {
        const os::lock held(mutex_);
        for (capture& each : captures_) {
            if (!each.is_starting || !same_stream(each.stream, stream)) continue;
            if (!each.stream.context) each.stream = stream;
            each.is_starting = false;
            each.began_at_ticks = ticks;
        }
    }

    /// With `failed_to_begin`, an earlier capture of that stream goes on.
    GPUSCOPE_COLD void end_capture(const abi::queue_key& stream, bool failed_to_begin) {
        end_captures([&](const capture& each) {
            if (!same_stream(each.stream, stream) || each.is_starting != failed_to_begin)
                return false;
            if (!failed_to_begin)
                (each.has_work ? any_graph_has_work_ : any_graph_may_lack_work_) = true;
            return true;
        });
    }

    GPUSCOPE_COLD void event_recorded(const abi::queue_key& event, abi::queue_key stream) {
        if (!any_held()) return;
        change_held([&] {
            held_.forget(event);
            held_.put_behind(event, stream);
        });
    }

    GPUSCOPE_COLD void stream_waits(abi::queue_key stream, const abi::queue_key& event) {
        if (!any_held() && !any_captured()) return;
        stream.context = context_of(stream);
        // That is how a stream joins a capture. We do not follow which events belong to one.
        const bool may_join = any_captured() && find_capture(stream) == capture_state::none;
        change_held([&] {
            held_.put_behind(stream, event);
            if (may_join && capture_count_ && !captures_.add({stream, true, false, 0}))
                joins_are_unknown_ = true;
        });
    }

    /// Take a mark as a wait or a query begins, and pass it to `finished`.
    u64 mark() const { return held_.now(); }

    /// A wait or a query has found a stream, an event or a whole context finished.
    GPUSCOPE_COLD void finished(const abi::queue_key& queue, u64 mark) {
        if (any_held()) change_held([&] { held_.finished(queue, mark); });
    }

    /// A wait for a context fails while it has a capture, so one that we still count has ended in
    /// some way that we do not know.
    GPUSCOPE_COLD void context_drained(u64 context, u64 began_at_ticks) {
        if (!any_captured()) return;
        end_captures([&](const capture& each) {
            return each.stream.context == context && !each.is_starting &&
                   each.began_at_ticks < began_at_ticks;
        });
    }

    GPUSCOPE_COLD void stream_created(void* context, const void* stream) {
        const os::lock held(mutex_);
        contexts_.set(key_of(stream), context);
    }

    GPUSCOPE_COLD void stream_destroyed(const abi::queue_key& stream) {
        end_capture(stream, false);
        change_held([&] {
            held_.forget(stream);
            contexts_.erase(stream.stream);
        });
    }

    GPUSCOPE_COLD void context_destroyed(u64 context) {
        end_captures([&](const capture& each) { return each.stream.context == context; });
        finished({context}, ~u64{0});
    }

    /// A stream's work runs in the context that made it, which need not be the current one.
    GPUSCOPE_COLD u64 context_of(const abi::queue_key& queue) {
        const os::lock held(mutex_);
        const void* const maker = contexts_.find(queue.stream);
        return maker ? key_of(maker) : queue.context;
    }

private:
    /// How long a call of the program's is kept back for a wait of ours on another thread.
    static constexpr i64 longest_delay = 10 * second;

    enum class capture_state { none, possible, certain };

    struct capture {
        abi::queue_key stream;
        /// It did not begin one, but may have joined another stream's.
        bool joined;
        bool is_starting;
        u64 began_at_ticks;
        const scope_path* scope = nullptr;
        const void* thread = nullptr;
        bool has_work = false;
    };

    static bool has_joined(const capture& each) { return each.joined; }

    GPUSCOPE_COLD bool await_own_waits(i64 limit) const {
        return os::wait_until(limit, [this] { return own_waits_ == 0; });
    }

    GPUSCOPE_COLD capture_state find_capture(const abi::queue_key& queue) {
        const os::lock held(mutex_);
        for (const capture& each : captures_) {
            if (same_stream(each.stream, queue))
                return each.joined ? capture_state::possible : capture_state::certain;
        }
        const bool is_unknown = joins_are_unknown_ || queue.stream == abi::queue_key::no_stream;
        return is_unknown ? capture_state::possible : capture_state::none;
    }

    template <class Matches>
    void end_captures(Matches matches) {
        const os::lock held(mutex_);
        captures_.remove_if([&](const capture& each) { return !each.joined && matches(each); });
        int open = 0;
        for (const capture& each : captures_) open += !each.joined;
        if (!open) captures_.remove_if(has_joined);
        joins_are_unknown_ &= open != 0;
        capture_count_ = open;
    }

    template <class Change>
    void change_held(Change change) {
        const os::lock held(mutex_);
        const bool was_any = held_.any();
        change();
        held_count_ += int{held_.any()} - int{was_any};
    }

    std::atomic<int> capture_count_{0};
    /// The holding calls in progress, and one more while any stream is held.
    std::atomic<int> held_count_{0};
    std::atomic<int> own_waits_{0};
    std::atomic<bool> graphs_may_hold_{false};
    std::atomic<bool> any_graph_has_work_{false}, any_graph_may_lack_work_{false};
    std::atomic<bool> closed_{false};

    os::mutex mutex_;
    held_streams held_;
    fixed_list<capture, 1024> captures_;
    bool joins_are_unknown_ = false;
    untyped_index contexts_;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
