#include "kernels.hpp"

#include <gpuscope/detail/platform/lock.hpp>
#include <utility>

#include "wrapping.hpp"

namespace gpuscope::library {
namespace {

constexpr size_t cache_size = 128;

/// A new kernel may get the handle of a released one. So each creation outdates what the threads
/// have cached in the handle's slot.
std::atomic<std::uint64_t> creations[cache_size];

struct cached_name {
    cl_kernel kernel;
    std::uint64_t creations;
    const char* name;
};

/// On the heap, since a preloaded library's thread-local storage is taken out of every stack.
thread_local cached_name* names = nullptr;

GPUSCOPE_COLD void make_cache() {
    static const auto& on_exit =
        *new detail::os::thread_exit_hook([](void*) { delete[] std::exchange(names, nullptr); });
    on_exit.arm(names = new cached_name[cache_size]{});
}

void note_creation(cl_kernel made) { ++creations[slot_of(made, cache_size)]; }

/// Some drivers load a kernel's code only now. Elsewhere it is cheap, and done for every launch.
struct creation {
    template <class Call>
    static auto trace(const Call& call) {
        const abi::wait_mark mark = runtime->begin_wait();
        const auto result = call.pass_on_checked();
        if (runtime->took_long(mark)) runtime->compiled(mark);
        if constexpr (std::is_pointer_v<decltype(result)>) {
            note_creation(result);
        } else {
            for (auto& each : creations) ++each;  // the program need not ask how many it made
        }
        return result;
    }
};

struct cloning {
    template <class Call>
    static cl_kernel trace(const Call& call) {
        cl_kernel made = call.pass_on_checked();
        note_creation(made);
        return made;
    }
};

}  // namespace

std::string name_of(cl_kernel kernel) {
    const auto ask = [&](size_t room, char* out, size_t* size) {
        return next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, room, out, size) == CL_SUCCESS;
    };
    char usual[256];
    size_t size = 0;
    if (ask(sizeof usual, usual, &size) && size > 1 && size <= sizeof usual)
        return {usual, size - 1};
    if (!ask(0, nullptr, &size) || size < 2) return "(unnamed)";
    std::string name(size - 1, '\0');
    ask(size, name.data(), nullptr);
    return name;
}

const char* kept_name_of(cl_kernel kernel) {
    const size_t slot = slot_of(kernel, cache_size);
    const std::uint64_t now = creations[slot].load(std::memory_order_relaxed);
    if (GPUSCOPE_UNLIKELY(!names)) make_cache();
    cached_name& cached = names[slot];
    if (GPUSCOPE_UNLIKELY(cached.kernel != kernel || cached.creations != now))
        cached = {kernel, now, runtime->keep_symbol(name_of(kernel).c_str())};
    return cached.name;
}

void install_kernels(cl_icd_dispatch& table) {
    GPUSCOPE_TRACE(clCreateKernel, creation);
    GPUSCOPE_TRACE(clCreateKernelsInProgram, creation);
    GPUSCOPE_TRACE(clCloneKernel, cloning);
}

}  // namespace gpuscope::library
