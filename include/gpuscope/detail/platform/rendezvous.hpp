// How the modules of a process agree on one runtime.
//
// An exported variable splits under hidden visibility, version scripts, RTLD_LOCAL and between
// DLLs. So every module keeps a private slot and marks it in its file, where any other module can
// find it. The first module that carries the runtime runs it, and fills every slot.
//
// scope.hpp includes these files, so they declare the little that they need of the OS themselves.
#pragma once

#if defined(_WIN32) && (defined(__x86_64__) || defined(_M_X64))
#include "windows/rendezvous.hpp"
#elif defined(__linux__) && defined(__LP64__)
#include "linux/rendezvous.hpp"
#else
#error "gpuscope supports 64-bit Linux and x64 Windows. Define GPUSCOPE_DISABLE for other systems."
#endif

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// The process's runtime, or null when gpuscope is off: then one load and one branch.
GPUSCOPE_ALWAYS_INLINE const abi::runtime_table* running_table() noexcept {
    uintptr_t slot = load_acquire(gpuscope_slot_v1);
    if (GPUSCOPE_LIKELY(slot == slot_off)) return nullptr;
    if (slot == slot_undecided) slot = attach();
    return slot == slot_off ? nullptr : reinterpret_cast<const abi::runtime_table*>(slot);
}

}  // namespace os
GPUSCOPE_END_DETAIL
