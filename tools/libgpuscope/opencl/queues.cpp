// Events have times only on a queue that was made with profiling on. So we switch it on, and answer
// the program's questions as if we had not.
#include <algorithm>
#include <unordered_map>
#include <vector>

#include "tracing.hpp"

namespace gpuscope::library {
namespace {

struct queue_state {
    queue_facts facts;
    bool profiling_is_ours = false;
    /// The program's own. Only while it has one is the handle known to be alive.
    int references = 0;
    /// With the terminator; empty if the program passed no list.
    std::vector<cl_queue_properties> asked_for;
};

struct queue_entry : queue_state {
    untraced_commands untraced;
};

using queue_table = std::unordered_map<cl_command_queue, queue_entry>;

struct registry {
    /// Entries stay, since events outlive their queue; a handle's reuse replaces its state.
    queue_table queues;
    /// Numbered by first use: listing the platforms would start drivers that the program has not.
    std::vector<cl_device_id> devices;
};

constexpr queue_facts unknown_queue;

/// Spares a launch the registry's lock. Facts change only before the program is given a handle.
std::atomic<const queue_table::value_type*>& recent_entry(cl_command_queue queue) {
    static std::atomic<const queue_table::value_type*> entries[256];
    return entries[slot_of(queue, std::size(entries))];
}

void describe(cl_device_id device, std::uint32_t index) {
    constexpr cl_device_info uuid_query = 0x106A;  // CL_DEVICE_UUID_KHR
    char name[1024] = {};
    unsigned char uuid[16] = {};
    if (next.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, nullptr) != CL_SUCCESS)
        name[0] = 0;
    const bool has_uuid =
        next.clGetDeviceInfo(device, uuid_query, sizeof uuid, uuid, nullptr) == CL_SUCCESS;
    runtime->describe_device(index, name, has_uuid ? uuid : nullptr);
}

std::uint32_t index_of(cl_device_id device) {
    std::uint32_t index = 0;
    bool is_new = false;
    shared<registry>::use([&](registry& known) {
        std::vector<cl_device_id>& devices = known.devices;
        index = static_cast<std::uint32_t>(std::find(devices.begin(), devices.end(), device) -
                                           devices.begin());
        is_new = index == devices.size();
        if (is_new) devices.push_back(device);
    });
    if (!is_new) return index;
    keep_loader();
    describe(device, index);
    return index;
}

void remember(cl_command_queue queue, queue_state state) {
    constexpr cl_device_info unified_memory_query = 0x1035;  // CL_DEVICE_HOST_UNIFIED_MEMORY
    cl_device_id device = nullptr;
    cl_context context = nullptr;
    cl_command_queue_properties flags = 0;
    cl_bool is_unified = CL_FALSE;
    if (next.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device,
                                   nullptr) != CL_SUCCESS) {
        return;
    }
    next.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
    next.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, nullptr);
    next.clGetDeviceInfo(device, unified_memory_query, sizeof is_unified, &is_unified, nullptr);

    state.facts = {true,
                   !(flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE),
                   is_unified != CL_FALSE,
                   index_of(device),
                   {key_of(context), key_of(queue)}};
    shared<registry>::use([&](registry& known) {
        queue_entry& entry = known.queues[queue];
        if (entry.facts.valid && !state.references) return;  // another thread was first
        state.facts.untraced = &entry.untraced;
        static_cast<queue_state&>(entry) = std::move(state);
    });
}

template <class Use>
void if_known(cl_command_queue queue, Use use) {
    shared<registry>::use([&](registry& known) {
        const auto found = known.queues.find(queue);
        if (found != known.queues.end()) use(found->second);
    });
}

/// For a new queue, whose handle may be that of a released one.
cl_command_queue forget(cl_command_queue queue) {
    if_known(queue, [&](queue_state& state) {
        recent_entry(queue) = nullptr;
        state = {};
    });
    return queue;
}

