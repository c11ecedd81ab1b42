// Maps, unmaps and migrations. On a device with memory of its own they are the transfers. OpenCL
// does not say how much they moved, so each counts with the range that it was asked for.
#include <map>

#include "memory.hpp"
#include "tracing.hpp"

namespace gpuscope::library {
namespace {

/// The object, which is 0 for SVM, and the mapped address.
using mapping_key = std::pair<std::uint64_t, std::uint64_t>;
/// How many bytes each unmap writes back. A range may be mapped several times.
using mappings = std::multimap<mapping_key, size_t>;

/// `bytes` is 0 where the program has said that nothing need be moved.
template <class Call>
auto trace_move(const Call& call, copy_direction direction, size_t bytes, bool blocks) {
    if (!bytes) return blocks ? trace_wait(call, false) : call.pass_on_checked();
    return trace_command(call, blocks, [&](queued_work& work) {
        // These take next to no time there, and would spoil the rates of the real copies.
        if (facts_of(call.queue()).shares_host_memory) direction = copy_direction::host_to_host;
        runtime->saw_coarse_work(abi::coarse_work::mapping);
        describe_transfer(work, work_kind::copy, direction, bytes);
    });
}

template <class Call>
auto trace_map(const Call& call, cl_bool blocks, cl_map_flags flags, size_t bytes) {
    return trace_move(call, copy_direction::device_to_host,
                      flags & CL_MAP_WRITE_INVALIDATE_REGION ? 0 : bytes, blocks);
}

void note_mapping(cl_mem object, const void* address, cl_map_flags flags, size_t bytes) {
    if (flags == CL_MAP_READ || !runtime->running()) return;
    shared<mappings>::use([&](mappings& all) {
        all.emplace(mapping_key{key_of(object), key_of(address)}, bytes);
    });
}

template <size_t Size, bool IsImage>
struct object_map {
    template <class Call>
    static void* trace(const Call& call) {
        cl_mem object = std::get<1>(call.arguments);
        const cl_map_flags flags = std::get<3>(call.arguments);
        const size_t bytes =
            volume_of(std::get<Size>(call.arguments)) * (IsImage ? pixel_size_of(object) : 1);
        void* const mapped = trace_map(call, std::get<2>(call.arguments), flags, bytes);
        if (mapped) note_mapping(object, mapped, flags, bytes);
        return mapped;
    }
};

struct svm_map {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto [queue, blocks, flags, address, bytes, count, events, event] = call.arguments;
        const cl_int code = trace_map(call, blocks, flags, bytes);
        if (code == CL_SUCCESS) note_mapping(nullptr, address, flags, bytes);
        return code;
    }
};

template <size_t Address, size_t Object = 0>
struct unmap {
    template <class Call>
    static cl_int trace(const Call& call) {
        if (!runtime->running()) return call.pass_on();
        const mapping_key key{key_of(call.template at_or<Object, cl_mem>(nullptr)),
                              key_of(std::get<Address>(call.arguments))};
        size_t bytes = 0;
        shared<mappings>::use([&](mappings& all) {
            const auto [first, end] = all.equal_range(key);
            if (first == end) return;
            bytes = std::prev(end)->second;
            all.erase(std::prev(end));
        });
        return trace_move(call, copy_direction::host_to_device, bytes, false);
    }
};

template <class Call>
cl_int trace_migration(const Call& call, cl_mem_migration_flags flags, size_t bytes) {
    return trace_move(call,
                      flags & CL_MIGRATE_MEM_OBJECT_HOST ? copy_direction::device_to_host
                                                         : copy_direction::host_to_device,
                      flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? 0 : bytes, false);
}

struct object_migration {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto [queue, count, objects, flags, waits, events, event] = call.arguments;
        size_t bytes = 0;
        for (cl_uint i = 0; objects && i < count; ++i) bytes += size_of(objects[i]);
        return trace_migration(call, flags, bytes);
    }
};

struct svm_migration {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto [queue, count, addresses, sizes, flags, waits, events, event] = call.arguments;
        size_t bytes = 0;
        for (cl_uint i = 0; addresses && i < count; ++i)
            bytes += sizes && sizes[i] ? sizes[i] : size_of_allocation(addresses[i]);
        return trace_migration(call, flags, bytes);
    }
};

struct usm_migration {
    template <class Call>
    static cl_int trace(const Call& call) {
        return trace_migration(call, std::get<3>(call.arguments), std::get<2>(call.arguments));
    }
};

}  // namespace

void forget_mappings(cl_mem object) noexcept {
    if (!runtime->running()) return;
    shared<mappings>::use([&](mappings& all) {
        all.erase(all.lower_bound({key_of(object), 0}), all.lower_bound({key_of(object) + 1, 0}));
    });
}

void install_mappings(cl_icd_dispatch& table) {
    GPUSCOPE_TRACE(clEnqueueMapBuffer, object_map<5, false>);
    GPUSCOPE_TRACE(clEnqueueMapImage, object_map<5, true>);
    GPUSCOPE_TRACE(clEnqueueUnmapMemObject, unmap<2, 1>);
    GPUSCOPE_TRACE_BOTH(clEnqueueSVMMap, clEnqueueSVMMapARM, svm_map);
    GPUSCOPE_TRACE_BOTH(clEnqueueSVMUnmap, clEnqueueSVMUnmapARM, unmap<1>);
    GPUSCOPE_TRACE_BOTH(clEnqueueMigrateMemObjects, clEnqueueMigrateMemObjectEXT, object_migration);
    GPUSCOPE_TRACE(clEnqueueSVMMigrateMem, svm_migration);
    GPUSCOPE_TRACE_EXTENSION(clEnqueueMigrateMemINTEL, clEnqueueMigrateMemINTEL_fn, usm_migration);
}

}  // namespace gpuscope::library
