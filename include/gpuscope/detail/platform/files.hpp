#pragma once

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../base/arena.hpp"
#include "../base/strings.hpp"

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

inline bool matches_glob(const char* pattern, const char* name) {
    return ::fnmatch(pattern, name, 0) == 0;
}

/// With links followed; `path` itself when that fails.
GPUSCOPE_COLD inline text real_path(arena& memory, const char* path) {
    char resolved[4096];
    return memory.copy(::realpath(path, resolved) ? resolved : path);
}

GPUSCOPE_COLD inline text absolute_path(arena& memory, text path) {
    char directory[4096];
    if (starts_with(path, "/") || !::getcwd(directory, sizeof directory)) return memory.copy(path);
    return memory.format("{}/{}", {directory, path});
}

/// Makes `path` and its parents. Returns 0 or an errno.
GPUSCOPE_COLD inline int make_directories(arena& memory, text path) {
    for (size_t end = 1; end <= path.size(); ++end) {
        if (end != path.size() && path.data()[end] != '/') continue;
        const char* const parent = memory.copy(slice(path, 0, end)).data();
        if (!exists(parent) && ::mkdir(parent, 0777) != 0 && errno != EEXIST) return errno;
    }
    return 0;
}

/// Returns 0 or an errno. Call it from one of our threads, where SIGPIPE is blocked.
GPUSCOPE_COLD inline int write_all(int file, text content) {
    while (!content.empty()) {
        const ssize_t written = ::write(file, content.data(), content.size());
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) content = slice(content, static_cast<size_t>(written));
    }
    return 0;
}

/// Standard error, unless the program started without one: its number then goes to the first file
/// that the program opens.
class error_stream {
public:
    error_stream() : was_open_(::fcntl(STDERR_FILENO, F_GETFD) != -1) {}

    void write(text content) const {
        if (was_open_) write_all(STDERR_FILENO, content);
    }

private:
    bool was_open_;
};

/// Puts `content` at `path` in one step, so that no reader sees half of it. Unless `replace` is
/// set, an existing file is kept and the result is EEXIST. Returns 0 or an errno.
GPUSCOPE_COLD inline int publish_file(const char* path, const char* temporary, text content,
                                      bool replace) {
    const int file = ::open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) return errno;
    int error = write_all(file, content);
    if (::close(file) != 0 && !error) error = errno;
    // Whoever else wants `path` needs `temporary` first, and that is ours until the rename.
    if (!error && !replace && exists(path)) error = EEXIST;
    if (!error && std::rename(temporary, path) != 0) error = errno;
    if (error) ::unlink(temporary);
    return error;
}

inline text describe_errno(int error) { return std::strerror(error); }

}  // namespace os
GPUSCOPE_END_DETAIL
