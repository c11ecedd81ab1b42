#include "drivers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <string>
#include <vector>

namespace gpuscope::library {
namespace {

struct driver {
    cl_icd_dispatch* table;
    size_t bytes;
    cl_icd_dispatch original;
    const driver* earlier;
};

std::atomic<const driver*> latest_driver{nullptr};

using platform_query = decltype(next.clGetPlatformInfo);

std::string text_of(platform_query ask, cl_platform_id platform, cl_platform_info what) {
    size_t size = 0;
    if (ask(platform, what, 0, nullptr, &size) != CL_SUCCESS) return {};
    std::string value(size, '\0');
    ask(platform, what, size, value.data(), nullptr);
    return value;
}

/// A driver's table may end with the calls of its own version. 0 if it has none that we can use.
size_t table_bytes(platform_query ask, cl_platform_id platform) {
    if (text_of(ask, platform, CL_PLATFORM_EXTENSIONS).find("cl_khr_icd") == std::string::npos)
        return 0;
    const std::string version = text_of(ask, platform, CL_PLATFORM_VERSION);
    if (version.rfind("OpenCL ", 0) != 0) return 0;
    const std::pair<const char*, size_t> last_entries[] = {
        {"OpenCL 3.0", offsetof(cl_icd_dispatch, clSetContextDestructorCallback)},
        {"OpenCL 2.2", offsetof(cl_icd_dispatch, clSetProgramSpecializationConstant)},
        {"OpenCL 2.1", offsetof(cl_icd_dispatch, clSetDefaultDeviceCommandQueue)},
        {"OpenCL 2.0", offsetof(cl_icd_dispatch, clSetKernelExecInfo)},
        {"OpenCL 1.2", offsetof(cl_icd_dispatch, clCreateFromGLTexture)},
        {"OpenCL 1.1", offsetof(cl_icd_dispatch, clEnqueueCopyBufferRect)}};
    for (const auto& [since, last] : last_entries) {
        if (version >= since) return last + sizeof(void*);
    }
    return 0;
}

/// The pages stay so, because they may hold the driver's variables too.
bool make_writable(const driver& of) {
    const auto start = reinterpret_cast<std::uintptr_t>(of.table);
    const std::uintptr_t into_page = start % static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
    return ::mprotect(reinterpret_cast<void*>(start - into_page), into_page + of.bytes,
                      PROT_READ | PROT_WRITE) == 0;
}

void* entry_at(const cl_icd_dispatch& table, size_t offset) {
    void* entry = nullptr;
    std::memcpy(&entry, reinterpret_cast<const char*>(&table) + offset, sizeof entry);
    return entry;
}

void stand_in(const driver& found, const cl_icd_dispatch& ours) {
    if (found.table->clFinish == ours.clFinish) return;  // it serves several platforms
    auto* const kept = new driver{found.table, found.bytes, {}, latest_driver};
    std::memcpy(&kept->original, found.table, found.bytes);
    latest_driver = kept;
    for (size_t at = 0; at < found.bytes; at += sizeof(void*)) {
        void* const entry = entry_at(ours, at);
        if (entry && entry_at(to_drivers, at) && entry_at(kept->original, at))
            std::memcpy(reinterpret_cast<char*>(found.table) + at, &entry, sizeof entry);
    }
}

cl_icd_dispatch* table_of(const void* handle) {
    return *static_cast<cl_icd_dispatch* const*>(handle);
}

/// All or none, or the work of one driver would be missing with no reason.
bool stand_in_all(list<cl_platform_id> platforms, platform_query ask) {
    std::vector<driver> drivers;
    for (cl_platform_id platform : platforms) {
        const size_t bytes = ask ? table_bytes(ask, platform) : 0;
        if (!bytes) return false;
        drivers.push_back({table_of(platform), bytes, {}, nullptr});
        if (!make_writable(drivers.back())) return false;
    }
    static detail::os::mutex mutex;
    const detail::os::lock held(mutex);
    if (!stands_in_drivers.exchange(true)) {
        using table = cl_icd_dispatch;
        // Those that the layer calls but does not stand in for.
        lead_to_drivers<&table::clGetDeviceInfo, &table::clGetContextInfo,
                        &table::clGetMemObjectInfo, &table::clGetImageInfo, &table::clGetKernelInfo,
                        &table::clGetEventInfo, &table::clSetMemObjectDestructorCallback>();
        next = to_drivers;
    }
    for (const driver& each : drivers) stand_in(each, *layer_entries());
    return true;
}

}  // namespace

const cl_icd_dispatch* driver_of(const void* handle) noexcept {
    if (!handle) return nullptr;
    // Only a call shows that the loader does use these tables.
    static const bool is_attached = (runtime->attached(), true);
    static_cast<void>(is_attached);
    const cl_icd_dispatch* const table = table_of(handle);
    const driver* found = latest_driver;
    while (found->table != table && found->earlier) found = found->earlier;
    return &found->original;
}

void stand_in_drivers(decltype(next.clGetPlatformIDs) list_platforms,
                      platform_query ask_platform) noexcept {
    if (!layer_entries() || has_loader() || !runtime->running()) return;
    detail::guarded([&] {
        cl_uint count = 0;
        if (list_platforms(0, nullptr, &count) != CL_SUCCESS) return;
        std::vector<cl_platform_id> platforms(count);
        if (list_platforms(count, platforms.data(), nullptr) != CL_SUCCESS) return;

        stand_in_all({platforms.data(), platforms.size()}, ask_platform);
    });
}

void stand_in_driver(list<cl_platform_id> platforms) noexcept {
    if (platforms.empty() || !runtime->running()) return;
    if (has_loader()) return runtime->unseen_function(second_loader);
    detail::guarded([&] {
        if (stand_in_all(platforms, table_of(platforms[0])->clGetPlatformInfo)) {
            runtime->attached();
        } else {
            runtime->unseen_function("clIcdGetPlatformIDsKHR in a driver that cannot be traced");
        }
    });
}

}  // namespace gpuscope::library
