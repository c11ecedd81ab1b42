// Device memory: buffers, images and pipes, shared virtual memory, and Intel's unified memory.
#include "memory.hpp"

#include <map>

#include "tracing.hpp"

namespace gpuscope::library {
namespace {

enum class residence { host, device, either };

struct allocation {
    size_t bytes = 0;
    residence place = residence::host;
};

/// By address.
using allocations = std::map<std::uint64_t, allocation>;

allocation allocation_at(const void* pointer) {
    allocation found;
    shared<allocations>::use([&](const allocations& all) {
        auto at = all.upper_bound(key_of(pointer));
        if (at == all.begin()) return;
        --at;
        if (key_of(pointer) - at->first < at->second.bytes) found = at->second;
    });
    return found;
}

void note_allocation(const void* pointer, allocation made, abi::wait_mark call_began) {
    if (!pointer || !runtime->running()) return;
    shared<allocations>::use([&](allocations& all) { all[key_of(pointer)] = made; });
    if (made.place != residence::host) runtime->allocated(key_of(pointer), made.bytes, call_began);
}

/// Call before the driver frees it, since another thread may then be given the address.
void note_free(const void* pointer) {
    if (!runtime->running()) return;
    bool was_known = false;
    shared<allocations>::use([&](allocations& all) { was_known = all.erase(key_of(pointer)); });
    if (was_known) runtime->freed(key_of(pointer));
}

void CL_CALLBACK on_destroyed(cl_mem object, void*) {
    forget_mappings(object);
    runtime->freed(key_of(object));
}

void note_object(cl_mem made, cl_context context, cl_mem_flags flags, abi::wait_mark call_began) {
    cl_mem storage = nullptr;  // an image may be a view of a buffer
    next.clGetMemObjectInfo(made, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &storage, nullptr);
    if (next.clSetMemObjectDestructorCallback(made, on_destroyed, nullptr) != CL_SUCCESS || storage)
        return;
    abi::work_record contents;
    contents.bytes = size_of(made);
    runtime->allocated(key_of(made), contents.bytes, call_began);
    if (!(flags & CL_MEM_COPY_HOST_PTR) || runtime->is_paused()) return;
    contents.device_index = device_index_of(context);
    contents.kind = work_kind::copy;
    contents.direction = copy_direction::host_to_device;
    runtime->saw_coarse_work(abi::coarse_work::initial_contents);
    runtime->copied_without_command(&contents);
}

template <size_t Flags>
struct memory_object {
    template <class Call>
    static cl_mem trace(const Call& call) {
        const abi::wait_mark mark = runtime->begin_wait();
        cl_mem made = call.pass_on_checked();
        if (made && runtime->running())
            note_object(made, std::get<0>(call.arguments), std::get<Flags>(call.arguments), mark);
        return made;
    }
};

struct svm_allocation {
    template <class Call>
    static void* trace(const Call& call) {
        const size_t bytes = std::get<2>(call.arguments);
        const abi::wait_mark mark = runtime->begin_wait();
        void* const made = call.pass_on();
        note_allocation(made, {bytes, residence::either}, mark);
        if (!made && bytes) {
            abi::error_event failure;  // this call has no error code
            failure.call = call.name;
            failure.code_name = "NULL";
            runtime->failed(&failure);
        }
        return made;
    }
};

template <residence Place, size_t Size>
struct usm_allocation {
    template <class Call>
    static void* trace(const Call& call) {
        const abi::wait_mark mark = runtime->begin_wait();
        void* const made = call.pass_on_checked();
        note_allocation(made, {std::get<Size>(call.arguments), Place}, mark);
        return made;
    }
};

struct svm_free {
    template <class Call>
    static void trace(const Call& call) {
        note_free(std::get<1>(call.arguments));
        const blocking_watch watch;
        call.pass_on();
        watch.end();
    }
};

template <bool Blocks>
struct usm_free {
    template <class Call>
    static cl_int trace(const Call& call) {
        note_free(std::get<1>(call.arguments));
        return Blocks ? trace_wait(call, false) : may_block::trace(call);
    }
};

struct queued_svm_free {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto [queue, count, pointers, callback, user, waits, events, event] = call.arguments;
        // A callback frees them itself, through clSVMFree.
        if (callback) runtime->work_may_show();
        for (cl_uint i = 0; !callback && pointers && i < count; ++i) note_free(pointers[i]);
        return may_block::trace(call);
    }
};

}  // namespace

size_t size_of(cl_mem object) noexcept {
    size_t bytes = 0;
    next.clGetMemObjectInfo(object, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
    return bytes;
}

size_t size_of_allocation(const void* address) noexcept { return allocation_at(address).bytes; }

copy_direction direction_between(const void* from, const void* to) noexcept {
    const residence source = allocation_at(from).place, target = allocation_at(to).place;
    if (source == residence::either || target == residence::either) return copy_direction::unknown;
    if (source == residence::host)
        return target == source ? copy_direction::host_to_host : copy_direction::host_to_device;
    return target == source ? copy_direction::device_to_device : copy_direction::device_to_host;
}

void install_memory(cl_icd_dispatch& table) {
    GPUSCOPE_TRACE(clCreateBuffer, memory_object<1>);
    GPUSCOPE_TRACE(clCreateSubBuffer, checked);
    GPUSCOPE_TRACE(clCreateImage, memory_object<1>);
    GPUSCOPE_TRACE(clCreateImage2D, memory_object<1>);
    GPUSCOPE_TRACE(clCreateImage3D, memory_object<1>);
    GPUSCOPE_TRACE(clCreatePipe, memory_object<1>);
    GPUSCOPE_TRACE_BOTH(clCreateBufferWithProperties, clCreateBufferWithPropertiesINTEL,
                        memory_object<2>);
    GPUSCOPE_TRACE_BOTH(clCreateImageWithProperties, clCreateImageWithPropertiesINTEL,
                        memory_object<2>);
    GPUSCOPE_TRACE(clReleaseMemObject, may_block);

    GPUSCOPE_TRACE_BOTH(clSVMAlloc, clSVMAllocARM, svm_allocation);
    GPUSCOPE_TRACE_BOTH(clSVMFree, clSVMFreeARM, svm_free);
    GPUSCOPE_TRACE_BOTH(clEnqueueSVMFree, clEnqueueSVMFreeARM, queued_svm_free);

    GPUSCOPE_TRACE_EXTENSION(clHostMemAllocINTEL, clHostMemAllocINTEL_fn,
                             usm_allocation<residence::host, 2>);
    GPUSCOPE_TRACE_EXTENSION(clDeviceMemAllocINTEL, clDeviceMemAllocINTEL_fn,
                             usm_allocation<residence::device, 3>);
    GPUSCOPE_TRACE_EXTENSION(clSharedMemAllocINTEL, clSharedMemAllocINTEL_fn,
                             usm_allocation<residence::either, 3>);
    GPUSCOPE_TRACE_EXTENSION(clMemFreeINTEL, clMemFreeINTEL_fn, usm_free<false>);
    GPUSCOPE_TRACE_EXTENSION(clMemBlockingFreeINTEL, clMemBlockingFreeINTEL_fn, usm_free<true>);
}

}  // namespace gpuscope::library
