// Trace events as Chrome's trace JSON, which Perfetto opens. docs/trace.md describes the result.
#pragma once

#include "../core/trace/queue.hpp"
#include "json/writer.hpp"
#include "text/explanations.hpp"
#include "trace_nesting.hpp"

GPUSCOPE_BEGIN_DETAIL

/// How far a device's clock is from the trace's. It moves only when it must, so that work which
/// ran back to back does not come to overlap by the noise of a reading.
class clock_offset {
public:
    /// `launched` and `delivered` are on the trace's clock, and the record's times on the device's.
    GPUSCOPE_COLD i64 place(const abi::work_record& record, maybe<i64> launched, i64 delivered) {
        constexpr i64 tolerance = 20'000;
        constexpr int window = 64;
        const auto start = static_cast<i64>(record.start_ns);
        const i64 latest = delivered - static_cast<i64>(record.end_ns);
        if (launched && record.queued_ns) {
            const i64 reading = *launched - static_cast<i64>(record.queued_ns);
            if (!offset_) offset_ = reading;
            if (readings_++ % window == 0 || reading > highest_) highest_ = reading;
            if (readings_ % window == 0 && highest_ < *offset_ - tolerance) offset_ = highest_;
        }
        // Work ends before its record comes, and begins after its launch.
        if (!offset_ || *offset_ > latest + tolerance) offset_ = latest;
        if (launched && start + *offset_ <= *launched) offset_ = *launched - start + 1;
        return start + *offset_;
    }

private:
    maybe<i64> offset_;
    i64 highest_ = 0;
    i64 readings_ = 0;
};

class trace_json {
public:
    /// Every event is followed by more, or by this.
    static constexpr text ending = "\n]\n";

    /// The rate stays as it is given, so that a parent written later still encloses its children.
    GPUSCOPE_COLD trace_json(std::string& out, const process_row& process, u64 first_tick,
                             double ns_per_tick)
        : out_(out), process_(process), first_tick_(first_tick), ns_per_tick_(ns_per_tick) {}

    /// Starts the file, or starts it again.
    GPUSCOPE_COLD void begin(u64 ticks) {
        since_ = ticks;
        spare_tracks_ = 0;
        new (&nesting_) slice_nesting;
        for (device* each = devices_.items; each != devices_.end(); ++each) {
            each->lanes = {};
            each->is_named = false;
        }
        out_ += "[\n";
        name_track("process_name", process_.pid, 0, process_.program, "");
    }

    GPUSCOPE_COLD void add(const trace_event& event) {
        switch (event.kind) {
            case trace_event::kinds::scope:
                return add_span(event, event.path->name->value, "scope");
            case trace_event::kinds::call:
                return add_span(event, event.data.about.label, event.data.about.label);
            case trace_event::kinds::launch: return remember_launch(event);
            case trace_event::kinds::work: return add_work(event);
            case trace_event::kinds::level: return add_level(event);
            case trace_event::kinds::thread_name:
                return name_track("thread_name", process_.pid, event.thread,
                                  event.data.name.letters);
            case trace_event::kinds::device_name: return remember_name(event);
            case trace_event::kinds::reset: return;
        }
    }

    GPUSCOPE_COLD void add_notice(text words, u64 ticks) {
        open_slice(words, "gpuscope", process_.pid, 0, to_ns(ticks), 0);
        out_ += '}';
    }

private:
    static constexpr size_t remembered_launches = 131072;
    static constexpr size_t max_lanes = 1024;
    /// Devices are shown as processes, and spare tracks as threads, under numbers that no real one
    /// has.
    static constexpr i64 first_made_up_id = 1'000'000'000;

    struct launch {
        u64 id, ticks, queued_ns, stream;
        const text* backend;
        u32 thread;
        bool shown;
    };

    /// A track. A stream gets more than one where its work overlaps.
    struct lane {
        u64 stream;
        i64 stream_number, busy_until;
    };

    struct device {
        const text* backend;
        u32 index;
        clock_offset clock;
        growing_list<lane> lanes;
        /// Empty until the back end has told it.
        text model;
        bool is_named;
    };

    i64 to_ns(u64 ticks) const {
        return static_cast<i64>(static_cast<double>(os::ticks_between(first_tick_, ticks)) *
                                ns_per_tick_);
    }

