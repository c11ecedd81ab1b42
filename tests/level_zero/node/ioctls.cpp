// Preloaded, this is a render node of Linux's i915, so that Intel's real driver runs without a GPU.
// STAND_IN_GPU names one of the `products`.
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <libdrm/i915_drm.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string_view>
#include <thread>

#include "engine.hpp"

namespace node {
namespace {

struct product {
    std::string_view name;
    int pci_id, revision;
    unsigned address_bits;
    bool has_own_memory, has_wide_timestamps;
};

constexpr product products[] = {{"tiger_lake", 0x9a49, 1, 48, false, false},
                                {"alchemist", 0x56a0, 8, 48, true, false},
                                {"ponte_vecchio", 0x0bd5, 0x2f, 57, true, false},
                                {"lunar_lake", 0x64a0, 4, 48, false, true},
                                {"battlemage", 0xe20b, 0, 48, true, true}};

const product& chosen_product() {
    const char* const name = std::getenv("STAND_IN_GPU");
    const auto is_chosen = [&](const product& each) { return name && each.name == name; };
    const auto* const found = std::find_if(std::begin(products), std::end(products), is_chosen);
    require(found != std::end(products), "STAND_IN_GPU names no product");
    return *found;
}

template <class T>
T& as(__u64 address) {
    return *reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): the kernel's ABI
}

class render_node {
public:
    render_node() {
        require(ftruncate(file, memory_size) == 0, "there is no room for the device's memory");
        memory_ =
            static_cast<char*>(mmap({}, memory_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
        std::thread([this] {
            for (;; usleep(20)) {
                const std::lock_guard<std::mutex> held(mutex_);
                for (auto& [key, each] : engines_) each.advance();
            }
        }).detach();
    }

    /// Returns an error number, or 0.
    int control(unsigned long request, __u64 argument) {
        std::unique_lock<std::mutex> held(mutex_);
        // A structure's size is part of the request, and differs between releases.
        switch (_IOC_NR(request)) {
            case _IOC_NR(DRM_IOCTL_VERSION): return name_driver(as<drm_version>(argument));
            case _IOC_NR(DRM_IOCTL_I915_GETPARAM): return answer(as<drm_i915_getparam>(argument));
            case _IOC_NR(DRM_IOCTL_I915_QUERY): return answer(as<drm_i915_query>(argument));
            case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM):
                return answer(as<drm_i915_gem_context_param>(argument));
            case _IOC_NR(DRM_IOCTL_I915_REG_READ):
                as<drm_i915_reg_read>(argument).val = now_in_ticks();
                return 0;
            case _IOC_NR(DRM_IOCTL_I915_GEM_VM_CREATE):
                as<drm_i915_gem_vm_control>(argument).vm_id = ++last_id_;
                return 0;
            case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_CREATE):
                as<drm_i915_gem_context_create>(argument).ctx_id = ++last_id_;
                return 0;
            case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
            case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT):
                return create(as<drm_i915_gem_create>(argument));
            case _IOC_NR(DRM_IOCTL_I915_GEM_USERPTR):
                return create(as<drm_i915_gem_userptr>(argument));
            case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET):
                return locate(as<drm_i915_gem_mmap_offset>(argument));
            case _IOC_NR(DRM_IOCTL_I915_GEM_EXECBUFFER2):
                return submit(as<drm_i915_gem_execbuffer2>(argument));
            case _IOC_NR(DRM_IOCTL_I915_GEM_WAIT):
                return wait(as<drm_i915_gem_wait>(argument), held);
            case _IOC_NR(DRM_IOCTL_GEM_CLOSE):
                return buffers_.erase(as<drm_gem_close>(argument).handle) ? 0 : EINVAL;
            case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_SETPARAM):
            case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_DESTROY):
            case _IOC_NR(DRM_IOCTL_I915_GEM_VM_DESTROY):
            case _IOC_NR(DRM_IOCTL_I915_GEM_SET_DOMAIN):
            case _IOC_NR(DRM_IOCTL_I915_GET_RESET_STATS): return 0;
            default: return EINVAL;
        }
    }

    /// The driver maps parts of it.
    const int file = memfd_create("render node", MFD_CLOEXEC);

