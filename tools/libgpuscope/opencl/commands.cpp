// Kernels, copies, fills and waits. The tracers take the positions of arguments.
#include "kernels.hpp"
#include "memory.hpp"
#include "tracing.hpp"

namespace gpuscope::library {
namespace {

/// `Size` is of a count of bytes or a region, which for an `Image` is in pixels.
template <copy_direction Direction, size_t Size, size_t Blocking = 0, size_t Image = 0,
          work_kind Kind = work_kind::copy>
struct copy {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto describe = [&](queued_work& work) {
            size_t bytes = volume_of(std::get<Size>(call.arguments));
            if constexpr (Image != 0) bytes *= pixel_size_of(std::get<Image>(call.arguments));
            describe_transfer(work, Kind, Direction, bytes);
        };
        return trace_command(call, call.template at_or<Blocking, cl_bool>(CL_FALSE), describe);
    }
};

template <size_t Size, size_t Image = 0>
using fill = copy<copy_direction::unknown, Size, 0, Image, work_kind::memset>;

struct copy_between_pointers {
    template <class Call>
    static cl_int trace(const Call& call) {
        return trace_command(call, std::get<1>(call.arguments), [&](queued_work& work) {
            const auto [queue, blocking, to, from, bytes, count, events, event] = call.arguments;
            describe_transfer(work, work_kind::copy, direction_between(from, to), bytes);
        });
    }
};

/// Without positions it is a task, which is a single work item.
template <size_t Dimensions = 0, size_t Global = 0, size_t Local = 0>
struct kernel {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto describe = [&](queued_work& work) {
            const size_t one = 1;
            const auto dimensions = call.template at_or<Dimensions, cl_uint>(1);
            const size_t* const global = call.template at_or<Global>(&one);
            const size_t* const local = call.template at_or<Local>(&one);
            cl_kernel launched = std::get<1>(call.arguments);
            work.record.symbol = kept_name_of(launched);
            if (!work.record.symbol) work.set_name(name_of(launched));
            for (cl_uint i = 0; global && dimensions >= 1 && dimensions <= 3 && i < 3; ++i) {
                const size_t items = i < dimensions ? global[i] : 1;
                const size_t block = local && i < dimensions && local[i] ? local[i] : 1;
                work.record.shape.grid[i] = block == 1 ? items : (items + block - 1) / block;
                work.record.shape.block[i] = local ? static_cast<std::uint32_t>(block) : 0;
            }
        };
        return trace_command(call, false, describe);
    }
};

struct native_kernel {
    template <class Call>
    static cl_int trace(const Call& call) {
        runtime->work_may_show();
        return trace_command(call, false,
                             [](queued_work& work) { work.record.symbol = "native kernel"; });
    }
};

struct wait_for_queue {
    template <class Call>
    static cl_int trace(const Call& call) {
        return trace_wait(call, true);
    }
};

struct wait_for_events {
    template <class Call>
    static cl_int trace(const Call& call) {
        const cl_int code = trace_wait(call, false);
        const auto [count, events] = call.arguments;
        if (code == CL_SUCCESS) note_awaited(count, events);
        return code;
    }
};

}  // namespace

void install_commands(cl_icd_dispatch& table) {
    constexpr auto to_host = copy_direction::device_to_host,
                   to_device = copy_direction::host_to_device;
    constexpr auto on_device = copy_direction::device_to_device;
    GPUSCOPE_TRACE(clEnqueueNDRangeKernel, kernel<2, 4, 5>);
    GPUSCOPE_TRACE(clEnqueueTask, kernel<>);
    GPUSCOPE_TRACE(clEnqueueNativeKernel, native_kernel);
    GPUSCOPE_TRACE(clEnqueueReadBuffer, copy<to_host, 4, 2>);
    GPUSCOPE_TRACE(clEnqueueWriteBuffer, copy<to_device, 4, 2>);
    GPUSCOPE_TRACE(clEnqueueCopyBuffer, copy<on_device, 5>);
    GPUSCOPE_TRACE(clEnqueueReadBufferRect, copy<to_host, 5, 2>);
    GPUSCOPE_TRACE(clEnqueueWriteBufferRect, copy<to_device, 5, 2>);
    GPUSCOPE_TRACE(clEnqueueCopyBufferRect, copy<on_device, 5>);
    GPUSCOPE_TRACE(clEnqueueFillBuffer, fill<5>);
    GPUSCOPE_TRACE(clEnqueueReadImage, copy<to_host, 4, 2, 1>);
    GPUSCOPE_TRACE(clEnqueueWriteImage, copy<to_device, 4, 2, 1>);
    GPUSCOPE_TRACE(clEnqueueCopyImage, copy<on_device, 5, 0, 1>);
    GPUSCOPE_TRACE(clEnqueueCopyImageToBuffer, copy<on_device, 4, 0, 1>);
    GPUSCOPE_TRACE(clEnqueueCopyBufferToImage, copy<on_device, 5, 0, 2>);
    GPUSCOPE_TRACE(clEnqueueFillImage, fill<4, 1>);
    GPUSCOPE_TRACE_BOTH(clEnqueueSVMMemcpy, clEnqueueSVMMemcpyARM,
                        copy<copy_direction::unknown, 4, 1>);
    GPUSCOPE_TRACE_BOTH(clEnqueueSVMMemFill, clEnqueueSVMMemFillARM, fill<4>);
    GPUSCOPE_TRACE_EXTENSION(clEnqueueMemcpyINTEL, clEnqueueMemcpyINTEL_fn, copy_between_pointers);
    GPUSCOPE_TRACE_EXTENSION(clEnqueueMemFillINTEL, clEnqueueMemFillINTEL_fn, fill<4>);
    GPUSCOPE_TRACE_EXTENSION(clEnqueueMemsetINTEL, clEnqueueMemsetINTEL_fn, fill<3>);
    GPUSCOPE_TRACE(clFinish, wait_for_queue);
    GPUSCOPE_TRACE(clWaitForEvents, wait_for_events);
    GPUSCOPE_TRACE(clFlush, may_block);
    GPUSCOPE_TRACE(clReleaseContext, may_block);
}

}  // namespace gpuscope::library
