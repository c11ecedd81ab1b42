// Kernels, copies, fills and waits. Each command gets an event, ours if the program asked for none,
// and its completion callback reads the times.
#include <atomic>
#include <memory>
#include <string>

#include "opencl_layer.hpp"

namespace gpuscope::library {
namespace {

using abi::copy_direction;
using abi::work_kind;

struct queued_work {
    abi::work_record record;
    std::string kernel_name;
};

std::atomic<std::uint64_t> last_launch_id{0};
/// While one is unset, waiting for a queue could mean waiting for the program itself.
std::atomic<int> unset_user_events{0};

void CL_CALLBACK on_complete(cl_event event, cl_int status, void* user) {
    const std::unique_ptr<queued_work> work(static_cast<queued_work*>(user));
    const auto time_of = [&](cl_profiling_info moment) {
        cl_ulong ns = 0;
        const bool known =
            status == CL_COMPLETE &&
            next.clGetEventProfilingInfo(event, moment, sizeof ns, &ns, nullptr) == CL_SUCCESS;
        return known ? ns : 0;
    };
    work->record.queued_ns = time_of(CL_PROFILING_COMMAND_QUEUED);
    work->record.start_ns = time_of(CL_PROFILING_COMMAND_START);
    work->record.end_ns = time_of(CL_PROFILING_COMMAND_END);
    work->record.symbol = work->kernel_name.c_str();
    runtime->recorded(&work->record);
}

std::string name_of(cl_kernel kernel) {
    size_t size = 0;
    if (next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, nullptr, &size) != CL_SUCCESS ||
        size < 2) {
        return "(unnamed)";
    }
    std::string name(size - 1, '\0');
    next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name.data(), nullptr);
    return name;
}

/// GPUSCOPE=sync.
void synchronise(const char* call, cl_command_queue queue, const abi::queue_key& key,
                 std::uint64_t launch_id) {
    const abi::wait_mark mark = runtime->begin_wait();
    const cl_int code = next.clFinish(queue);
    if (code == CL_SUCCESS) runtime->settle(mark, &key);
    note_result(call, code, queue, true, launch_id);
}

/// `enqueue` makes the program's call with the event pointer that it is given.
template <class Enqueue>
cl_int trace(const char* call, cl_command_queue queue, const abi::work_record& record,
             cl_kernel kernel, cl_bool blocking, cl_event* event_out, Enqueue enqueue) {
    std::unique_ptr<queued_work> work;
    if (runtime->running()) {
        detail::guarded([&] {
            const bool named = record.kind == work_kind::kernel;
            work = std::make_unique<queued_work>(
                queued_work{record, named ? name_of(kernel) : std::string()});
        });
    }
    if (!work) return enqueue(event_out);

    const queue_facts facts = facts_of(queue);
    const std::uint64_t id = work->record.launch_id = ++last_launch_id;
    work->record.device_index = facts.device_index;
    const char* const symbol =
        record.kind == work_kind::kernel ? work->kernel_name.c_str() : nullptr;
    const bool wants_sync = symbol && unset_user_events == 0 && runtime->wants_sync(symbol);
    const abi::launch_event launch{id, symbol, record.shape, facts.key};
    runtime->launched(&launch);

    const abi::wait_mark mark = runtime->begin_wait();
    cl_event own_event = nullptr;
    const cl_int code = enqueue(event_out ? event_out : &own_event);
    if (blocking)
        runtime->end_wait(mark, code == CL_SUCCESS && facts.in_order ? &facts.key : nullptr);
    if (code != CL_SUCCESS) {
        runtime->withdraw(id);
        note_result(call, code, queue, blocking, blocking ? 0 : id);
        return code;
    }

    // The driver keeps an event until its callbacks have run. Without a callback, the launch is
    // counted as missing.
    queued_work* const handed_over = work.release();
    if (next.clSetEventCallback(event_out ? *event_out : own_event, CL_COMPLETE, on_complete,
                                handed_over) != CL_SUCCESS) {
        work.reset(handed_over);
    }
    if (own_event) next.clReleaseEvent(own_event);
    if (wants_sync) synchronise(call, queue, facts.key, id);
    return code;
}

abi::work_record kernel_work(cl_uint dimensions, const size_t* global, const size_t* local) {
    abi::work_record record;
    if (dimensions < 1 || dimensions > 3 || !global) return record;
    for (cl_uint i = 0; i < 3; ++i) {
        const size_t items = i < dimensions ? global[i] : 1;
        const size_t block = local && i < dimensions && local[i] ? local[i] : 1;
        record.shape.grid[i] = (items + block - 1) / block;
        record.shape.block[i] = local ? static_cast<std::uint32_t>(block) : 0;
    }
    return record;
}

