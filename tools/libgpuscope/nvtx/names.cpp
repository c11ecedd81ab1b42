#include "names.hpp"

#include <filesystem>
#include <gpuscope/detail/platform/lock.hpp>
#include <unordered_set>

namespace gpuscope::library::nvtx {
namespace {

struct kept_names {
    detail::os::mutex mutex;
    std::unordered_set<std::string>* names = nullptr;
    size_t bytes = 0;
} kept;

/// Another thread may have been in the middle of `keep`. The parent's names stay where they are.
const bool starts_anew_in_children =
    (detail::os::on_fork(nullptr, nullptr, [] { kept = {}; }), true);

template <class Unit>
std::string convert(std::basic_string_view<Unit> wide) {
    try {
        return std::filesystem::path(wide).u8string();
    } catch (const std::system_error&) {
        return "(not Unicode)";
    }
}

}  // namespace

name_handle keep(std::string_view given) {
    constexpr size_t max_bytes = size_t{16} << 20U;
    const std::string name(given);
    const detail::os::lock held(kept.mutex);
    if (!kept.names) kept.names = new std::unordered_set<std::string>{"(other)"};
    auto& names = *kept.names;
    if (!names.count(name) && (kept.bytes += name.size() + 64) < max_bytes) names.insert(name);
    return &*names.find(names.count(name) ? name : "(other)");
}

std::string to_utf8(std::u16string_view wide) { return convert(wide); }
std::string to_utf8(std::u32string_view wide) { return convert(wide); }

std::string to_utf8(std::wstring_view wide) {
    using unit = std::conditional_t<sizeof(wchar_t) == 2, char16_t, char32_t>;
    return convert<unit>(std::basic_string<unit>(wide.begin(), wide.end()));
}

}  // namespace gpuscope::library::nvtx
