// Shared libraries: those in the process, and those that we open and never close.
#pragma once

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>

#include "../base/arena.hpp"
#include "../base/guard.hpp"
#include "../base/strings.hpp"
#include "rendezvous.hpp"
#include "threads.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

class library {
public:
    library() = default;

    /// On failure, `error` gets the loader's words.
    GPUSCOPE_COLD static library open(arena& memory, const char* name, text& error) {
        const library opened(::dlopen(name, RTLD_LAZY | RTLD_LOCAL));
        const char* const message = opened ? nullptr : ::dlerror();
        if (message) error = memory.copy(message);
        return opened;
    }

    /// The library with this path or soname, if it is in the process already.
    GPUSCOPE_COLD static library loaded(const char* name) {
        const library found(::dlopen(name, RTLD_LAZY | RTLD_NOLOAD));
        ::dlerror();  // the host must not find an error of ours there
        return found;
    }

    explicit operator bool() const { return handle_ != nullptr; }

    GPUSCOPE_COLD void* symbol(const char* name) const {
        void* const address = ::dlsym(handle_, name);
        ::dlerror();
        return address;
    }

    template <class Function>
    bool resolve(Function*& function, const char* name) const {
        function = reinterpret_cast<Function*>(symbol(name));
        return function != nullptr;
    }

private:
    explicit library(void* handle) : handle_(handle) {}

    void* handle_ = nullptr;
};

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
/// The runtime has fork wait for this one.
inline mutex module_walk_mutex;

GPUSCOPE_COLD inline int walk_modules(int (*visit)(void*, size_t, void*), void* state) {
    const lock held(module_walk_mutex);
    return gpuscope_iterate_modules(visit, state);
}

/// The paths of the shared libraries in the process, in load order.
GPUSCOPE_COLD inline list<text> loaded_modules(arena& memory) {
    struct listing {
        arena& memory;
        list<text> paths;
    } found{memory, {}};
    walk_modules(
        [](void* module_info, size_t, void* state) {
            auto& own = *static_cast<listing*>(state);
            const char* const path = static_cast<const elf_module*>(module_info)->path;
            guarded([&] {
                const text copied = copy_loader_string(own.memory, path);
                if (!copied.empty()) own.memory.append(own.paths, copied);
            });
            return 0;
        },
        &found);
    return found.paths;
}

/// The first of `modules` whose file name begins with `prefix`; empty when there is none.
GPUSCOPE_COLD inline text find_module(list<text> modules, text prefix) {
    for (const text path : modules) {
        if (starts_with(file_name_of(path), prefix)) return path;
    }
    return {};
}

/// The CUDA major version of an nvcc that compiled one of our headers here, or 0.
GPUSCOPE_COLD inline int nvcc_major_in_process() {
    return walk_modules(
        [](void* module_info, size_t, void*) { return read_notes(module_info).nvcc_major; },
        nullptr);
}

/// Keeps this module loaded for good, and gives `table` to every module that has a slot.
GPUSCOPE_COLD inline void publish(arena& memory, const abi::runtime_table& table) {
    const text own_path = module_path_of(memory, &table);
    for (const text path : loaded_modules(memory)) {
        if (path == own_path) ::dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
    auto address = reinterpret_cast<std::uintptr_t>(&table);
    walk_modules(
        [](void* module_info, size_t, void* value) {
            if (std::uintptr_t* const slot = read_notes(module_info).slot) {
                __atomic_store_n(slot, *static_cast<std::uintptr_t*>(value), __ATOMIC_RELEASE);
            }
            return 0;
        },
        &address);
}

/// `symbol` itself when it is no C++ name or will not demangle. It must end in a NUL.
GPUSCOPE_COLD inline text demangle(arena& memory, text symbol) {
    // Without this test, a kernel named f would come back as "float".
    if (!starts_with(symbol, "_Z")) return symbol;
    struct owned {
        char* name;
        ~owned() { std::free(name); }
    } const demangled{::abi::__cxa_demangle(symbol.data(), nullptr, nullptr, nullptr)};
    return demangled.name ? memory.copy(demangled.name) : symbol;
}

}  // namespace os
GPUSCOPE_END_DETAIL
