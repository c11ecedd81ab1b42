// All that gpuscope says to the user: on standard error, or in a file where nobody would see that.
#pragma once

#include "../base/unicode.hpp"
#include "../platform/error_stream.hpp"
#include "../platform/process.hpp"
#include "../platform/threads.hpp"
#include "file_names.hpp"

GPUSCOPE_BEGIN_DETAIL

constexpr i64 write_limit = 2 * second;

/// Output goes through a thread of ours, where a broken pipe raises no signal and a full one holds
/// up only that thread.
GPUSCOPE_COLD inline void run_off_host_thread(os::task work, i64 limit) {
    if (os::run_on_thread(work, limit) == os::outcome::no_thread) work.run(work.subject);
}

class voice {
public:
    voice(const process_row& process, text directory) : process_(process), directory_(directory) {}

    /// From any thread.
    GPUSCOPE_COLD void tell(text message) {
        struct letter {
            voice& from;
            std::string content;
        };
        const auto deliver = [](void* erased) {
            auto* const own = static_cast<letter*>(erased);
            own->from.write(string_view(own->content));
            delete own;
        };
        run_off_host_thread({deliver, new letter{*this, std::string(message.view())}}, write_limit);
    }

    GPUSCOPE_COLD void say(const char* pattern, format_args args = {}) {
        arena scratch;
        tell(scratch.format("gpuscope: {}\n", {printable(scratch, scratch.format(pattern, args))}));
    }

    /// From a thread of ours.
    GPUSCOPE_COLD void write(text message) {
        if (os::error_stream::has_reader()) return errors_.write(message);
        const os::lock held(mutex_);
        for (const text directory : {directory_, os::variable_or_empty("TEMP")}) {
            if (file_.descriptor < 0 && !directory.empty())
                file_.create(memory_, directory, process_, ".gpuscope.txt");
        }
        if (file_.descriptor >= 0) os::write_all(file_.descriptor, message);
    }

private:
    const process_row& process_;
    text directory_;
    os::error_stream errors_;
    os::mutex mutex_;
    arena memory_;
    growing_file file_;
};

GPUSCOPE_END_DETAIL
