// This process's file in GPUSCOPE_OUT.
#pragma once

#include "../../report.hpp"
#include "../platform/files.hpp"

GPUSCOPE_BEGIN_DETAIL

class report_file {
public:
    /// Resolves `directory` now, since the program may change its working directory.
    GPUSCOPE_COLD void choose(text directory, const process_row& process) {
        if (directory.empty()) return;
        directory_ = os::absolute_path(memory_, directory);
        stem_ = memory_.format("{}-{}-{}-{}",
                               {portable(process.program, '_'), portable(process.host, '_'),
                                process.pid, portable(process.start, '\0')});
    }

    bool wanted() const { return !directory_.empty(); }
    text directory() const { return directory_; }
    /// Empty until the first write has succeeded.
    text path() const { return path_; }

    /// Returns 0 or an errno.
    GPUSCOPE_COLD int write(text content) {
        arena scratch;
        if (const int error = os::make_directories(scratch, directory_)) return error;
        if (!path_.empty()) return os::publish_file(path_.data(), temporary_.data(), content, true);

        // Containers can share a host name, a process id and a second.
        constexpr int max_namesakes = 1000;
        int error = EEXIST;
        for (int number = 1; error == EEXIST && number <= max_namesakes; ++number) {
            const text name = number == 1 ? stem_ : scratch.format("{}_{}", {stem_, number});
            const text path = scratch.format("{}/{}.gpuscope.json", {directory_, name});
            const text temporary = scratch.format("{}/.{}.tmp", {directory_, name});
            error = os::publish_file(path.data(), temporary.data(), content, false);
            if (error) continue;
            temporary_ = memory_.copy(temporary);
            path_ = memory_.copy(path);
        }
        return error;
    }

private:
    /// With `filler`, or nothing if that is NUL, for what some file system would not take.
    GPUSCOPE_COLD text portable(text part, char filler) {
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
        return memory_.copy(kept);
    }

    arena memory_;
    text directory_;
    text stem_;
    text path_;
    text temporary_;
};

GPUSCOPE_END_DETAIL