    GPUSCOPE_COLD void name_track(const char* kind, i64 pid, i64 track, text name,
                                  const char* before = ",\n") {
        format_to(
            out_,
            R"({}{{"ph":"M","cat":"__metadata","name":"{}","pid":{},"tid":{},"ts":0,"args":{{"name":)",
            {before, kind, pid, track});
        json_writer(out_).string(nullptr, name);
        out_ += "}}";
    }

    GPUSCOPE_COLD void open_slice(text name, const char* category, i64 pid, i64 track, i64 start,
                                  i64 ns) {
        format_to(out_,
                  ",\n"
                  R"({{"ph":"X","cat":"{}","pid":{},"tid":{},"ts":{}.{:03},"dur":{}.{:03},"name":)",
                  {category, pid, track, start / 1000, start % 1000, ns / 1000, ns % 1000});
        json_writer(out_).string(nullptr, name);
    }

    GPUSCOPE_COLD void add_span(const trace_event& event, text name, const char* category) {
        if (event.ticks < since_) return;
        const i64 start = to_ns(larger(event.start_ticks, since_));
        const i64 end = to_ns(event.ticks);
        const auto spare = static_cast<i64>(nesting_.place(event.thread, start, end));
        while (spare_tracks_ < spare)
            name_track("thread_name", process_.pid, first_made_up_id + ++spare_tracks_,
                       "overlapping scopes");
        const i64 track = spare ? first_made_up_id + spare : event.thread;
        open_slice(name, category, process_.pid, track, start, larger<i64>(0, end - start));
        out_ += '}';
    }

    GPUSCOPE_COLD void add_level(const trace_event& event) {
        const i64 at = to_ns(event.ticks);
        const i64 pid =
            event.backend->empty() ? process_.pid : show(device_of(event, event.data.about.device));
        format_to(
            out_,
            ",\n"
            R"({{"ph":"C","cat":"level","name":"{}","pid":{},"tid":0,"ts":{}.{:03},"args":{{"value":{}}}}})",
            {event.data.about.label, pid, at / 1000, at % 1000, event.data.about.value});
    }

    /// What is not known of it is left out.
    GPUSCOPE_COLD void add_shape(const abi::launch_shape& shape) {
        if (shape.grid[0]) {
            format_to(out_, R"(,"{}":[{},{},{}])",
                      {shape.block[0] ? "grid" : "work_items", shape.grid[0], shape.grid[1],
                       shape.grid[2]});
        }
        if (shape.block[0])
            format_to(out_, R"(,"block":[{},{},{}])",
                      {shape.block[0], shape.block[1], shape.block[2]});
        add_if_known("registers", shape.registers);
        add_if_known("static_shared_bytes", shape.static_shared_bytes);
        add_if_known("dynamic_shared_bytes", shape.dynamic_shared_bytes);
    }

    GPUSCOPE_COLD void add_if_known(const char* key, i64 value) {
        if (value >= 0) format_to(out_, R"(,"{}":{})", {key, value});
    }

    /// Readers join an arrow's end to the slice with its time, track and category.
    GPUSCOPE_COLD void add_arrow_end(const char* phase, i64 pid, i64 track, i64 at) {
        format_to(
            out_,
            ",\n"
            R"({{"ph":{},"cat":"gpu","name":"launch","id":{},"pid":{},"tid":{},"ts":{}.{:03}}})",
            {phase, arrows_, pid, track, at / 1000, at % 1000});
    }

    GPUSCOPE_COLD launch& slot_of(const trace_event& event) {
        if (!launches_) launches_ = memory_.make_list<launch>(remembered_launches).items;
        // Ids are sparse, and a prime spreads any stride over all slots.
        return launches_[(event.data.record.launch_id + mix(key_of(event.backend)) % 65536) %
                         (remembered_launches - 1)];
    }

    GPUSCOPE_COLD void remember_launch(const trace_event& event) {
        const abi::work_record& known = event.data.record;
        slot_of(event) = {
            known.launch_id, event.ticks, known.queued_ns, known.stream, event.backend,
            event.thread,    false};
    }

