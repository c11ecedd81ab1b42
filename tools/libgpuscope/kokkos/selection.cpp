// `gpuscope run` names this library in KOKKOS_TOOLS_LIBS. Before 3.7, Kokkos reads only
// KOKKOS_PROFILE_LIBRARY; later releases warn of that one, and abort if the two differ. A script
// or the program may set either, so each process settles them as it starts and when it sets one.
#include <dlfcn.h>

#include <cstdlib>
#include <gpuscope/detail/descriptors.hpp>
#include <gpuscope/detail/platform/guard.hpp>
#include <gpuscope/detail/platform/process.hpp>

#include "../interposers/interposing.hpp"

namespace {

using namespace gpuscope::detail;

constexpr const char* new_variable = "KOKKOS_TOOLS_LIBS";
constexpr const char* old_variable = "KOKKOS_PROFILE_LIBRARY";

/// From 3.4 to 3.6. Earlier releases fence around every loop once they have a tool.
bool links_kokkos_that_needs_old_variable() {
    constexpr const char* since_3_4 =
        "_ZN6Kokkos5Tools12Experimental29set_declare_metadata_callbackEPFvPKcS3_E";
    constexpr const char* since_3_7 = "_ZN6Kokkos12is_finalizedEv";
    const bool needs_it = ::dlsym(RTLD_DEFAULT, since_3_4) && !::dlsym(RTLD_DEFAULT, since_3_7);
    ::dlerror();  // a failed look-up is not the program's to read
    return needs_it;
}

/// Those releases also end a program whose argument differs from the variable.
bool has_argument_for_a_tool() {
    arena memory;
    for (const gpuscope::text word : os::command_line(memory)) {
        if (starts_with(word, "--kokkos-tools-library")) return true;
    }
    return false;
}

void settle_variables() {
    const gpuscope::text by_new = os::variable_or_empty(new_variable);
    const gpuscope::text by_old = os::variable_or_empty(old_variable);
    if (by_new.empty()) return;
    if (os::variable(old_variable)) {
        if (by_new == by_old) return;
        if (names_our_library(by_new)) return os::set_variable(new_variable, nullptr);
        if (names_our_library(by_old)) os::set_variable(old_variable, nullptr);
    } else if (names_our_library(by_new) && links_kokkos_that_needs_old_variable() &&
               !has_argument_for_a_tool()) {
        os::set_variable(old_variable, by_new.data());
    }
}

const bool settled = (guarded(settle_variables), true);

int settle_after_setting(const char* name, int result) {
    if (result == 0 && starts_with(name, old_variable)) guarded(settle_variables);
    return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved
extern "C" {

GPUSCOPE_EXPORT int setenv(const char* name, const char* value, int overwrites) noexcept {
    return settle_after_setting(name, GPUSCOPE_NEXT(setenv)(name, value, overwrites));
}

GPUSCOPE_EXPORT int putenv(char* entry) noexcept {
    return settle_after_setting(entry, GPUSCOPE_NEXT(putenv)(entry));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
