// What we remember of the program's devices, lists, queues and events.
#pragma once

#include <atomic>

#include "../../backend/counter_recorders.hpp"
#include "device_clock.hpp"
#include "handle_map.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Never 0, and never that of another thread, living or not.
GPUSCOPE_COLD inline u64 this_thread() {
    static std::atomic<u64> last{0};
    static thread_local const u64 serial = ++last;
    return serial;
}

struct device;

/// What every part of the back end works with.
struct shared_state {
    explicit shared_state(detail::recorder& to) : recorder(to), clock(to.clock()) {}

    detail::recorder& recorder;
    vendor_api api;
    run_log log;
    /// Guards the objects in this file, and the rest here. It is held across queries, chosen not to
    /// block, because only that keeps the program from destroying what is being asked about.
    os::brief_mutex mutex;
    arena memory;
    os::quick_raw_clock clock;
    device* devices = nullptr;
    /// A thread that ends may destroy objects unseen, in the destructors of its thread_local
    /// objects.
    std::atomic<u64> threads_ended{0};
    /// How many streams have an `untraced_until`, and how many measured launches were made beside
    /// such a stream on the same device.
    u32 streams_in_doubt = 0;
    std::atomic<u64> launches_in_doubt{0};
};

class metric_stream;

struct device {
    handle id = nullptr;
    /// Null when the program's listing of it was not seen.
    handle driver = nullptr;
    /// The whole device, if this is a tile.
    device* parent = nullptr;
    u32 index = 0;
    u32 pci_id = 0;
    bool is_gpu = false;
    bool has_run_work = false;
    bool has_tried_counters = false;
    device_clock clock;
    metric_stream* metrics = nullptr;
    device* next = nullptr;
};

struct stream;
struct event_stock;
struct graph;
struct traced_call;

enum class event_kind : std::uint8_t {
    /// One that we made.
    own,
    /// Stands in where work has no event that we can read.
    none,
    /// The program's, with timestamps.
    timed,
    /// The same, but counter-based: each use drops the one before, and there is no reset.
    timed_counter,
    /// Counter-based and without timestamps, so the work is given one of ours.
    plain_counter,
    /// The program's, and not to be read or replaced.
    opaque,
};

/// One execution of a kernel, copy or fill.
struct pending_work : held_launch {
    device* on = nullptr;
    /// Numbers all submissions in the order in which they were made.
    u64 sequence = 0;
    /// GPUSCOPE_FILTER lets counters be charged to it.
    bool counted = false;
    /// Its start shows when the untraced work before it was over.
    bool follows_untraced_work = false;
    /// Why it will have no times, where that is known at once.
    loss untimed_reason = no_own_event;
};

/// An event times one piece of work at once, so it holds that work until it is read.
/// docs/architecture.md has a table of its states.
struct tracked_event {
    handle id = nullptr;
    event_kind kind = event_kind::none;
    /// Something that we have not read may yet signal it, so its timestamps are those of `work`
    /// only once the stream has drained.
    bool may_be_resignalled = false;
    /// It is signalled, and `read_end` is the timestamp that has been counted already.
    bool was_read = false;
    /// Its latest work's signal may be counter-based: by its kind, or because the driver converts
    /// those of in-order immediate lists.
    bool on_counter = false;
    /// That work is not known to be over. Any question to the event may then block, until the work
    /// ends or until all that is queued behind it does.
    bool unsafe_to_ask = false;
    /// The program did not ask for its timestamps.
    bool timestamps_added = false;
    /// Some list times work with it.
    bool times_work = false;
    u64 read_end = 0;
    /// The pool that it came from.
    handle pool = nullptr;
    /// The thread that made it, if it is the program's.
    u64 creator = 0;
    /// The stock that it came from; null if it is the program's.
    event_stock* stock = nullptr;
    /// Ours returns to the stock when it has been read, unless a regular list has it.
    bool kept_by_list = false;
    /// Host memory; with `marks_copy`, the event tells that other timestamps were copied there.
    kernel_timestamps* copy = nullptr;
    bool marks_copy = false;
    /// Of a marker: how many of the signals that were submitted have not been seen.
    u32 signals_due = 0;
    /// Ours, without timestamps. It is signalled right after `work`, and is asked in this one's
    /// place.
    tracked_event* marker = nullptr;
    /// Links the program's event and the one of ours that took its place on a kernel, both ways.
    tracked_event* paired = nullptr;
    /// Once it is signalled, that stream has got past its untraced work up to that sequence number.
    handle proves_stream = nullptr;
    u64 proves_sequence = 0;

