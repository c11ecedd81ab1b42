// The driver, its devices, contexts, memory and kernels.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "driver.hpp"

using namespace stand_in;

namespace {

struct allocation {
    size_t size;
    ze_memory_type_t type;
    ze_device_handle_t on;
};

std::vector<object*>& drivers = *new std::vector<object*>;
std::vector<device*>& devices = *new std::vector<device*>;
std::map<const char*, allocation>& allocations = *new std::map<const char*, allocation>;

ze_result_t initialise(ze_init_flags_t) {
    ENTER("zeInit");
    const char* const variable = std::getenv("ZET_ENABLE_METRICS");
    const bool metrics = variable && std::strcmp(variable, "1") == 0;
    if (metrics && !metrics_libraries_load()) return ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    if (!drivers.empty()) return success;
    start_clock();
    drivers.push_back(new object);
    unsigned made = 0;
    const auto make = [&](device* parent) {
        auto* const added = new device;
        added->number = made++;
        added->parent = parent;
        added->is_gpu = !number("npu");
        added->metrics_enabled = metrics;
        (parent ? parent->tiles : devices).push_back(added);
        return added;
    };
    for (auto i = number("devices", 1); i > 0; --i) {
        device* const root = make(nullptr);
        for (auto j = number("tiles"); j > 0; --j) make(root);
    }
    return success;
}

ze_result_t initialise_drivers(uint32_t* count, ze_driver_handle_t* out, const void*) {
    const ze_result_t result = initialise(0);
    return result == success ? list_out(drivers, count, out) : result;
}

ze_result_t describe_device(ze_device_handle_t handle, ze_device_properties_t* out) {
    ENTER("zeDeviceGetProperties");
    const auto& about = as<device>(handle);
    const auto hertz = static_cast<uint64_t>(number("hertz", 12'500'000));
    out->type = about.is_gpu ? ZE_DEVICE_TYPE_GPU : ZE_DEVICE_TYPE_VPU;
    out->vendorId = 0x8086;
    out->deviceId = static_cast<uint32_t>(number("pci", 0x56a0)) + about.number;
    out->flags = about.parent ? ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE : 0;
    out->maxMemAllocSize = uint64_t{1} << 32U;
    out->numSlices = out->numSubslicesPerSlice = out->numEUsPerSubslice = out->numThreadsPerEU = 4;
    out->timerResolution =
        out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 ? hertz : 1'000'000'000 / hertz;
    out->kernelTimestampValidBits = static_cast<uint32_t>(number("bits", 32));
    out->timestampValidBits = std::max(out->kernelTimestampValidBits, 36U);
    std::memset(out->uuid.id, static_cast<int>(about.number + 1), sizeof out->uuid.id);
    if (number("no_pci_address") == 2) {  // the address is in the UUID
        out->uuid = {{0x86, 0x80, 0xa0, 0x56, 8, 0, 0, 0, static_cast<uint8_t>(3 + about.number)}};
        out->uuid.id[15] = static_cast<uint8_t>(number("uuid_tile"));
    }
    std::snprintf(out->name, sizeof out->name, "Stand-in GPU");
    return success;
}

ze_result_t synchronize_device(ze_device_handle_t handle) {
    ENTER("zeDeviceSynchronize");
    return wait_for_device(entered, &as<device>(handle));
}

ze_result_t allocate(const char* call, ze_context_handle_t in, allocation what, void** out) {
    ENTER(call);
    as<context>(in);
    *out = std::calloc(what.size, 1);
    allocations[static_cast<char*>(*out)] = what;
    return success;
}

ze_result_t release(void* address) {
    ENTER("zeMemFree");
    if (number("blocking")) wait_for_device(entered, nullptr);
    require(allocations.erase(static_cast<char*>(address)), "unknown memory was freed");
    std::free(address);
    return success;
}

/// For what SYCL calls and no test depends on.
template <class... Arguments>
ze_result_t accept(Arguments...) {
    return success;
}

template <class Handle>
ze_result_t destroy(Handle handle) {
    ENTER("destroy");
    delete &as<object>(handle);
    return success;
}

}  // namespace

