// Where this library is preloaded or linked, it stands in front of the few functions of other
// libraries that gpuscope has to know of. Each passes its call on unchanged.
#pragma once

#include <dlfcn.h>

#include <atomic>

#include "../library.hpp"

namespace gpuscope::library {

using abi::runtime_table;

/// Null unless a runtime that has this entry is running. It starts none, since the caller may be a
/// signal handler.
template <class Entry>
Entry running_runtime(Entry runtime_table::*entry) {
    const uintptr_t slot = detail::load_acquire(gpuscope_slot_v1);
    if (slot == detail::os::slot_undecided || slot == detail::os::slot_off) return nullptr;
    const auto* const table = reinterpret_cast<const runtime_table*>(slot);
    return has(table, entry) ? table->*entry : nullptr;
}

constexpr uint64_t key_of_name(const char* name) {
    uint64_t key = 0;
    while (*name) key = key * 131 + static_cast<unsigned char>(*name++);
    return key;
}

/// The C library's function. It is found at load, because dlsym is not safe in a signal handler or
/// after vfork, but another library's constructor may come earlier still. Static, so that a
/// file that is built without a sanitizer never gets another's instrumented copy.
template <uint64_t Key>
static void* next_symbol(const char* name) {
    static std::atomic<void*> found{nullptr};
    if (!found) found = ::dlsym(RTLD_NEXT, name);
    return found;
}

}  // namespace gpuscope::library

#define GPUSCOPE_NEXT(function)              \
    reinterpret_cast<decltype(&::function)>( \
        gpuscope::library::next_symbol<gpuscope::library::key_of_name(#function)>(#function))
