#pragma once

#include <dlfcn.h>

#include "../../base/arena.hpp"
#include "../lock.hpp"
#include "rendezvous.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

GPUSCOPE_COLD inline void* open_library(arena& memory, const char* name, text& error) {
    void* const opened = ::dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    const char* const message = opened ? nullptr : ::dlerror();
    if (message) error = memory.copy(message);
    return opened;
}

GPUSCOPE_COLD inline void* find_loaded_library(const char* name) {
    void* const found = ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    ::dlerror();  // the host must not find an error of ours there
    return found;
}

GPUSCOPE_COLD inline void* find_symbol(void* library, const char* name) {
    void* const address = ::dlsym(library, name);
    ::dlerror();
    return address;
}

/// The loader's lock orders our reads after its writes, but the thread sanitizer cannot see that
/// lock, and would blame the host for a race.
GPUSCOPE_COLD __attribute__((no_sanitize("thread"))) inline text copy_loader_string(
    arena& memory, const volatile char* source) {
    char copied[4096];
    size_t size = 0;
    for (; source && size < sizeof copied && source[size]; ++size) copied[size] = source[size];
    return memory.copy({copied, size});
}

/// The path of the module that holds `address`; empty when none does.
GPUSCOPE_COLD inline text module_path_of(arena& memory, const void* address) {
    Dl_info info{};
    return ::dladdr(address, &info) ? copy_loader_string(memory, info.dli_fname) : text();
}

/// A child forked while a thread of ours walks the modules would inherit the loader's lock held.
inline mutex module_walk_mutex;
inline void before_fork() { module_walk_mutex.lock(); }
inline void after_fork() { module_walk_mutex.unlock(); }

GPUSCOPE_COLD inline int walk_modules(int (*visit)(void*, size_t, void*), void* state) {
    const lock held(module_walk_mutex);
    return gpuscope_iterate_modules(visit, state);
}

/// Empty for the program itself.
inline text path_of_walked(arena& memory, void* module_info) {
    return copy_loader_string(memory, static_cast<const elf_module*>(module_info)->path);
}

GPUSCOPE_COLD inline void keep_loaded(arena& memory, const void* address) {
    ::dlopen(module_path_of(memory, address).data(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    ::dlerror();
}

/// All modules call the start function of the same one.
constexpr bool claim_runtime() { return true; }

}  // namespace os
GPUSCOPE_END_DETAIL