TABLE(zeGetGlobalProcAddrTable, ze_global_dditable_t) {
    table->pfnInit = initialise;
    offer(table, version, newer::init_drivers, initialise_drivers);
    return success;
}

TABLE(zeGetDriverProcAddrTable, ze_driver_dditable_t) {
    table->pfnGet = [](auto count, auto out) {
        // Loader 1.33 asks before zeInit when it wraps handles.
        if (drivers.empty()) return ZE_RESULT_ERROR_UNINITIALIZED;
        return list_out(drivers, count, out);
    };
    table->pfnGetApiVersion = [](auto, auto out) {
        *out = static_cast<ze_api_version_t>(ZE_MAKE_VERSION(1, number("api", 4)));
        return success;
    };
    table->pfnGetProperties = [](auto, auto out) {
        out->driverVersion = 0x01069999;
        return success;
    };
    table->pfnGetExtensionProperties = [](auto, auto count, auto) {
        *count = 0;
        return success;
    };
    table->pfnGetExtensionFunctionAddress = [](auto, const char* name, void** out) {
        *out = extension_function(name);
        return *out ? success : ZE_RESULT_ERROR_INVALID_ARGUMENT;
    };
    return success;
}

TABLE(zeGetDeviceProcAddrTable, ze_device_dditable_t) {
    table->pfnGet = [](auto, auto count, auto out) { return list_out(devices, count, out); };
    table->pfnGetSubDevices = [](auto handle, auto count, auto out) {
        ENTER("zeDeviceGetSubDevices");
        return list_out(as<device>(handle).tiles, count, out);
    };
    table->pfnGetProperties = describe_device;
    table->pfnPciGetPropertiesExt = [](auto handle, auto out) {
        ENTER("zeDevicePciGetPropertiesExt");
        out->address = {0, static_cast<uint32_t>(3 + as<device>(handle).number), 0, 0};
        return number("no_pci_address") ? ZE_RESULT_ERROR_UNINITIALIZED : success;
    };
    table->pfnGetGlobalTimestamps = [](auto handle, uint64_t* host, uint64_t* on_device) {
        ENTER("zeDeviceGetGlobalTimestamps");
        as<device>(handle);
        const ticks time = now();
        static std::int64_t preemptions = number("preempted");
        const bool is_preempted = preemptions-- > 0;
        if (is_preempted) usleep(5000);
        *host = static_cast<uint64_t>(host_ns_at(is_preempted ? now() : time));
        *on_device = visible(time, std::max(static_cast<unsigned>(number("bits", 32)), 36U));
        return success;
    };
    table->pfnGetCommandQueueGroupProperties = [](auto, uint32_t* count, auto out) {
        if (!*count || *count > 2) *count = 2;
        for (uint32_t i = 0; out && i < *count; ++i) {
            out[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
            if (i == 0) out[i].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
            out[i].numQueues = 1;
            out[i].maxMemoryFillPatternSize = 128;
        }
        return success;
    };
    table->pfnGetComputeProperties = [](auto, auto out) {
        out->maxTotalGroupSize = out->maxGroupSizeX = out->maxGroupSizeY = out->maxGroupSizeZ = 256;
        out->maxGroupCountX = out->maxGroupCountY = out->maxGroupCountZ = 1U << 30U;
        out->numSubGroupSizes = 1;
        out->subGroupSizes[0] = 16;
        return success;
    };
    table->pfnGetMemoryAccessProperties = [](auto, auto out) {
        out->hostAllocCapabilities = out->deviceAllocCapabilities =
            out->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
        return success;
    };
    table->pfnGetModuleProperties = accept;
    table->pfnGetMemoryProperties = accept;
    table->pfnGetImageProperties = accept;
    table->pfnGetCacheProperties = accept;
    table->pfnGetP2PProperties = accept;
    table->pfnCanAccessPeer = accept;
    offer(table, version, newer::device_synchronize, synchronize_device);
    return success;
}

TABLE(zeGetContextProcAddrTable, ze_context_dditable_t) {
    table->pfnCreate = [](auto driver, auto desc, auto out) {
        ENTER("zeContextCreate");
        as<object>(driver);
        require(desc->stype == ZE_STRUCTURE_TYPE_CONTEXT_DESC, "a context's stype is wrong");
        return give(out, new context);
    };
    table->pfnDestroy = [](auto handle) {
        ENTER("zeContextDestroy");
        require(!as<context>(handle).pools || number("leaks"),
                "an event pool outlives its context");
        delete &as<context>(handle);
        return success;
    };
    table->pfnMakeMemoryResident = accept;
    return success;
}

TABLE(zeGetMemProcAddrTable, ze_mem_dditable_t) {
    table->pfnAllocHost = [](auto in, auto desc, size_t size, size_t, void** out) {
        require(desc->stype == ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, "an stype is wrong");
        return allocate("zeMemAllocHost", in, {size, ZE_MEMORY_TYPE_HOST, nullptr}, out);
    };
    table->pfnAllocDevice = [](auto in, auto, size_t size, size_t, auto on, void** out) {
        return allocate("zeMemAllocDevice", in, {size, ZE_MEMORY_TYPE_DEVICE, on}, out);
    };
    table->pfnAllocShared = [](auto in, auto, auto, size_t size, size_t, auto on, void** out) {
        return allocate("zeMemAllocShared", in, {size, ZE_MEMORY_TYPE_SHARED, on}, out);
    };
    table->pfnFree = [](auto, void* address) { return release(address); };
    table->pfnFreeExt = [](auto, auto, void* address) { return release(address); };
    table->pfnGetAllocProperties = [](auto in, const void* address, auto out, auto on) {
        ENTER("zeMemGetAllocProperties");
        as<context>(in);
        out->type = ZE_MEMORY_TYPE_UNKNOWN;
        out->pageSize = 4096;
        auto found = allocations.upper_bound(static_cast<const char*>(address));
        if (found == allocations.begin()) return success;
        if ((--found)->first + found->second.size <= address) return success;
        out->type = found->second.type;
        if (on) *on = found->second.on;
        return success;
    };
    return success;
}

TABLE(zeGetModuleProcAddrTable, ze_module_dditable_t) {
    table->pfnCreate = [](auto, auto, auto, auto out, auto log) {
        ENTER("zeModuleCreate");
        if (log) give(log, new object);
        return give(out, new object);
    };
    table->pfnDynamicLink = [](auto...) {
        ENTER("zeModuleDynamicLink");
        return success;
    };
    table->pfnDestroy = destroy;
    table->pfnGetProperties = accept;
    return success;
}

TABLE(zeGetPhysicalMemProcAddrTable, ze_physical_mem_dditable_t) {
    table->pfnCreate = [](auto, auto, auto, auto out) {
        ENTER("zePhysicalMemCreate");
        return give(out, new object);
    };
    table->pfnDestroy = [](auto, auto handle) { return destroy(handle); };
    return success;
}

TABLE(zeGetModuleBuildLogProcAddrTable, ze_module_build_log_dditable_t) {
    table->pfnDestroy = destroy;
    return success;
}

TABLE(zeGetKernelProcAddrTable, ze_kernel_dditable_t) {
    table->pfnCreate = [](auto, auto desc, auto out) {
        ENTER("zeKernelCreate");
        auto* const made = new kernel;
        made->name = desc->pKernelName;
        return give(out, made);
    };
    table->pfnDestroy = destroy;
    table->pfnSetArgumentValue = [](auto handle, uint32_t index, size_t, const void* value) {
        ENTER("zeKernelSetArgumentValue");
        auto& target = as<kernel>(handle);
        if (index == 100) target.ns = *static_cast<const std::int64_t*>(value);
        if (index == 101)
            target.active_percent = static_cast<unsigned>(*static_cast<const std::int64_t*>(value));
        return success;
    };
    table->pfnGetName = [](auto handle, size_t* size, char* out) {
        ENTER("zeKernelGetName");
        const std::string& name = as<kernel>(handle).name;
        if (out) std::snprintf(out, *size, "%s", name.c_str());
        *size = name.size() + 1;
        return success;
    };
    table->pfnSuggestGroupSize = [](auto, uint32_t, uint32_t, uint32_t, auto x, auto y, auto z) {
        *x = *y = *z = 1;
        return success;
    };
    table->pfnSetGroupSize = accept;
    table->pfnSetIndirectAccess = accept;
    table->pfnGetProperties = accept;
    return success;
}
