// A Level Zero driver for the real loader to load. It plays work out against the real clock, so
// that durations are exact, and ends the process on a breach of the specification.
//
// STAND_IN holds its settings, separated by spaces:
//   devices=1 tiles=0 npu=0 api=4     what it offers; api is the minor version
//   hertz=12500000 bits=32            the timer; wrap_in=NS makes it wrap that soon after zeInit
//   fail=CALL:CODE[:SKIP]             that call fails after SKIP successes; several are allowed
//   hang=CALL                         that call never returns
//   slow=CALL                         that call takes 100 ms
//   show=TEXT                         each call with that in its name says so on standard error
//   blocking=1                        a free waits for all streams, and a transfer for its own
//   pci=ID                            the PCI id of device 0; that of each later one is 1 more
//   no_pci_address=1                  the driver does not tell it; with 2, only in the UUID, which
//                                     ends with uuid_tile
//   generation=xe2                    of its metrics: gen12, alchemist, xe2 or sparse
//   bad_every=N  largest_buffer=N     every Nth report is flagged; the streamer's limit
//   overflow=1  stamp_skew=NS         every third read drops its data; reports are stamped wrongly
//   empty_first=1                     the first raw data holds no report
//   cache_flush=1                     a wait on a counter-based event also waits for later work
//   no_spinning=1                     a query that Intel's driver spins in is a breach
//   preempted=N                       the first N readings of both clocks take the host's 5 ms late
//   query_us=N                        how long asking for timestamps takes
//   torn=1                            an event's start is from a later run than its end
//   latency=2000000                   how many nanoseconds late reports come
//   leaks=1                           a context may be destroyed with event pools alive
//   instant=1                         launches and events do nothing, for the benchmark
// A kernel takes its duration in nanoseconds from argument 100, and from argument 101 the
// percentage of time that it keeps the compute units active. One named "faulty" loses the device.
// One named "talker" prints once it is over and its event, list or queue is waited for.
#pragma once

#include <level_zero/ze_ddi.h>
#include <level_zero/zet_ddi.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

#include "../newer_api.hpp"

namespace stand_in {

using ticks = std::uint64_t;
constexpr ze_result_t success = ZE_RESULT_SUCCESS;

std::string word(const char* name, const char* otherwise = "");
std::int64_t number(const char* name, std::int64_t otherwise = 0);
void require(bool holds, const char* rule);

/// Holds the driver's lock, brings the simulation up to date, and applies `fail` and `hang`.
class entry {
public:
    explicit entry(const char* call);

    std::unique_lock<std::mutex> held;
    ze_result_t result = success;
};

#define ENTER(call)                \
    stand_in::entry entered(call); \
    if (entered.result != stand_in::success) return entered.result

/// Every handle is the address of one of these.
struct object {
    object();
    object(const object&);
    virtual ~object();
};

object* find_object(const void* handle);

template <class T>
T& as(const void* handle) {
    auto* const found = dynamic_cast<T*>(find_object(handle));
    require(found, "a handle is dead, or of the wrong kind");
    return *found;
}

template <class Handle>
ze_result_t give(Handle* out, object* made) {
    *out = reinterpret_cast<Handle>(made);
    return success;
}

/// The two-step protocol of every function that lists handles.
template <class Handle, class Objects>
ze_result_t list_out(const Objects& all, uint32_t* count, Handle* out) {
    if (!*count || *count > all.size()) *count = static_cast<uint32_t>(all.size());
    for (uint32_t i = 0; out && i < *count; ++i) give(out + i, all[i]);
    return success;
}

/// Fills a table's entry if the loader's version has it.
template <class Function>
void offer(void* table, ze_api_version_t version, newer::slot at, Function* function) {
    if (ZE_MINOR_VERSION(version) >= at.since)
        static_cast<void**>(table)[at.index] = reinterpret_cast<void*>(function);
}

struct kernel_run {
    ticks start, end;
    unsigned active_percent;
};

struct device : object {
    unsigned number = 0;
    bool is_gpu = true;
    device* parent = nullptr;
    std::vector<device*> tiles;
    bool metrics_enabled = false;
    std::vector<object*> groups;
    object* active_group = nullptr;
    bool streaming = false;
    /// While streaming.
    std::vector<kernel_run> runs;
};

struct context : object {
    int pools = 0;
};

struct pool : object {
    context* owner = nullptr;
    ze_event_pool_flags_t flags = 0;
    bool counter_based = false;
    std::vector<bool> in_use;
};

struct signal_state {
    bool signalled = false;
    ticks start = 1, end = 1;
    /// Commands that will signal it.
    int in_flight = 0;
};

struct event : object {
    context* owner = nullptr;
    pool* from = nullptr;
    uint32_t index = 0;
    bool counter_based = false;
    bool timestamps = false;
    bool host_visible = false;
    /// Last signalled by an in-order immediate list, which makes it counter-based within.
    bool converted = false;
    bool was_ever_converted = false;
    /// Last signalled by a kernel or copy, not by a barrier or a bare signal.
    bool follows_work = false;
    bool signalled_by_talker = false;
    /// The stream that last signalled it.
    const void* source = nullptr;
    /// A counter-based event gets a new one with each use.
    std::shared_ptr<signal_state> state = std::make_shared<signal_state>();

