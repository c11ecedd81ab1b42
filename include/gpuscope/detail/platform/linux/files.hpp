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
    const int file = ::open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return {};
    for (ssize_t got = 0; (got = ::read(file, content + size, sizeof content - size)) > 0;) {
        size += static_cast<size_t>(got);
    }
    ::close(file);
    return memory.copy({content, size});
}

/// The paths that match a shell pattern, in order.
GPUSCOPE_COLD inline list<text> find_files(arena& memory, const char* pattern) {
    list<text> paths;
    glob_t matches{};
    if (::glob(pattern, 0, nullptr, &matches) == 0) {
        for (size_t i = 0; i < matches.gl_pathc; ++i) {
            memory.append(paths, memory.copy(matches.gl_pathv[i]));
        }
    }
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

// These five set errno as they fail.
inline bool make_directory(const char* path) { return ::mkdir(path, 0777) == 0; }
inline bool replace_file(const char* from, const char* to) { return std::rename(from, to) == 0; }
inline int create_new_file(const char* path) {
    return ::open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}
inline i64 write_some(int file, text content) {
    return ::write(file, content.data(), content.size());
}
inline bool close_file(int file) { return ::close(file) == 0; }

inline void remove_file(const char* path) { ::unlink(path); }

}  // namespace os
GPUSCOPE_END_DETAIL
