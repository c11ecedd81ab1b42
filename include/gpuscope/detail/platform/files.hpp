#pragma once

#include <cerrno>
#include <cstring>

#include "lock.hpp"
#include "system.hpp"

#if defined(_WIN32)
#include "windows/files.hpp"
#else
#include "linux/files.hpp"
#endif

GPUSCOPE_BEGIN_DETAIL
namespace os {

GPUSCOPE_COLD inline text path_in(arena& memory, text directory, text name) {
    return memory.format(on_windows ? "{}\\{}" : "{}/{}", {directory, name});
}

/// Makes `path` and its parents. Returns 0 or an errno.
GPUSCOPE_COLD inline int make_directories(arena& memory, text path) {
    const char* const own = memory.copy(path).data();
    if (exists(own)) return 0;
    const text parent = directory_of(path);
    if (!parent.empty() && parent.size() < path.size()) make_directories(memory, parent);
    return make_directory(own) || errno == EEXIST ? 0 : errno;
}

/// Puts `content` at `path` in one step, so that no reader sees half of it. Unless `replace` is
/// set, an existing file is kept and the result is EEXIST. Returns 0 or an errno.
GPUSCOPE_COLD inline int publish_file(const char* path, const char* temporary, text content,
                                      bool replace) {
    // ExitProcess may have ended a thread of ours in the middle of the same step.
    const bool is_left_over = replace && in_teardown() && exists(temporary);
    int error = write_file_from(temporary, !is_left_over, 0, content);
    if (error == EEXIST) return error;
    // Whoever else wants `path` needs `temporary` first, and that is ours until the rename.
    if (!error && !replace && exists(path)) error = EEXIST;
    if (!error && !replace_file(temporary, path)) error = errno;
    if (error) remove_file(temporary);
    return error;
}

inline text describe_errno(int error) {
    GPUSCOPE_ALLOW_C_LIBRARY
    return std::strerror(error);
}

}  // namespace os
GPUSCOPE_END_DETAIL
