// What the parts of the OpenCL layer share. Each part fills its own entries of the dispatch table;
// the ICD loader passes null entries through.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <CL/cl_layer.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <gpuscope/detail/platform/guard.hpp>
#include <gpuscope/detail/platform/lock.hpp>

#include "../library.hpp"

namespace gpuscope::library {

/// The next layer or the driver. Our own calls go here too, so they are never traced.
inline cl_icd_dispatch next{};
inline const abi::layer_table* runtime = nullptr;
/// Once the loader has shut down, nothing in `next` may be called.
inline std::atomic<bool> loader_has_left{false};

/// The process's one `State`. It is never destroyed, since other threads may outlive exit.
template <class State>
class shared {
public:
    /// Calls `step` with the state, under its lock.
    template <class Step>
    static void use(Step step) noexcept {
        detail::guarded_quickly([&] {
            shared& one = instance();
            const detail::os::lock held(one.mutex_);
            step(one.state_);
        });
    }

private:
    static shared& instance() {
        static auto* const one = new shared;
        return *one;
    }

    detail::os::mutex mutex_;
    State state_;
};

/// By failing a user event. Commands that fail after that show no fault of the device.
inline std::atomic<bool> program_cancelled_work{false};

inline std::uint64_t key_of(const void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

/// The handle's place in a table of `size` entries.
inline size_t slot_of(const void* handle, size_t size) {
    return (key_of(handle) * 0x9e3779b97f4a7c15U >> 40U) % size;
}

/// 0 when unknown.
inline cl_ulong time_of(cl_event event, cl_profiling_info moment) {
    cl_ulong ns = 0;
    const cl_int code = next.clGetEventProfilingInfo(event, moment, sizeof ns, &ns, nullptr);
    return code == CL_SUCCESS ? ns : 0;
}

/// A queue's commands that were passed on untraced.
struct untraced_commands {
    std::atomic<std::uint64_t> queued{0};
    /// The count up to which they are known to be over, or have a marker behind them.
    std::atomic<std::uint64_t> settled{0};
    /// The program's event for the latest; null if it asked for none. We hold no reference.
    std::atomic<cl_event> last_event{nullptr};
};

struct queue_facts {
    /// False for a handle that the driver does not know.
    bool valid = false;
    bool in_order = true;
    bool shares_host_memory = false;
    std::uint32_t device_index = 0;
    abi::queue_key key;
    /// Null unless it is valid.
    untraced_commands* untraced = nullptr;
};

/// They hold for as long as the queue lives.
const queue_facts& facts_of(cl_command_queue queue) noexcept;
/// Calls `visit` for each queue that the program holds and `is_wanted` picks, and keeps the queue
/// alive meanwhile.
void for_each_queue(bool (*is_wanted)(const queue_facts&),
                    void (*visit)(cl_command_queue)) noexcept;
/// The number of the context's device; of several, the first that the program has used.
std::uint32_t device_index_of(cl_context context) noexcept;
void flush_queues() noexcept;

/// Our callbacks call into the loader, so it must stay once the program uses a device.
void keep_loader() noexcept;

/// Reports `code` unless it is success. `launch_id` is 0 for a call that launches nothing.
void note_result(const char* call, cl_int code, cl_command_queue queue, bool waited,
                 std::uint64_t launch_id = 0) noexcept;

/// The protocol of every clGet...Info function.
inline cl_int answer_query(const void* value, size_t size, size_t room, void* out,
                           size_t* size_out) {
    if (out && room < size) return CL_INVALID_VALUE;
    if (out && size) std::memcpy(out, value, size);
    if (size_out) *size_out = size;
    return CL_SUCCESS;
}

/// The layer's entries, filled at the first call. Null when OpenCL is not traced.
const cl_icd_dispatch* layer_entries() noexcept;
/// Whether a loader has taken the layer in.
bool has_loader() noexcept;
/// How the report names a loader whose calls cannot be traced beside the first one's.
constexpr const char* second_loader = "clGetPlatformIDs in a second OpenCL loader";
/// Makes ready to stand in the drivers of each loader in the process that takes no layers.
void enter_plain_loaders() noexcept;

void install_command_buffers();
void install_commands(cl_icd_dispatch& table);
void install_error_checks(cl_icd_dispatch& table);
void install_extensions(cl_icd_dispatch& table);
void install_kernels(cl_icd_dispatch& table);
void install_mappings(cl_icd_dispatch& table);
void install_memory(cl_icd_dispatch& table);
void install_programs(cl_icd_dispatch& table);
void install_queues(cl_icd_dispatch& table);
void install_user_events(cl_icd_dispatch& table);

}  // namespace gpuscope::library