    /// Null when there is no `work`.
    stream* queued_on = nullptr;
    pending_work work;
    tracked_event* previous = nullptr;
    tracked_event* next = nullptr;
};

/// The events of an append.
struct event_plan {
    /// The program's; null for none.
    handle event = nullptr;
    /// Times the work, or marks the copy that precedes a reset.
    tracked_event* own = nullptr;
    /// With no `own`: whether `event` times the work, or why not.
    bool reads_event = false;
    /// These two are for the event that times the work.
    bool on_counter = false;
    tracked_event* marker = nullptr;
    loss untimed_reason = no_own_event;
};

/// What an append does each time that it runs.
struct command : event_plan {
    enum kinds : std::uint8_t { nothing, work, signal, reset };

    kinds kind = nothing;
    abi::work_record record;
    const kernel_symbol* kernel = nullptr;
    /// Ours took the place of `event`, which then could not be appended.
    bool lacks_signal = false;
    /// The scope in which it was appended, if that was to a regular list.
    scope_path* recorded_in = nullptr;
    command* next = nullptr;
};

/// A queue, an immediate list, a regular list, or the commands of a graph.
struct stream {
    handle id = nullptr;
    handle context = nullptr;
    device* on = nullptr;
    event_stock* stock = nullptr;
    event_stock* markers = nullptr;
    u64 creator = this_thread();
    u32 ordinal = 0;
    /// These three follow from the device, so that a launch need not look there.
    bool on_gpu = false;
    bool can_be_timed = false;
    bool device_is_prepared = false;
    bool is_regular_list = false;
    bool is_queue = false;
    bool in_order = false;
    /// It is immediate, in order and not captured, so the driver may make its events counter-based.
    bool converts_events = false;
    bool synchronous = false;
    /// It can be cloned or mutated, so an event of ours could end up anywhere.
    bool changeable = false;
    /// A wait for GPUSCOPE=sync timed out, and it has not drained since.
    bool sync_timed_out = false;

    /// What keeps its appends for later: itself if it is a regular list, or the graph that captures
    /// them now. Null if they run at once.
    stream* records_into = nullptr;
    /// The capture that it takes part in, even a paused one.
    graph* capture = nullptr;
    /// A recorded call whose work cannot be timed.
    const traced_call* unseen = nullptr;
    /// Only a regular list or a graph has recorded commands.
    command* commands = nullptr;
    command* last_command = nullptr;
    /// The scope in which a regular list was closed; null once it has been executed.
    const scope_path* closed_in = nullptr;

    /// A queue or an immediate list has unread work, oldest first.
    tracked_event* first = nullptr;
    tracked_event* last = nullptr;
    /// The latest sequence number whose call has returned.
    std::atomic<u64> submitted{0};
    /// On an in-order list, the latest sequence number that is known to be over, marker and all.
    u64 finished = 0;
    u32 since_poll = 0;
    u32 copies_made = 0;
    /// The times of the work that was last read in order.
    i64 last_start = 0, last_end = 0;
    /// Work whose times are lost may have been running since this time, or it is 0. That lasts
    /// until the sequence number `untimed_until` is done.
    i64 untimed_since = 0;
    u64 untimed_until = 0;
    /// The latest work that was passed on untraced in a pause, while nothing shows its end; or 0.
    u64 untraced_until = 0;
    stream* next = nullptr;

    abi::queue_key key() const { return {key_of(context), key_of(id)}; }
};

struct kernel_facts {
    const kernel_symbol* name = nullptr;
    const char* symbol = nullptr;
    group_count block = {};
};

struct context_facts {
    /// Its devices are not GPUs.
    bool is_foreign = false;
    u64 creator = this_thread();
};

struct pool_facts {
    event_kind kind = event_kind::opaque;
    u32 added_flags = 0;
};

/// A fence is signalled once `sequence` is done. Its queue is kept as a handle, as it may be gone.
struct fence_facts {
    handle queue = nullptr;
    u64 sequence = 0;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
