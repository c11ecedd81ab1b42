// Tells back ends of the libraries that the program opens. A process can have only one such watch.
#pragma once

#include <atomic>

#include "../platform/libraries.hpp"
#include "../platform/process.hpp"

GPUSCOPE_BEGIN_DETAIL

struct load_listener {
    /// None of the library's code has run, and the dynamic linker's lock is held.
    void (*on_load)(text path);
    const load_listener* next = nullptr;
};

class library_loads {
public:
    /// Call as a module starts. Returns whether `listener`, which must live for ever, will be told.
    GPUSCOPE_COLD static bool add(load_listener& listener) {
        if (!listeners && !os::watch_loads(tell)) return false;
        listener.next = listeners;
        listeners = &listener;
        return true;
    }

private:
    GPUSCOPE_COLD static void tell() noexcept {
        const void* const caller = GPUSCOPE_RETURN_ADDRESS();
        if (inside_gpuscope) return;
        guarded([&] {
            arena scratch;
            const text path = os::module_path_of(scratch, caller);
            for (const load_listener* each = listeners; each; each = each->next)
                each->on_load(path);
        });
    }

    static inline std::atomic<const load_listener*> listeners{nullptr};
};

GPUSCOPE_END_DETAIL
