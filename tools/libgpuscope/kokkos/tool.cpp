// Kokkos' regions, sections and loops as scopes. Kokkos looks these functions up in the library
// that KOKKOS_TOOLS_LIBS names.
#include <cxxabi.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <gpuscope/detail/platform/guard.hpp>
#include <gpuscope/detail/platform/lock.hpp>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "../library.hpp"
#include "../ranges.hpp"

namespace gpuscope::library::kokkos {
namespace {

using namespace detail;
using std::uint32_t;
using std::uint64_t;

/// The start of Kokkos_Tools_ToolSettings.
struct tool_settings {
    bool requires_global_fencing;
};

std::atomic<bool> is_the_tool{false};

/// This library is preloaded, so it also gets the calls that another tool makes to its own
/// functions. Returns whether this is one of those.
template <class... Arguments>
bool pass_on(const char* function, Arguments... arguments) {
    if (is_the_tool.load(std::memory_order_relaxed)) return false;
    if (void* const theirs = ::dlsym(RTLD_NEXT, function))
        reinterpret_cast<void (*)(Arguments...)>(theirs)(arguments...);
    return true;
}

/// Only their addresses matter.
char regions, loops;

std::string_view or_unnamed(const char* label) { return label && *label ? label : "(unnamed)"; }

/// Empty unless this is what typeid calls a class.
std::string demangle_class(const std::string& name) {
    if (name.find_first_of("123456789NZ") != 0) return {};
    const std::unique_ptr<char, void (*)(void*)> plain(
        ::abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : "";
}

/// Kokkos labels a loop that has no label with its functor's type, or with `functor/tag`.
std::string demangle_label(std::string_view label) {
    const size_t slash = label.find('/');
    std::string functor = demangle_class(std::string(label.substr(0, slash)));
    if (functor.empty() || slash == std::string_view::npos) return functor;
    const std::string tag = demangle_class(std::string(label.substr(slash + 1)));
    return tag.empty() ? tag : functor + '/' + tag;
}

void begin_loop(const char* given, uint64_t* id) noexcept {
    const std::string_view label = or_unnamed(given);
    std::string demangled;
    if (label.find_first_of("123456789NZ") == 0)
        guarded_quickly([&] { demangled = demangle_label(label); });
    ranges::push(&loops, demangled.empty() ? label : demangled, 0);
    *id = 0;
}

struct section {
    std::string name;
    /// 0 while it is stopped.
    uint64_t range = 0;
};

struct known_sections {
    os::mutex mutex;
    std::unordered_map<uint32_t, section>* by_id = nullptr;

    auto& made() { return *(by_id ? by_id : by_id = new std::unordered_map<uint32_t, section>); }
} sections;

std::atomic<uint32_t> last_section_id{0};

/// Another thread may have held the lock.
const bool starts_anew_in_children =
    (os::on_fork(nullptr, nullptr, [] { new (&sections) known_sections; }), true);

template <class Use>
void with_sections(Use use) noexcept {
    guarded_quickly([&] {
        const os::lock held(sections.mutex);
        use(sections.made());
    });
}

/// Ends the range that the section had, or the new one if there is no such section.
void set_range_of_section(uint32_t id, uint64_t range) noexcept {
    with_sections([&](auto& by_id) {
        if (const auto found = by_id.find(id); found != by_id.end())
            std::swap(found->second.range, range);
    });
    ranges::end(range);
}

void start_section(uint32_t id) noexcept {
    std::string name;
    with_sections([&](auto& by_id) {
        if (const auto found = by_id.find(id); found != by_id.end()) name = found->second.name;
    });
    if (!name.empty()) set_range_of_section(id, ranges::start(name, 0));
}

}  // namespace

extern "C" {

/// Kokkos calls this first.
GPUSCOPE_EXPORT void kokkosp_init_library(int, uint64_t, uint32_t, void*) { is_the_tool = true; }

/// Otherwise Kokkos waits for the device before and after each loop and region.
GPUSCOPE_EXPORT void kokkosp_request_tool_settings(uint32_t count, tool_settings* settings) {
    if (!pass_on(__func__, count, settings)) settings->requires_global_fencing = false;
}

GPUSCOPE_EXPORT void kokkosp_push_profile_region(const char* name) {
    if (!pass_on(__func__, name)) ranges::push(&regions, or_unnamed(name), 0);
}

GPUSCOPE_EXPORT void kokkosp_pop_profile_region() {
    if (!pass_on(__func__)) ranges::pop(&regions);
}

GPUSCOPE_EXPORT void kokkosp_begin_parallel_for(const char* label, uint32_t device, uint64_t* id) {
    if (!pass_on(__func__, label, device, id)) begin_loop(label, id);
}

GPUSCOPE_EXPORT void kokkosp_begin_parallel_reduce(const char* label, uint32_t device,
                                                   uint64_t* id) {
    if (!pass_on(__func__, label, device, id)) begin_loop(label, id);
}

GPUSCOPE_EXPORT void kokkosp_begin_parallel_scan(const char* label, uint32_t device, uint64_t* id) {
    if (!pass_on(__func__, label, device, id)) begin_loop(label, id);
}

GPUSCOPE_EXPORT void kokkosp_end_parallel_for(uint64_t id) {
    if (!pass_on(__func__, id)) ranges::pop(&loops);
}

GPUSCOPE_EXPORT void kokkosp_end_parallel_reduce(uint64_t id) {
    if (!pass_on(__func__, id)) ranges::pop(&loops);
}

GPUSCOPE_EXPORT void kokkosp_end_parallel_scan(uint64_t id) {
    if (!pass_on(__func__, id)) ranges::pop(&loops);
}

GPUSCOPE_EXPORT void kokkosp_create_profile_section(const char* name, uint32_t* id) {
    if (pass_on(__func__, name, id)) return;
    *id = ++last_section_id;
    with_sections([&](auto& by_id) { by_id[*id].name = or_unnamed(name); });
}

GPUSCOPE_EXPORT void kokkosp_start_profile_section(uint32_t id) {
    if (!pass_on(__func__, id)) start_section(id);
}

GPUSCOPE_EXPORT void kokkosp_stop_profile_section(uint32_t id) {
    if (!pass_on(__func__, id)) set_range_of_section(id, 0);
}

GPUSCOPE_EXPORT void kokkosp_destroy_profile_section(uint32_t id) {
    if (pass_on(__func__, id)) return;
    set_range_of_section(id, 0);
    with_sections([&](auto& by_id) { by_id.erase(id); });
}

}  // extern "C"
}  // namespace gpuscope::library::kokkos