    GPUSCOPE_COLD device& device_of(const trace_event& event, u32 index) {
        for (device* each = devices_.items; each != devices_.end(); ++each) {
            if (*each->backend == *event.backend && each->index == index) return *each;
        }
        return memory_.append(devices_) = {event.backend, index, {}, {}, {}, false};
    }

    /// A device appears with its first work or level. Returns the number of its process.
    GPUSCOPE_COLD i64 show(device& shown) {
        const i64 pid = first_made_up_id + (&shown - devices_.items);
        if (shown.is_named) return pid;
        shown.is_named = true;
        arena scratch;
        name_track("process_name", pid, 0,
                   scratch.format(shown.model.empty() ? "{} device {}{}" : "{} device {} ({})",
                                  {backend_title(*shown.backend), shown.index, shown.model}));
        return pid;
    }

    GPUSCOPE_COLD void remember_name(const trace_event& event) {
        device& named = device_of(event, event.data.about.device);
        named.model = event.data.about.label;
        if (!named.is_named) return;
        named.is_named = false;
        show(named);
    }

    GPUSCOPE_COLD i64 choose_track(device& on, i64 pid, u64 stream, i64 start, i64 end) {
        i64 streams = 0, number = 0;
        for (lane* each = on.lanes.items; each != on.lanes.end(); ++each) {
            if (each->stream_number > streams) streams = each->stream_number;
            if (each->stream == stream) number = each->stream_number;
            if (each->busy_until > start || (each->stream != stream && on.lanes.size() < max_lanes))
                continue;
            each->busy_until = end;
            return each - on.lanes.items + 1;
        }
        if (on.lanes.size() == max_lanes) return max_lanes;
        arena scratch;
        memory_.append(on.lanes) = {stream, number ? number : streams + 1, end};
        const auto track = static_cast<i64>(on.lanes.size());
        name_track("thread_name", pid, track,
                   scratch.format("stream {}{}",
                                  {on.lanes.back().stream_number, number ? ", overlapping" : ""}));
        return track;
    }

    GPUSCOPE_COLD void add_work(const trace_event& event) {
        abi::work_record record = event.data.record;
        launch& origin = slot_of(event);
        maybe<i64> launched;
        if (origin.backend == event.backend && origin.id == record.launch_id) {
            launched = to_ns(origin.ticks);
            if (!record.queued_ns) record.queued_ns = origin.queued_ns;
            if (!record.stream) record.stream = origin.stream;
            if (!origin.shown) {
                open_slice("launch", "gpu", process_.pid, origin.thread, *launched, 0);
                out_ += '}';
            }
            origin.shown = true;
        }
        device& on = device_of(event, record.device_index);
        const i64 pid = show(on);
        const i64 placed = on.clock.place(record, launched, to_ns(event.ticks));
        const i64 start = larger<i64>(placed, 0);
        const auto ns = static_cast<i64>(record.end_ns - record.start_ns);
        const i64 track = choose_track(on, pid, record.stream, start, start + ns);
        const bool is_copy = record.kind == abi::work_kind::copy;
        arena scratch;
        const text name = event.kernel ? event.kernel->name
                          : is_copy    ? scratch.format("copy {}", {name_of(record.direction)})
                                       : "memset";
        open_slice(name, "gpu", pid, track, start, ns);
        format_to(out_,
                  event.kernel ? R"(,"args":{{"kind":"kernel","scope":)"
                               : R"(,"args":{{"kind":"{}","bytes":{},"scope":)",
                  {is_copy ? "copy" : "memset", record.bytes});
        json_writer(out_).string(nullptr, scratch.join(event.path->names(scratch), "/"));
        if (event.kernel) add_shape(record.shape);
        out_ += "}}";
        if (!launched) return;

        ++arrows_;
        add_arrow_end(R"("s")", process_.pid, origin.thread, *launched);
        add_arrow_end(R"("f","bp":"e")", pid, track, start);
    }

    std::string& out_;
    const process_row& process_;
    const u64 first_tick_;
    const double ns_per_tick_;
    u64 since_ = 0;
    i64 arrows_ = 0;
    slice_nesting nesting_;
    i64 spare_tracks_ = 0;
    arena memory_;
    launch* launches_ = nullptr;
    growing_list<device> devices_;
};

GPUSCOPE_END_DETAIL