GPUSCOPE_NOINLINE const queue_facts& look_up(cl_command_queue queue) {
    const queue_facts* facts = &unknown_queue;
    const auto find = [&](const registry& known) {
        const auto found = known.queues.find(queue);
        if (found == known.queues.end() || !found->second.facts.valid) return;
        recent_entry(queue) = &*found;
        facts = &found->second.facts;
    };
    shared<registry>::use(find);
    if (facts->valid) return *facts;
    // It was made through an extension.
    detail::guarded([&] { remember(queue, {}); });
    shared<registry>::use(find);
    return *facts;
}

/// Tries `with_profiling`, if that adds anything. Should it fail, the program gets the very queue
/// or error that it would have got without us.
template <class Call, class WithProfiling>
cl_command_queue create(const Call& call, cl_command_queue_properties flags,
                        const cl_queue_properties* list, WithProfiling with_profiling) {
    if (!runtime->running()) return forget(call.pass_on());
    cl_command_queue queue = nullptr;
    cl_int code = CL_SUCCESS;
    if (!(flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)))
        detail::guarded([&] { queue = with_profiling(code); });
    const bool profiling_is_ours = queue != nullptr;
    if (!queue) queue = call.pass_on_checked();
    if (!queue) return queue;
    detail::guarded([&] {
        queue_state state;
        state.profiling_is_ours = profiling_is_ours;
        state.references = 1;
        for (; list && list[0]; list += 2)
            state.asked_for.insert(state.asked_for.end(), list, list + 2);
        if (list) state.asked_for.push_back(0);
        remember(queue, std::move(state));
    });
    return queue;
}

struct creation_by_flags {
    template <class Call>
    static cl_command_queue trace(const Call& call) {
        const cl_command_queue_properties flags = std::get<2>(call.arguments);
        return create(call, flags, nullptr, [&](cl_int& code) {
            return call.template with<2>(flags | CL_QUEUE_PROFILING_ENABLE).pass_on(code);
        });
    }
};

struct creation_by_list {
    template <class Call>
    static cl_command_queue trace(const Call& call) {
        const cl_queue_properties* const list = std::get<2>(call.arguments);
        const cl_queue_properties* flags = nullptr;
        for (const cl_queue_properties* at = list; at && at[0]; at += 2) {
            if (at[0] == CL_QUEUE_PROPERTIES) flags = at + 1;
        }
        return create(call, flags ? *flags : 0, list, [&](cl_int& code) {
            std::vector<cl_queue_properties> changed;
            for (const cl_queue_properties* at = list; at && at[0]; at += 2) {
                changed.insert(
                    changed.end(),
                    {at[0], at + 1 == flags ? at[1] | CL_QUEUE_PROFILING_ENABLE : at[1]});
            }
            if (!flags)
                changed.insert(changed.end(), {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE});
            changed.push_back(0);
            return call.template with<2>(changed.data()).pass_on(code);
        });
    }
};

template <int Change, class Tracer>
struct counting {
    template <class Call>
    static cl_int trace(const Call& call) {
        bool is_last = false;
        if (runtime->running()) {
            if_known(call.queue(), [&](queue_state& state) {
                if (state.references) is_last = (state.references += Change) == 0;
            });
        }
        // Its work may outlive it.
        if (is_last) mark_end_of_untraced_work(call.queue());
        return Tracer::trace(call);
    }
};

/// Calls `use` with the queue's state if profiling is on only because of us.
template <class Use>
void if_profiling_is_ours(cl_command_queue queue, Use use) {
    if_known(queue, [&](const queue_state& state) {
        if (state.profiling_is_ours) use(state);
    });
}

