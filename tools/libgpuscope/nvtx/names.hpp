// The names that NVTX's handles stand for.
#pragma once

#include <string>
#include <string_view>

namespace gpuscope::library::nvtx {

/// Domains and registered strings are both these. The default domain is null.
using name_handle = const std::string*;

/// The same name gives the same handle, which lasts as long as the process.
name_handle keep(std::string_view name);

std::string to_utf8(std::u16string_view wide);
std::string to_utf8(std::u32string_view wide);
std::string to_utf8(std::wstring_view wide);

}  // namespace gpuscope::library::nvtx