abi::work_record transfer_work(work_kind kind, copy_direction direction, size_t bytes) {
    abi::work_record record;
    record.kind = kind;
    record.direction = direction;
    record.bytes = bytes;
    return record;
}

abi::work_record copy_work(copy_direction direction, size_t bytes) {
    return transfer_work(work_kind::copy, direction, bytes);
}
abi::work_record fill_work(size_t bytes) {
    return transfer_work(work_kind::memset, copy_direction::unknown, bytes);
}
size_t volume_of(const size_t* region) { return region ? region[0] * region[1] * region[2] : 0; }

template <class Wait>
cl_int trace_wait(const char* call, cl_command_queue queue, bool drains, Wait wait) {
    if (!runtime->running()) return wait();
    const abi::wait_mark mark = runtime->begin_wait();
    const cl_int code = wait();
    const abi::queue_key key = facts_of(queue).key;
    runtime->end_wait(mark, drains && code == CL_SUCCESS ? &key : nullptr);
    note_result(call, code, queue, true);
    return code;
}

void install_kernels(cl_icd_dispatch& table) {
    table.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                      const size_t* offset, const size_t* global,
                                      const size_t* local, cl_uint count, const cl_event* after,
                                      cl_event* event) {
        return trace("clEnqueueNDRangeKernel", queue, kernel_work(dimensions, global, local),
                     kernel, CL_FALSE, event, [&](cl_event* used) {
                         return next.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset,
                                                            global, local, count, after, used);
                     });
    };
    table.clEnqueueTask = [](cl_command_queue queue, cl_kernel kernel, cl_uint count,
                             const cl_event* after, cl_event* event) {
        const size_t one = 1;
        return trace(
            "clEnqueueTask", queue, kernel_work(1, &one, &one), kernel, CL_FALSE, event,
            [&](cl_event* used) { return next.clEnqueueTask(queue, kernel, count, after, used); });
    };
}

/// Binds all of a command's parameters but its event, which comes last.
template <class Function, class... Leading>
auto with_event(Function function, Leading... leading) {
    return [=](cl_event* event) { return function(leading..., event); };
}