cl_int CL_API_CALL get_queue_info(cl_command_queue queue, cl_command_queue_info what, size_t room,
                                  void* out, size_t* size_out) {
    const bool is_list = what == CL_QUEUE_PROPERTIES_ARRAY;
    // Our list may not fit the program's buffer; still ask, to learn whether the driver knows the
    // query.
    if (is_list && next.clGetCommandQueueInfo(queue, what, 0, nullptr, nullptr) == CL_SUCCESS) {
        cl_int code = 1;
        if_profiling_is_ours(queue, [&](const queue_state& state) {
            code = answer_query(state.asked_for.data(),
                                state.asked_for.size() * sizeof(cl_queue_properties), room, out,
                                size_out);
        });
        if (code <= CL_SUCCESS) return code;
    }
    const cl_int code = next.clGetCommandQueueInfo(queue, what, room, out, size_out);
    if (code == CL_SUCCESS && what == CL_QUEUE_PROPERTIES && out) {
        if_profiling_is_ours(queue, [&](const queue_state&) {
            *static_cast<cl_command_queue_properties*>(out) &=
                ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
        });
    }
    return code;
}

cl_int CL_API_CALL get_event_profiling_info(cl_event event, cl_profiling_info what, size_t room,
                                            void* out, size_t* size_out) {
    cl_command_queue queue = nullptr;
    bool hidden = false;
    if (next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &queue,
                            nullptr) == CL_SUCCESS) {
        if_profiling_is_ours(queue, [&](const queue_state&) { hidden = true; });
    }
    return hidden ? CL_PROFILING_INFO_NOT_AVAILABLE
                  : next.clGetEventProfilingInfo(event, what, room, out, size_out);
}

}  // namespace

const queue_facts& facts_of(cl_command_queue queue) noexcept {
    if (!queue) return unknown_queue;
    const auto* const recent = recent_entry(queue).load(std::memory_order_acquire);
    return recent && recent->first == queue ? recent->second.facts : look_up(queue);
}

std::uint32_t device_index_of(cl_context context) noexcept {
    cl_device_id devices[64] = {};
    next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, nullptr);
    cl_device_id device = devices[0];
    shared<registry>::use([&](const registry& known) {
        const auto used = std::find_first_of(known.devices.begin(), known.devices.end(),
                                             std::begin(devices), std::end(devices));
        if (used != known.devices.end()) device = *used;
    });
    return device ? index_of(device) : 0;
}

void for_each_queue(bool (*is_wanted)(const queue_facts&),
                    void (*visit)(cl_command_queue)) noexcept {
    if (loader_has_left) return;
    detail::guarded([&] {
        std::vector<cl_command_queue> alive;
        shared<registry>::use([&](const registry& known) {
            alive.reserve(known.queues.size());
            for (const auto& [queue, state] : known.queues) {
                if (state.references && is_wanted(state.facts) &&
                    next.clRetainCommandQueue(queue) == CL_SUCCESS)
                    alive.push_back(queue);
            }
        });
        for (cl_command_queue queue : alive) {
            visit(queue);
            next.clReleaseCommandQueue(queue);
        }
    });
}

void flush_queues() noexcept {
    for_each_queue([](const queue_facts&) { return true; },
                   [](cl_command_queue queue) { next.clFlush(queue); });
}

void install_queues(cl_icd_dispatch& table) {
    GPUSCOPE_TRACE(clCreateCommandQueue, creation_by_flags);
    GPUSCOPE_TRACE_BOTH(clCreateCommandQueueWithProperties, clCreateCommandQueueWithPropertiesKHR,
                        creation_by_list);
    GPUSCOPE_TRACE(clRetainCommandQueue, counting<1, checked>);
    GPUSCOPE_TRACE(clReleaseCommandQueue, counting<-1, may_block>);
    table.clGetCommandQueueInfo = get_queue_info;
    table.clGetEventProfilingInfo = get_event_profiling_info;
    lead_to_drivers<&cl_icd_dispatch::clGetCommandQueueInfo,
                    &cl_icd_dispatch::clGetEventProfilingInfo>();
}

}  // namespace gpuscope::library