    /// No program here makes a pool of this size.
    bool is_gpuscopes() const { return from && from->in_use.size() == 256; }
};

struct kernel : object {
    std::string name;
    std::int64_t ns = 10'000;
    unsigned active_percent = 50;
};

struct fence : object {
    std::shared_ptr<signal_state> state = std::make_shared<signal_state>();
};

struct operation {
    ticks duration = 0;
    /// 0 unless it is a kernel.
    unsigned active_percent = 0;
    bool faults = false, talks = false;
    ze_event_handle_t signal = nullptr, reset = nullptr, query = nullptr;
    std::vector<ze_event_handle_t> waits;
    void* query_to = nullptr;

    // Once submitted.
    ticks submitted = 0;
    bool begun = false;
    std::shared_ptr<signal_state> signal_now, reset_now, query_now;
    std::vector<std::shared_ptr<signal_state>> waits_now;
};

/// A queue or a list. Each runs its commands one after another, beside all the others.
struct stream : object {
    stream();
    ~stream() override;

    context* owner = nullptr;
    device* on = nullptr;
    bool immediate = false;
    bool regular = false, closed = false, in_order = false, synchronous = false, copy_only = false;
    bool capturing = false;
    std::vector<operation> recorded;
    std::deque<operation> queued;
    ticks free_at = 0;
};

/// Never wraps; `visible` gives what the device shows of it.
ticks now();
ticks ticks_in(std::int64_t ns);
std::uint64_t visible(ticks time, unsigned bits);
std::int64_t host_ns_at(ticks time);
void start_clock();

void submit(stream& to, operation run);
bool device_is_lost();
void print_what_kernels_said();

/// Waits as a synchronising call does: for `state`, or if that is null for `idle`.
ze_result_t wait(entry& entered, const signal_state* state, const stream* idle, uint64_t timeout);
/// For all devices, if `which` is null.
ze_result_t wait_for_device(entry& entered, const device* which);

/// Appends a transfer, which moves one byte a nanosecond.
ze_result_t transfer(const char* call, ze_command_list_handle_t list, size_t bytes,
                     ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t* waits);
ze_result_t append_lists(ze_command_list_handle_t list, uint32_t count,
                         ze_command_list_handle_t* lists, ze_event_handle_t signal,
                         uint32_t wait_count, ze_event_handle_t* waits);
/// A closed list with the same commands.
stream* copy_of(const stream& original);
void offer_image_copies(ze_command_list_dditable_t* table);
/// Null if there is none of that name.
void* extension_function(const std::string& name);

bool metrics_libraries_load();
ze_result_t create_counter_event(ze_context_handle_t, ze_device_handle_t, const newer::flags_desc*,
                                 ze_event_handle_t*);

}  // namespace stand_in

#define TABLE(name, type)                                                  \
    extern "C" ze_result_t name([[maybe_unused]] ze_api_version_t version, \
                                std::add_pointer_t<type> table)
