// What goes into the trace.
#pragma once

#include "../filter.hpp"
#include "../scopes/history.hpp"
#include "queue.hpp"

GPUSCOPE_BEGIN_DETAIL

struct trace_feed {
    static constexpr u64 not_paused = ~u64{0};

    GPUSCOPE_NOINLINE void add_scope(const scope_span& span, u32 thread) noexcept {
        if (span.start >= paused_at.load(std::memory_order_relaxed) || !queue.is_open()) return;
        // Our own code may be holding the queue's lock further up this thread's stack.
        if (inside_gpuscope && !on_own_thread) {
            if (os::find_interruption() != os::interruption::none) ++queue.skipped_in_handlers;
            return;
        }
        guarded_quickly([&] {
            if (!wanted.passes(*span.path)) return;
            identify_thread(span.end);
            queue.add({trace_event::kinds::scope, thread, span.end, span.start, span.path});
        });
    }

    GPUSCOPE_COLD void add_launch(const text& backend, u64 id, u64 stream, u64 queued_ns,
                                  u64 ticks) {
        trace_event event{trace_event::kinds::launch, identify_thread(ticks), ticks};
        event.backend = &backend;
        event.data.record.launch_id = id;
        event.data.record.queued_ns = queued_ns;
        event.data.record.stream = stream;
        queue.add(event);
    }

    GPUSCOPE_COLD void add_work(const text& backend, const abi::work_record& record,
                                const kernel_symbol* kernel, const scope_path& path, u64 ticks) {
        if (!wanted.passes(path, kernel)) return;
        trace_event event{trace_event::kinds::work, 0, ticks, 0, &path, &backend, kernel};
        event.data.record = record;
        queue.add(event);
    }

    /// The calling thread has waited or compiled, in the scope `path`.
    GPUSCOPE_COLD void add_call(const char* label, const scope_path& path, u64 began, u64 ended) {
        if (!wanted.passes(path)) return;
        trace_event event{trace_event::kinds::call, identify_thread(ended), ended, began};
        event.data.about = {label, 0, 0};
        queue.add(event);
    }

    /// `backend` and `label` must live for ever. With an empty `backend` it is the process's own.
    GPUSCOPE_COLD void add_level(const text& backend, u32 device, const char* label, double value,
                                 u64 ticks) {
        trace_event event{trace_event::kinds::level, 0, ticks, 0, nullptr, &backend};
        event.data.about = {label, device, value};
        queue.add(event);
    }

    /// `name` must live for ever.
    GPUSCOPE_COLD void name_device(const text& backend, u32 device, const char* name) {
        trace_event event{trace_event::kinds::device_name, 0, 0, 0, nullptr, &backend};
        event.data.about = {name, device, 0};
        queue.add(event);
    }

    /// Returns the calling thread's id. Its name can change, so that is read every so often.
    GPUSCOPE_NOINLINE u32 identify_thread(u64 ticks) {
        constexpr u64 ticks_between_readings = 1'000'000;
        static thread_local struct {
            u32 id, file;
            u64 read_at;
            os::thread_name name;
        } own{};
        const u32 file = file_number.load(std::memory_order_relaxed);
        if (own.file == file && ticks - own.read_at < ticks_between_readings) return own.id;
        trace_event event{trace_event::kinds::thread_name, os::thread_id()};
        event.data.name = os::name_of_thread();
        const bool is_new = own.file != file || text(own.name.letters) != event.data.name.letters;
        own = {event.thread, file, ticks, event.data.name};
        if (is_new && *own.name.letters && !on_own_thread) queue.add(event);
        return own.id;
    }

    /// The trace begins here, without anything that came before.
    GPUSCOPE_COLD void restart(u64 ticks) {
        queue.add({trace_event::kinds::reset, 0, ticks});
        ++file_number;
    }

    GPUSCOPE_COLD void forget_parent() {
        queue.forget_parent();
        ++file_number;
    }

    trace_queue queue;
    const filter& wanted;
    std::atomic<u64> paused_at{not_paused};
    /// Each new file needs the threads' names again.
    std::atomic<u32> file_number{1};
};

GPUSCOPE_END_DETAIL
