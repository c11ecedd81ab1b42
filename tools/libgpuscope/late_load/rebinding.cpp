// Python ends by _exit in a worker, and by SIGINT after a KeyboardInterrupt. Only the interposers
// see those endings, and a library that is loaded late stands behind the C library. So their
// addresses are written into the interpreter's table of imported functions.
#include <csignal>
#include <gpuscope/detail/platform/libraries.hpp>

#include "../interposers/interposing.hpp"
#include "../loaded_image.hpp"
#include "late_load.hpp"

namespace gpuscope::library {

using namespace detail;

void rebind_to_interposers(const void* address_in_module) {
    struct search {
        const void* address;
        dl_phdr_info module;
    } found{address_in_module, {}};
    const auto take_if_holder = [](void* walked, size_t, void* state) {
        auto& own = *static_cast<search*>(state);
        own.module = *static_cast<const dl_phdr_info*>(walked);
        return loaded_image(own.module).holds(own.address) ? 1 : 0;
    };
    arena scratch;
    const auto ourselves =
        os::library::loaded(os::module_path_of(scratch, &gpuscope_slot_v1).data());
    if (!ourselves || !os::walk_modules(take_if_holder, &found)) return;

    const auto rebind = [&](const char* name) {
        // An interposer that is in front already, ours or another library's, must stay there.
        return os::find_symbol(RTLD_DEFAULT, name) == os::find_symbol(RTLD_NEXT, name) &&
               loaded_image(found.module).redirect(name, ourselves.symbol(name));
    };
    for (const char* name :
         {"_exit", "execv", "execve", "fexecve", "kill", "dup2", "dup3", "unshare", "setns"}) {
        if (ourselves.symbol(name)) rebind(name);
    }
    // The runtime learns of the interposers from their first call.
    const auto note_use = running_runtime(&runtime_table::signal_action_used);
    if (rebind("sigaction") && note_use)
        note_use(reinterpret_cast<void*>(GPUSCOPE_NEXT(sigaction)), SIGINT, nullptr);
}

}  // namespace gpuscope::library
