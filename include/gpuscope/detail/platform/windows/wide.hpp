// Text is UTF-8 everywhere but in calls to Windows.
#pragma once

#include "../../base/arena.hpp"
#include "api.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

constexpr unsigned utf8_code_page = 65001;
/// For the longest path or variable that Windows has.
constexpr win32::dword wide_capacity = 32768;

inline wchar_t* wide_buffer(arena& memory, size_t size = wide_capacity) {
    return static_cast<wchar_t*>(memory.allocate(size * sizeof(wchar_t)));
}

GPUSCOPE_COLD inline wchar_t* widen(arena& memory, text narrow) {
    const auto size = static_cast<int>(narrow.size());
    wchar_t* const wide = wide_buffer(memory, narrow.size() + 1);
    wide[win32::MultiByteToWideChar(utf8_code_page, 0, narrow.data(), size, wide, size)] = 0;
    return wide;
}

GPUSCOPE_COLD inline text narrow(arena& memory, const wchar_t* wide, size_t size) {
    const auto count = static_cast<int>(size);
    auto* const bytes = static_cast<char*>(memory.allocate(3 * size + 1));
    const int used = win32::WideCharToMultiByte(utf8_code_page, 0, wide, count, bytes, 3 * count,
                                                nullptr, nullptr);
    bytes[used] = '\0';
    return {bytes, static_cast<size_t>(used)};
}

/// What `ask(buffer, capacity)` writes, by the size that it returns; empty when it fails.
template <class Ask>
text narrow_answer(arena& memory, Ask ask) {
    arena scratch;
    wchar_t* const buffer = wide_buffer(scratch);
    const win32::dword size = ask(buffer, wide_capacity);
    return narrow(memory, buffer, size < wide_capacity ? size : 0);
}

}  // namespace os
GPUSCOPE_END_DETAIL
