// Where a thread spent the time before a launch. If the GPU turns out to have idled then, these
// are the scopes to charge.
#pragma once

#include "../../platform/clock.hpp"
#include "paths.hpp"

GPUSCOPE_BEGIN_DETAIL

/// A scope's time on one thread, in ticks.
struct scope_span {
    scope_path* path;
    u64 start, end;
};

/// When a thread made its last two launches, in ticks.
struct launch_times {
    u64 previous, latest;
    u64 queued_ns, clock_read_ns;

    /// Returns whether they are far enough apart to ask where the thread has been. Where the back
    /// end has read a clock already, ours is read only every so often.
    bool note(u64 now_queued_ns, const os::tick_clock& clock) {
        constexpr u64 moment_us = 20, moment_ns = 1000 * moment_us;
        const bool just_launched = now_queued_ns && now_queued_ns - queued_ns < moment_ns;
        queued_ns = now_queued_ns;
        if (GPUSCOPE_LIKELY(just_launched && queued_ns - clock_read_ns < moment_ns)) return false;
        clock_read_ns = queued_ns;
        previous = latest;
        latest = clock.now();
        return !just_launched &&
               os::ticks_between(previous, latest) >= moment_us * clock.rough_ticks_per_us();
    }
};

struct history_step {
    scope_path* path;
    /// How many ticks before the launch it began. It lasts until the step before it in the list.
    u64 ticks_before;
};

/// Latest first.
struct scope_history {
    static constexpr size_t max_steps = 16;
    history_step steps[max_steps];
    size_t count = 0;
};

/// Cuts the time from `since` to `now` by the innermost of `spans`, the first of which must cover
/// it all. When the steps run out, the rest goes to the innermost scope that holds all of it.
GPUSCOPE_NOINLINE inline void build_history(list<scope_span> spans, u64 since, u64 now,
                                            scope_history& result) {
    for (u64 until = now; until > since;) {
        const bool last = result.count + 1 == scope_history::max_steps;
        const scope_span* innermost = spans.begin();
        u64 from = since;
        for (const scope_span& span : spans) {
            if (span.start >= until || (last && span.start > since)) continue;
            if (span.end >= until && span.start >= innermost->start) innermost = &span;
            const u64 boundary = span.end >= until ? span.start : span.end;
            if (!last && boundary > from) from = boundary;
        }
        const bool continues =
            result.count && result.steps[result.count - 1].path == innermost->path;
        result.steps[continues ? result.count - 1 : result.count++] = {innermost->path, now - from};
        until = from;
    }
}

/// Where idle time is added up: in the scopes' totals for good, or in one report's own array.
struct idle_account {
    /// By the paths' numbers; null for their totals.
    i64* by_scope = nullptr;

    void add(scope_path& path, i64 ns) const {
        (by_scope ? by_scope[path.number] : path.work.idle_ns) += ns;
    }
};

/// Keeps histories until their launches' records have been put in order.
class history_store {
public:
    static constexpr u32 capacity = 131072;

    /// An id for `charge`; never 0.
    GPUSCOPE_NOINLINE u32 add(arena& memory, const scope_history& history) {
        // All at once, so that memory does not seem to leak as the ring fills.
        if (!ring_) ring_ = memory.make_list<history_step>(capacity).items;
        const u32 history_id = written_ << count_bits | static_cast<u32>(history.count);
        for (size_t i = 0; i < history.count; ++i) ring_[written_++ % capacity] = history.steps[i];
        return history_id;
    }

    /// Charges the `ns` just before a launch to the scopes that they were spent in. With id 0 that
    /// is the launch's own. So it is if the history has been overwritten, and the result is false.
    GPUSCOPE_NOINLINE bool charge(u32 history_id, scope_path& launched_in, i64 ns,
                                  double ns_per_tick, idle_account account) const {
        const u32 first = history_id >> count_bits;
        const u32 count = history_id - (first << count_bits);
        const u32 age = (written_ - first) & (~0U >> count_bits);
        const bool kept = count <= age && age <= capacity;
        scope_path* oldest = &launched_in;
        i64 charged = 0;
        for (u32 at = first; kept && at < first + count && charged < ns; ++at) {
            const history_step& step = ring_[at % capacity];
            const auto reach =
                static_cast<i64>(static_cast<double>(step.ticks_before) * ns_per_tick);
            const i64 part = smaller(reach, ns) - charged;
            oldest = step.path;
            account.add(*oldest, part);
            charged += part;
        }
        account.add(*oldest, ns - charged);
        return kept || !history_id;
    }

private:
    static constexpr u32 count_bits = 5;

    history_step* ring_ = nullptr;
    u32 written_ = 0;
};

GPUSCOPE_END_DETAIL
