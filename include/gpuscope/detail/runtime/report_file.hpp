// This process's report in GPUSCOPE_OUT.
#pragma once

#include "file_names.hpp"

GPUSCOPE_BEGIN_DETAIL

class report_file {
public:
    /// Empty until the first write has succeeded.
    text path() const { return path_; }

    /// Returns 0 or an errno.
    GPUSCOPE_COLD int write(text directory, const process_row& process, text content) {
        arena scratch;
        if (const int error = os::make_directories(scratch, directory)) return error;
        if (!path_.empty()) return os::publish_file(path_.data(), temporary_.data(), content, true);

        int error = EEXIST;
        for (int number = 1; error == EEXIST && number <= max_namesakes; ++number) {
            const text stem = file_stem(scratch, process, number);
            const text path =
                os::path_in(scratch, directory, scratch.format("{}.gpuscope.json", {stem}));
            const text temporary =
                os::path_in(scratch, directory, scratch.format(".{}.tmp", {stem}));
            error = os::publish_file(path.data(), temporary.data(), content, false);
            if (error) continue;
            temporary_ = memory_.copy(temporary);
            path_ = memory_.copy(path);
        }
        return error;
    }

private:
    arena memory_;
    text path_;
    text temporary_;
};

GPUSCOPE_END_DETAIL
