// cl_khr_command_buffer. Its commands have no events, so a replay is timed as a whole and named
// after the kernels in it.
#include <algorithm>
#include <unordered_map>
#include <vector>

#include "kernels.hpp"
#include "tracing.hpp"

namespace gpuscope::library {
namespace {

// The extension is provisional, and newer headers hide it. These signatures have never changed.
using handle = void*;
using create_function = handle(CL_API_CALL*)(cl_uint, const cl_command_queue*, const cl_properties*,
                                             cl_int*);
using handle_function = cl_int(CL_API_CALL*)(handle);
using record_function = cl_int(CL_API_CALL*)(handle, cl_command_queue, const cl_properties*,
                                             cl_kernel, cl_uint, const size_t*, const size_t*,
                                             const size_t*, cl_uint, const cl_uint*, cl_uint*,
                                             handle*);
using replay_function = cl_int(CL_API_CALL*)(cl_uint, cl_command_queue*, handle, cl_uint,
                                             const cl_event*, cl_event*);

struct command_buffer {
    static constexpr size_t max_named = 3;

    /// Null if it has several.
    cl_command_queue queue = nullptr;
    int references = 1;
    std::vector<std::pair<std::string, size_t>> kernels = {};
    size_t other_kernels = 0;

    void add(const std::string& kernel) {
        const auto found = std::find_if(kernels.begin(), kernels.end(),
                                        [&](const auto& each) { return each.first == kernel; });
        if (found != kernels.end()) {
            ++found->second;
        } else if (kernels.size() < max_named) {
            kernels.emplace_back(kernel, 1);
        } else {
            ++other_kernels;
        }
    }

    std::string name() const {
        std::string words = "command buffer";
        const char* separator = " of ";
        for (const auto& [kernel, count] : kernels)
            words += std::exchange(separator, ", ") + std::to_string(count) + " x " + kernel;
        return other_kernels ? words + " and " + std::to_string(other_kernels) + " more" : words;
    }
};

using command_buffers = std::unordered_map<handle, command_buffer>;

template <class Use>
void if_known(handle buffer, Use use) {
    if (!runtime->running()) return;
    shared<command_buffers>::use([&](command_buffers& all) {
        const auto found = all.find(buffer);
        if (found == all.end()) return;
        use(found->second);
        if (found->second.references == 0) all.erase(found);
    });
}

struct creation {
    template <class Call>
    static handle trace(const Call& call) {
        handle made = call.pass_on_checked();
        if (!made || !runtime->running()) return made;
        const auto [count, queues, properties, code] = call.arguments;
        cl_command_queue only_queue = count == 1 ? queues[0] : nullptr;
        shared<command_buffers>::use([&](command_buffers& all) { all[made] = {only_queue}; });
        return made;
    }
};

template <int Change>
struct counting {
    template <class Call>
    static cl_int trace(const Call& call) {
        if_known(std::get<0>(call.arguments), [](command_buffer& of) { of.references += Change; });
        return call.pass_on_checked();
    }
};

struct recording {
    template <class Call>
    static cl_int trace(const Call& call) {
        const cl_int code = call.pass_on_checked();
        if (code != CL_SUCCESS) return code;
        detail::guarded([&] {
            const std::string kernel = name_of(std::get<3>(call.arguments));
            if_known(std::get<0>(call.arguments), [&](command_buffer& to) { to.add(kernel); });
        });
        return code;
    }
};

/// PoCL's event for a replay is a marker at its end, which lasts no time. So the replay counts from
/// a marker of ours before it, which takes a single queue that runs in order.
struct replay {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto [queue_count, queues, buffer, count, events, event] = call.arguments;
        cl_command_queue queue = nullptr;
        if_known(buffer, [&](const command_buffer& known) { queue = known.queue; });
        if (queue && queue_count == 1 && queues) queue = queues[0];
        const auto describe = [&](queued_work& work) {
            if_known(std::get<2>(call.arguments),
                     [&](const command_buffer& known) { work.set_name(known.name()); });
        };
        if (queue && runtime->is_paused()) return pass_on_untraced(call, queue, false, describe);
        const queue_facts& facts = facts_of(queue);
        if (queued_work* const work =
                facts.valid && facts.in_order ? new_work(describe) : nullptr) {
            mark_end_of_untraced_work();
            if (next.clEnqueueMarkerWithWaitList(queue, count, events, &work->start_marker) ==
                CL_SUCCESS) {
                const cl_int code = trace_work(call, queue, work, false);
                if (code == CL_SUCCESS) runtime->saw_coarse_work(abi::coarse_work::command_buffer);
                return code;
            }
            discard(work);
        }
        return unseen::trace(call);
    }
};

}  // namespace

void install_command_buffers() {
    GPUSCOPE_TRACE_EXTENSION(clCreateCommandBufferKHR, create_function, creation);
    GPUSCOPE_TRACE_EXTENSION(clRetainCommandBufferKHR, handle_function, counting<1>);
    GPUSCOPE_TRACE_EXTENSION(clReleaseCommandBufferKHR, handle_function, counting<-1>);
    GPUSCOPE_TRACE_EXTENSION(clCommandNDRangeKernelKHR, record_function, recording);
    GPUSCOPE_TRACE_EXTENSION(clEnqueueCommandBufferKHR, replay_function, replay);
}

}  // namespace gpuscope::library
