// The calls that one thread has open. Frames are never freed or moved, so the address of one is the
// token of its call, and other threads may read it.
//
// A signal handler may open and close scopes between any two instructions here. It leaves the stack
// as it found it, except that closed frames may be gone from it, and those above overwritten.
#pragma once

#include <atomic>

#include "../../base/arena.hpp"
#include "measured_clock.hpp"

GPUSCOPE_BEGIN_DETAIL

struct scope_node;
class thread_scopes;

struct scope_frame {
    /// Flags in `phase`. Either makes it differ from the clock's, so the call ends the slow way.
    static constexpr u64 opened_slowly = 2, is_untimed = 4;

    /// Null once closed. Scopes may close in any order, so closed frames leave the stack lazily.
    std::atomic<scope_node*> node{nullptr};
    std::atomic<u64> phase{0}, start{0};
    std::atomic<u32> resets{0};
    std::uint8_t options = 0;
    // These three are only set in a frame that was opened slowly.
    bool is_watched = false;
    /// Its place on the stack of an NVTX tool, from 1. Else it may have a range of that tool.
    std::uint8_t tool_depth = 0;
    u64 tool_range = 0;

    thread_scopes* owner = nullptr;
    std::atomic<scope_frame*> below{nullptr};
    /// Beyond the top of the stack, the spare frames.
    scope_frame* above = nullptr;

    bool has(u64 flag) const { return (phase.load(std::memory_order_relaxed) & flag) != 0; }

    clock_reading began() const {
        return {phase.load(std::memory_order_relaxed), resets.load(std::memory_order_relaxed),
                start.load(std::memory_order_relaxed)};
    }

    GPUSCOPE_ALWAYS_INLINE void fill(scope_node& opened, clock_reading now, unsigned how) {
        phase.store(now.phase, std::memory_order_relaxed);
        resets.store(now.resets, std::memory_order_relaxed);
        start.store(now.ticks, std::memory_order_relaxed);
        options = static_cast<std::uint8_t>(how);
        node.store(&opened, std::memory_order_release);
    }
};

inline void order_for_handlers() { std::atomic_signal_fence(std::memory_order_seq_cst); }

class frame_stack {
public:
    static constexpr size_t max_frames = size_t{1} << 20U;

    struct block {
        list<scope_frame> frames;
        bool is_detached;
        const block* next;
    };

    frame_stack(thread_scopes& owner, scope_node& root) {
        bottom_.owner = &owner;
        bottom_.node.store(&root, std::memory_order_relaxed);
    }

    scope_frame* top() const { return top_.load(std::memory_order_acquire); }
    const block* blocks() const { return blocks_.load(std::memory_order_acquire); }

    /// For the owner, whose top frame is open afterwards.
    GPUSCOPE_ALWAYS_INLINE scope_node& innermost() {
        scope_frame* frame = top();
        scope_node* node = nullptr;
        while (GPUSCOPE_UNLIKELY(!(node = frame->node.load(std::memory_order_acquire))))
            set_top(frame = frame->below.load(std::memory_order_relaxed));
        return *node;
    }

    /// For any thread.
    const scope_node& peek() const {
        for (const scope_frame* frame = top();; frame = frame->below) {
            if (const scope_node* const node = frame->node) return *node;
        }
    }

    /// `frame` is the one above the top.
    GPUSCOPE_ALWAYS_INLINE void push(scope_frame& frame, scope_node& node, clock_reading now,
                                     unsigned options) {
        // A handler that comes before the frame is both filled and on top takes it, and closes it.
        do {
            frame.fill(node, now, options);
            order_for_handlers();
            set_top(&frame);
            order_for_handlers();
        } while (GPUSCOPE_UNLIKELY(frame.node.load(std::memory_order_relaxed) != &node));
    }

    /// For the owner, and its top frame.
    GPUSCOPE_ALWAYS_INLINE void pop(scope_frame& frame) {
        order_for_handlers();
        frame.node.store(nullptr, std::memory_order_relaxed);
        set_top(frame.below.load(std::memory_order_relaxed));
    }

    /// For the owner.
    void close(scope_frame& frame, bool is_detached) {
        if (top() == &frame) return pop(frame);
        if (is_detached) add_spare(frame, true);
        frame.node.store(nullptr, std::memory_order_release);
    }

    /// Null until `make_room`.
    scope_frame* take_spare(bool is_detached) {
        if (!is_detached) return innermost(), top()->above;
        scope_frame* const frame = spare_detached_;
        if (frame) spare_detached_ = frame->above;
        return frame;
    }

    /// Gathers the frames that have closed, and doubles their number if those are few.
    GPUSCOPE_COLD void make_room(arena& memory, bool is_detached) {
        if (refusals_left_) {
            --refusals_left_;
            return;
        }
        size_t count = 0;
        size_t spare = is_detached ? 0 : close_gaps();
        for (const block* each = blocks(); each; each = each->next) {
            if (each->is_detached != is_detached) continue;
            count += each->frames.size();
            for (size_t i = 0; is_detached && i < each->frames.size(); ++i) {
                if (each->frames.items[i].node.load(std::memory_order_acquire)) continue;
                add_spare(each->frames.items[i], true);
                ++spare;
            }
        }
        if (2 * spare > count) return;
        if (count >= max_frames) {
            refusals_left_ = max_frames / 16;  // searching so many each time would stall the thread
            return;
        }
        auto& added = memory.make<block>();
        added = {memory.make_list<scope_frame>(larger<size_t>(count, 32)), is_detached, blocks()};
        for (size_t i = added.frames.size(); i-- > 0;) {
            added.frames.items[i].owner = bottom_.owner;
            add_spare(added.frames.items[i], is_detached);
        }
        blocks_.store(&added, std::memory_order_release);
    }

private:
    void set_top(scope_frame* frame) { top_.store(frame, std::memory_order_release); }

    GPUSCOPE_NOINLINE void add_spare(scope_frame& frame, bool is_detached) {
        scope_frame*& first = is_detached ? spare_detached_ : top()->above;
        frame.above = first;
        frame.below.store(top(), std::memory_order_release);
        if (first) first->below.store(&frame, std::memory_order_release);
        order_for_handlers();
        first = &frame;
    }

    /// Moves the closed frames from below the top to above it, and returns how many they are.
    GPUSCOPE_COLD size_t close_gaps() {
        size_t count = 0;
        for (scope_frame* frame = top()->below; frame;) {
            scope_frame* const below = frame->below;
            if (!frame->node.load(std::memory_order_acquire)) {
                frame->above->below = below;
                below->above = frame->above;
                add_spare(*frame, false);
                ++count;
            }
            frame = below;
        }
        return count;
    }

    std::atomic<scope_frame*> top_{&bottom_};
    scope_frame* spare_detached_ = nullptr;
    std::atomic<const block*> blocks_{nullptr};
    size_t refusals_left_ = 0;
    scope_frame bottom_;
};

GPUSCOPE_END_DETAIL
