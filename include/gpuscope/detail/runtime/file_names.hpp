// What this process calls its files.
#pragma once

#include "../../report.hpp"
#include "../platform/files.hpp"

GPUSCOPE_BEGIN_DETAIL

/// With `filler`, or nothing if that is NUL, for what some file system would not take.
GPUSCOPE_COLD inline text portable_name(arena& memory, text part, char filler) {
    std::string kept;
    for (const char c : slice(part, 0, 64).view()) {
        const bool plain =
            (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (plain || (filler && (c == '-' || (c == '.' && !kept.empty())))) {
            kept += c;
        } else if (filler) {
            kept += filler;
        }
    }
    return memory.copy(kept);
}

/// Containers can share a host name, a process id and a second, so names are tried by `number`.
constexpr int max_namesakes = 1000;

GPUSCOPE_COLD inline text file_stem(arena& memory, const process_row& process, int number) {
    return memory.format(
        number == 1 ? "{}-{}-{}-{}" : "{}-{}-{}-{}_{}",
        {portable_name(memory, process.program, '_'), portable_name(memory, process.host, '_'),
         process.pid, portable_name(memory, process.start, '\0'), number});
}

/// A file that is written bit by bit, and stays open.
struct growing_file {
    /// Returns 0 or an errno.
    GPUSCOPE_COLD int create(arena& memory, text directory, const process_row& process,
                             const char* ending) {
        int error = os::make_directories(memory, directory);
        for (int number = 1; !error && descriptor < 0; ++number) {
            path = os::path_in(memory, directory,
                               memory.format("{}{}", {file_stem(memory, process, number), ending}));
            descriptor = os::create_new_file(path.data());
            if (descriptor < 0 && (errno != EEXIST || number == max_namesakes)) error = errno;
        }
        return error;
    }

    text path;
    int descriptor = -1;
};

GPUSCOPE_END_DETAIL
