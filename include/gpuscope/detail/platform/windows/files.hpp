#pragma once

#include <direct.h>
#include <io.h>

#include <cerrno>
#include <cstdio>
#include <cwchar>

#include "../../base/strings.hpp"
#include "wide.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// Linux's system files, such as /dev/dxg, would be looked for on the current drive.
inline bool is_of_linux(const char* path) { return path[0] == '/' && path[1] != '/'; }

GPUSCOPE_COLD inline text absolute_path(arena& memory, text path) {
    const wchar_t* const wide = widen(memory, path);
    const text full = narrow_answer(memory, [&](wchar_t* buffer, win32::dword capacity) {
        return win32::GetFullPathNameW(wide, capacity, buffer, nullptr);
    });
    return full.empty() ? memory.copy(path) : full;
}

inline text real_path(arena& memory, const char* path) {
    return *path ? absolute_path(memory, path) : text();
}

/// With the prefix that lifts the limit of 260 characters, where it is needed.
GPUSCOPE_COLD inline const wchar_t* wide_path(arena& memory, text path) {
    if (path.size() < 240) return widen(memory, path);
    const text full = absolute_path(memory, path);
    if (starts_with(full, R"(\\?\)")) return widen(memory, full);
    return widen(memory, starts_with(full, R"(\\)")
                             ? memory.format(R"(\\?\UNC{})", {slice(full, 1)})
                             : memory.format(R"(\\?\{})", {full}));
}

GPUSCOPE_COLD inline int access_error(const char* path, int mode = 6) {
    arena memory;
    if (is_of_linux(path)) return ENOENT;
    return ::_waccess(wide_path(memory, path), mode) == 0 ? 0 : errno;
}

inline bool exists(const char* path) { return access_error(path, 0) == 0; }

/// Windows keeps its facts in the registry, not in such files.
inline text read_small_file(arena&, const char*) { return {}; }
inline void read_numbers(list<text>, maybe<i64>*) {}
inline bool may_read(const char* path) { return access_error(path, 4) == 0; }

inline int by_name(const text& a, const text& b) { return a.view().compare(b.view()); }

/// The paths that match a pattern of * and ?, in order.
GPUSCOPE_COLD inline list<text> find_files(arena& memory, const char* pattern) {
    growing_list<text> paths;
    const string_view whole = pattern;
    const size_t wild = whole.find_first_of("*?", starts_with(whole, R"(\\?\)") ? 4 : 0);
    if (wild == npos || is_of_linux(pattern)) {
        if (exists(pattern)) memory.append(paths, memory.copy(whole));
        return paths;
    }
    const size_t name_end = whole.find_first_of("/\\", wild);
    const text directory = slice(whole, 0, whole.find_last_of("/\\", wild) + 1);
    _wfinddata64_t entry{};
    const intptr_t search = ::_wfindfirst64(wide_path(memory, slice(whole, 0, name_end)), &entry);
    if (search == -1) return paths;
    do {
        const text name = narrow(memory, entry.name, std::wcslen(entry.name));
        if (starts_with(name, ".")) continue;
        const text rest = memory.format("{}{}{}", {directory, name, slice(whole, name_end)});
        for (const text path : find_files(memory, rest.data())) memory.append(paths, path);
    } while (::_wfindnext64(search, &entry) == 0);
    ::_findclose(search);
    sort_rows<by_name>(paths);
    return paths;
}

GPUSCOPE_COLD inline bool make_directory(const char* path) {
    arena memory;
    return ::_wmkdir(wide_path(memory, path)) == 0;
}

GPUSCOPE_COLD inline bool replace_file(const char* from, const char* to) {
    constexpr win32::dword replace_existing = 1;
    arena memory;
    // A virus scanner or a reader that has the file open bars this for a moment.
    for (int attempt = 0; attempt < 10; ++attempt) {
        if (win32::MoveFileExW(wide_path(memory, from), wide_path(memory, to), replace_existing))
            return true;
        win32::Sleep(20);
    }
    errno = EACCES;
    return false;
}

/// The errno that says the same as the calling thread's last error.
GPUSCOPE_COLD inline int last_error_as_errno() {
    switch (win32::GetLastError()) {
        case win32::file_not_found:
        case win32::path_not_found: return ENOENT;
        case win32::file_exists: return EEXIST;
        case win32::disk_full: return ENOSPC;
        default: return EACCES;
    }
}

/// Makes `content` all that follows the first `offset` bytes of a file, which is new if and only if
/// `is_new`. Returns 0 or an errno. It uses a handle, which takes none of the C library's numbers.
GPUSCOPE_COLD inline int write_file_from(const char* path, bool is_new, i64 offset, text content) {
    constexpr win32::dword to_write = 0x40000000, share_all = 7, create_new = 1, open_existing = 3;
    arena memory;
    const win32::handle file =
        win32::CreateFileW(wide_path(memory, path), to_write, share_all, nullptr,
                           is_new ? create_new : open_existing, 0, nullptr);
    if (reinterpret_cast<intptr_t>(file) == -1) return last_error_as_errno();
    auto high_half = static_cast<long>(offset >> 32);
    win32::SetFilePointer(file, static_cast<long>(offset), &high_half, 0);
    win32::dword written = 0;
    const bool is_whole =
        win32::WriteFile(file, content.data(), static_cast<win32::dword>(content.size()), &written,
                         {}) &&
        win32::SetEndOfFile(file);
    const int error = is_whole ? 0 : last_error_as_errno();
    win32::CloseHandle(file);
    return error;
}

/// Sets the time of a file's last change to now. It makes no file.
GPUSCOPE_COLD inline bool touch_file(const char* path) {
    constexpr win32::dword to_write_attributes = 0x100, share_all = 7, open_existing = 3;
    arena memory;
    const win32::handle file = win32::CreateFileW(wide_path(memory, path), to_write_attributes,
                                                  share_all, nullptr, open_existing, 0, nullptr);
    if (reinterpret_cast<intptr_t>(file) == -1) return false;
    win32::dword halves[2] = {};
    auto* const now = reinterpret_cast<_FILETIME*>(halves);
    win32::GetSystemTimeAsFileTime(now);
    const bool is_set = win32::SetFileTime(file, nullptr, nullptr, now) != 0;
    win32::CloseHandle(file);
    return is_set;
}

GPUSCOPE_COLD inline void remove_file(const char* path) {
    arena memory;
    ::_wunlink(wide_path(memory, path));
}

}  // namespace os
GPUSCOPE_END_DETAIL
