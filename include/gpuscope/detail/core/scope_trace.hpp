// Which scopes go into the trace.
#pragma once

#include "filter.hpp"
#include "lead_up.hpp"
#include "trace_queue.hpp"

GPUSCOPE_BEGIN_DETAIL

struct scope_trace {
    static constexpr u64 not_paused = ~u64{0};

    GPUSCOPE_NOINLINE void add(const scope_span& span, u32 thread) noexcept {
        if (span.start >= paused_at.load(std::memory_order_relaxed) || !queue.is_open()) return;
        guarded([&] {
            trace_event event;
            event.thread = thread;
            event.start_ticks = span.start;
            event.ticks = span.end;
            event.path = span.path;
            if (wanted.passes(*span.path)) queue.add(event);
        });
    }

    trace_queue queue;
    const filter& wanted;
    std::atomic<u64> paused_at{not_paused};
};

GPUSCOPE_END_DETAIL