void install_transfers(cl_icd_dispatch& table) {
    using queue_t = cl_command_queue;
    using events = const cl_event*;
    using triple = const size_t*;
    table.clEnqueueReadBuffer = [](queue_t queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                   size_t size, void* host, cl_uint count, events after,
                                   cl_event* event) {
        return trace("clEnqueueReadBuffer", queue, copy_work(copy_direction::device_to_host, size),
                     nullptr, blocking, event,
                     with_event(next.clEnqueueReadBuffer, queue, buffer, blocking, offset, size,
                                host, count, after));
    };
    table.clEnqueueWriteBuffer = [](queue_t queue, cl_mem buffer, cl_bool blocking, size_t offset,
                                    size_t size, const void* host, cl_uint count, events after,
                                    cl_event* event) {
        return trace("clEnqueueWriteBuffer", queue, copy_work(copy_direction::host_to_device, size),
                     nullptr, blocking, event,
                     with_event(next.clEnqueueWriteBuffer, queue, buffer, blocking, offset, size,
                                host, count, after));
    };
    table.clEnqueueCopyBuffer = [](queue_t queue, cl_mem from, cl_mem to, size_t from_offset,
                                   size_t to_offset, size_t size, cl_uint count, events after,
                                   cl_event* event) {
        return trace("clEnqueueCopyBuffer", queue,
                     copy_work(copy_direction::device_to_device, size), nullptr, CL_FALSE, event,
                     with_event(next.clEnqueueCopyBuffer, queue, from, to, from_offset, to_offset,
                                size, count, after));
    };
    table.clEnqueueReadBufferRect = [](queue_t queue, cl_mem buffer, cl_bool blocking,
                                       triple origin, triple host_origin, triple region, size_t row,
                                       size_t slice, size_t host_row, size_t host_slice, void* host,
                                       cl_uint count, events after, cl_event* event) {
        return trace(
            "clEnqueueReadBufferRect", queue,
            copy_work(copy_direction::device_to_host, volume_of(region)), nullptr, blocking, event,
            with_event(next.clEnqueueReadBufferRect, queue, buffer, blocking, origin, host_origin,
                       region, row, slice, host_row, host_slice, host, count, after));
    };
    table.clEnqueueWriteBufferRect = [](queue_t queue, cl_mem buffer, cl_bool blocking,
                                        triple origin, triple host_origin, triple region,
                                        size_t row, size_t slice, size_t host_row,
                                        size_t host_slice, const void* host, cl_uint count,
                                        events after, cl_event* event) {
        return trace(
            "clEnqueueWriteBufferRect", queue,
            copy_work(copy_direction::host_to_device, volume_of(region)), nullptr, blocking, event,
            with_event(next.clEnqueueWriteBufferRect, queue, buffer, blocking, origin, host_origin,
                       region, row, slice, host_row, host_slice, host, count, after));
    };
    table.clEnqueueCopyBufferRect = [](queue_t queue, cl_mem from, cl_mem to, triple from_origin,
                                       triple to_origin, triple region, size_t from_row,
                                       size_t from_slice, size_t to_row, size_t to_slice,
                                       cl_uint count, events after, cl_event* event) {
        return trace(
            "clEnqueueCopyBufferRect", queue,
            copy_work(copy_direction::device_to_device, volume_of(region)), nullptr, CL_FALSE,
            event,
            with_event(next.clEnqueueCopyBufferRect, queue, from, to, from_origin, to_origin,
                       region, from_row, from_slice, to_row, to_slice, count, after));
    };
    table.clEnqueueFillBuffer = [](queue_t queue, cl_mem buffer, const void* pattern,
                                   size_t pattern_size, size_t offset, size_t size, cl_uint count,
                                   events after, cl_event* event) {
        return trace("clEnqueueFillBuffer", queue, fill_work(size), nullptr, CL_FALSE, event,
                     with_event(next.clEnqueueFillBuffer, queue, buffer, pattern, pattern_size,
                                offset, size, count, after));
    };
    table.clEnqueueSVMMemcpy = [](queue_t queue, cl_bool blocking, void* to, const void* from,
                                  size_t size, cl_uint count, events after, cl_event* event) {
        return trace(
            "clEnqueueSVMMemcpy", queue, copy_work(copy_direction::unknown, size), nullptr,
            blocking, event,
            with_event(next.clEnqueueSVMMemcpy, queue, blocking, to, from, size, count, after));
    };
    table.clEnqueueSVMMemFill = [](queue_t queue, void* to, const void* pattern,
                                   size_t pattern_size, size_t size, cl_uint count, events after,
                                   cl_event* event) {
        return trace("clEnqueueSVMMemFill", queue, fill_work(size), nullptr, CL_FALSE, event,
                     with_event(next.clEnqueueSVMMemFill, queue, to, pattern, pattern_size, size,
                                count, after));
    };
}

void install_waits(cl_icd_dispatch& table) {
    table.clFinish = [](cl_command_queue queue) {
        return trace_wait("clFinish", queue, true, [&] { return next.clFinish(queue); });
    };
    table.clWaitForEvents = [](cl_uint count, const cl_event* events) {
        return trace_wait("clWaitForEvents", nullptr, false,
                          [&] { return next.clWaitForEvents(count, events); });
    };
    table.clEnqueueMapBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                  cl_map_flags flags, size_t offset, size_t size, cl_uint count,
                                  const cl_event* after, cl_event* event, cl_int* code_out) {
        void* mapped = nullptr;
        cl_int code = CL_SUCCESS;
        const auto map = [&] {
            mapped = next.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, count,
                                             after, event, &code);
            return code;
        };
        if (blocking) {
            trace_wait("clEnqueueMapBuffer", queue, false, map);
        } else {
            note_result("clEnqueueMapBuffer", map(), queue, false);
        }
        if (code_out) *code_out = code;
        return mapped;
    };
    table.clCreateUserEvent = [](cl_context context, cl_int* code_out) {
        cl_int code = CL_SUCCESS;
        cl_event event = next.clCreateUserEvent(context, &code);
        if (event) ++unset_user_events;
        note_result("clCreateUserEvent", code, nullptr, false);
        if (code_out) *code_out = code;
        return event;
    };
    table.clSetUserEventStatus = [](cl_event event, cl_int status) {
        const cl_int code = next.clSetUserEventStatus(event, status);
        if (code == CL_SUCCESS) --unset_user_events;
        note_result("clSetUserEventStatus", code, nullptr, false);
        return code;
    };
}

}  // namespace

void install_commands(cl_icd_dispatch& table) {
    install_kernels(table);
    install_transfers(table);
    install_waits(table);
}

}  // namespace gpuscope::library
