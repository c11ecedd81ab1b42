#pragma once

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "../../base/arena.hpp"
#include "../../base/strings.hpp"
#include "descriptors.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

GPUSCOPE_COLD inline bool exists(const char* path) { return ::access(path, F_OK) == 0; }

/// 0, or the errno that opening `path` to read and write would give.
GPUSCOPE_COLD inline int access_error(const char* path) {
    return ::access(path, R_OK | W_OK) == 0 ? 0 : errno;
}

/// The first 8 KiB of a system file; empty when it cannot be read.
GPUSCOPE_COLD inline text read_small_file(arena& memory, const char* path) {
    char content[8192];
    size_t size = 0;
    if (!exists(path)) return {};
    with_own_descriptors([&] {
        const open_file file(path, O_RDONLY);
        for (long got = 1; file && got > 0; size += got > 0 ? static_cast<size_t>(got) : 0)
            got = ::syscall(SYS_read, file.number(), content + size, sizeof content - size);
    });
    return memory.copy({content, size});
}

inline bool may_read(const char* path) { return ::access(path, R_OK) == 0; }

/// The number in each of some system files, whose paths end in a NUL or are empty.
GPUSCOPE_COLD inline void read_numbers(list<text> paths, maybe<i64>* numbers) {
    with_own_descriptors([&] {
        for (size_t i = 0; i < paths.size(); ++i) {
            if (paths[i].empty()) continue;
            char content[32];
            const open_file file(paths[i].data(), O_RDONLY);
            const long size = file ? file.read_at(0, content, sizeof content) : 0;
            if (size > 0) numbers[i] = parse_integer(trim({content, static_cast<size_t>(size)}));
        }
    });
}

/// The paths that match a shell pattern, in order.
GPUSCOPE_COLD inline list<text> find_files(arena& memory, const char* pattern) {
    growing_list<text> paths;
    glob_t matches{};
    with_own_descriptors([&] { ::glob(pattern, 0, nullptr, &matches); });
    for (size_t i = 0; i < matches.gl_pathc; ++i)
        memory.append(paths, memory.copy(matches.gl_pathv[i]));
    ::globfree(&matches);
    return paths;
}

/// With links followed; `path` itself when that fails.
GPUSCOPE_COLD inline text real_path(arena& memory, const char* path) {
    char resolved[4096];
    return memory.copy(::realpath(path, resolved) ? resolved : path);
}

GPUSCOPE_COLD inline text absolute_path(arena& memory, text path) {
    char directory[4096];
    if (starts_with(path, "/") || !::getcwd(directory, sizeof directory)) return memory.copy(path);
    return path == "." ? memory.copy(directory) : memory.format("{}/{}", {directory, path});
}

// These set errno as they fail.
inline bool make_directory(const char* path) { return ::mkdir(path, 0777) == 0; }
inline bool replace_file(const char* from, const char* to) { return std::rename(from, to) == 0; }

/// Sets the time of a file's last change to now. It makes no file.
inline bool touch_file(const char* path) { return ::utimensat(AT_FDCWD, path, nullptr, 0) == 0; }

/// Makes `content` all that follows the first `offset` bytes of a file, which is new if and only if
/// `is_new`. Returns 0 or an errno.
GPUSCOPE_COLD inline int write_file_from(const char* path, bool is_new, i64 offset, text content) {
    int error = 0;
    with_own_descriptors([&] {
        open_file file(path, O_WRONLY | (is_new ? O_CREAT | O_EXCL : O_NOFOLLOW | O_NONBLOCK));
        if (!file || ::syscall(SYS_lseek, file.number(), offset, SEEK_SET) < 0) error = errno;
        if (!error) error = write_all(file.number(), content);
        const i64 end = offset + static_cast<i64>(content.size());
        if (!error && !is_new && ::syscall(SYS_ftruncate, file.number(), end) != 0) error = errno;
        if (!error) error = file.close();
    });
    return error;
}

inline void remove_file(const char* path) { ::unlink(path); }

}  // namespace os
GPUSCOPE_END_DETAIL