private:
    static constexpr off_t memory_size = off_t{8} << 30U;

    static int name_driver(drm_version& version) {
        std::strncpy(version.name, "i915", version.name_len);
        return 0;
    }

    int answer(const drm_i915_getparam& asked) const {
        switch (asked.param) {
            case I915_PARAM_CHIPSET_ID: *asked.value = product_.pci_id; return 0;
            case I915_PARAM_REVISION: *asked.value = product_.revision; return 0;
            case I915_PARAM_HAS_EXEC_SOFTPIN: *asked.value = 1; return 0;
            case I915_PARAM_MMAP_GTT_VERSION: *asked.value = 4; return 0;
            case I915_PARAM_CS_TIMESTAMP_FREQUENCY: *asked.value = hertz; return 0;
            default: return EINVAL;
        }
    }

    int answer(drm_i915_gem_context_param& asked) const {
        asked.value =
            asked.param == I915_CONTEXT_PARAM_GTT_SIZE ? __u64{1} << product_.address_bits : 1;
        const bool is_known =
            asked.param == I915_CONTEXT_PARAM_GTT_SIZE || asked.param == I915_CONTEXT_PARAM_VM;
        return is_known ? 0 : EINVAL;
    }

    /// The driver asks for an answer's length first.
    int answer(const drm_i915_query& asked) const {
        constexpr int room = 512;
        auto& item = as<drm_i915_query_item>(asked.items_ptr);
        const bool has_room = item.length >= room;
        item.length = room;
        if (item.query_id == DRM_I915_QUERY_ENGINE_INFO) {
            if (has_room) list_engines(as<drm_i915_query_engine_info>(item.data_ptr));
        } else if (item.query_id == DRM_I915_QUERY_MEMORY_REGIONS) {
            if (has_room) list_memories(as<drm_i915_query_memory_regions>(item.data_ptr));
        } else if (item.query_id == DRM_I915_QUERY_TOPOLOGY_INFO) {
            if (has_room) list_units(as<drm_i915_query_topology_info>(item.data_ptr));
        } else {
            item.length = -EINVAL;
        }
        return 0;
    }

    static void list_engines(drm_i915_query_engine_info& all) {
        for (const auto kind :
             {I915_ENGINE_CLASS_RENDER, I915_ENGINE_CLASS_COPY, I915_ENGINE_CLASS_COMPUTE})
            all.engines[all.num_engines++].engine = {static_cast<__u16>(kind), 0};
    }

    void list_memories(drm_i915_query_memory_regions& all) const {
        all.num_regions = product_.has_own_memory ? 2 : 1;
        for (__u32 kind = 0; kind < all.num_regions; ++kind) {
            drm_i915_memory_region_info& each = all.regions[kind];
            each.region.memory_class = static_cast<__u16>(kind);
            each.probed_size = each.unallocated_size = each.probed_cpu_visible_size = memory_size;
        }
    }

    /// One slice of four subslices, each with eight units.
    static void list_units(drm_i915_query_topology_info& all) {
        all.max_slices = all.subslice_offset = all.subslice_stride = all.eu_stride = 1;
        all.max_subslices = 4;
        all.max_eus_per_subslice = 8;
        all.eu_offset = 2;
        const __u8 masks[] = {1, 0xf, 0xff, 0xff, 0xff, 0xff};
        std::copy(std::begin(masks), std::end(masks), all.data);
    }

    int create(drm_i915_gem_create& wanted) {
        if (used_ + wanted.size > memory_size) return ENOMEM;
        wanted.handle = ++last_id_;
        buffers_[last_id_] = {0, wanted.size, memory_ + used_};
        used_ += (wanted.size + 0xffff) & ~__u64{0xffff};
        return 0;
    }

    int create(drm_i915_gem_userptr& wanted) {
        wanted.handle = ++last_id_;
        buffers_[last_id_] = {0, wanted.user_size, &as<char>(wanted.user_ptr)};
        return 0;
    }

    int locate(drm_i915_gem_mmap_offset& asked) {
        asked.offset = static_cast<__u64>(buffers_[asked.handle].memory - memory_);
        return 0;
    }

    /// The last buffer holds the first command.
    int submit(const drm_i915_gem_execbuffer2& work) {
        batch added{};
        for (__u32 i = 0; i < work.buffer_count; ++i) {
            const auto& listed = (&as<drm_i915_gem_exec_object2>(work.buffers_ptr))[i];
            added.handles.push_back(listed.handle);
            buffers_[listed.handle].address = listed.offset & 0xffff'ffff'ffffU;
        }
        for (const auto& [handle, each] : buffers_) {
            if (each.address) added.buffers.push_back(each);
        }
        added.next_command = buffers_[added.handles.back()].address + work.batch_start_offset;
        engine& target = engines_[work.rsvd1];
        target.has_wide_timestamps = product_.has_wide_timestamps;
        target.queued.push_back(std::move(added));
        return 0;
    }

    int wait(const drm_i915_gem_wait& asked, std::unique_lock<std::mutex>& held) {
        for (__s64 waited_ns = 0; is_busy(asked.bo_handle); waited_ns += 50'000) {
            if (asked.timeout_ns >= 0 && waited_ns >= asked.timeout_ns) return ETIME;
            held.unlock();
            usleep(50);
            held.lock();
        }
        return 0;
    }

    bool is_busy(__u32 handle) const {
        for (const auto& [key, each] : engines_) {
            for (const batch& unfinished : each.queued) {
                const auto& used = unfinished.handles;
                if (std::find(used.begin(), used.end(), handle) != used.end()) return true;
            }
        }
        return false;
    }

    const product& product_ = chosen_product();
    std::mutex mutex_;
    char* memory_ = nullptr;
    __u64 used_ = 0;
    __u32 last_id_ = 0;
    std::map<__u32, buffer> buffers_;
    /// By context.
    std::map<__u64, engine> engines_;
};

bool is_same_file(int one, int other) {
    struct stat first {};
    struct stat second {};
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/// Never destroyed: the driver's own teardown comes late.
render_node* opened = nullptr;

}  // namespace
}  // namespace node

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int open(const char* path, int flags, ...) {
    if (std::string_view(path) == "/dev/dri/renderD128") {
        if (!node::opened) node::opened = new node::render_node;
        return dup(node::opened->file);
    }
    va_list rest;
    va_start(rest, flags);
    const auto mode = va_arg(rest, mode_t);
    va_end(rest);
    return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): fortified builds call this instead
extern "C" int __open_2(const char* path, int flags) { return open(path, flags, 0); }

extern "C" int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    const auto argument = va_arg(rest, __u64);
    va_end(rest);
    if (!node::opened || !node::is_same_file(file, node::opened->file))
        return static_cast<int>(syscall(SYS_ioctl, file, request, argument));
    const int error = node::opened->control(request, argument);
    if (error) errno = error;
    return error ? -1 : 0;
}
