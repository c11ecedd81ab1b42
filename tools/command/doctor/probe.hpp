// A probe runs in a child of `doctor`. It announces each step before taking it, so that a crash or
// a hang can be placed, and ends with one result. Both are lines of JSON.
#pragma once

#include <gpuscope/detail/base/arena.hpp>
#include <gpuscope/detail/core/settings.hpp>
#include <gpuscope/report.hpp>
#include <string>
#include <vector>

namespace gpuscope::command {

/// Its texts live in `probe_memory()`.
struct probe_result {
    /// Absent when the capability works.
    maybe<reason> why;
    /// Versions and paths, for the bug report.
    list<text> details;
    list<text> devices;
    text note;
};

detail::arena& probe_memory();
void announce(const std::string& step);

probe_result failure(const char* code, text cause, text evidence, text effect, text remedy);

/// Starts libgpuscope in this process, to check that capability. Holds a reason if it cannot.
probe_result start_gpuscope(text backend, text capability);

/// Ends the run, and returns what the report says of it. With `expect_work`, the capability must
/// have been used successfully.
probe_result finish_gpuscope(text backend, text capability, bool expect_work);

/// For a probe that opens a vendor's library itself: `mode`, and the user's library path.
detail::settings probe_settings(text mode);

/// `part` is "driver", "library", "tracing", "kernels", "counters" or "telemetry".
using probe_function = probe_result(text part, std::size_t device);
inline probe_function* probes_by_descriptor[std::size(detail::backend_descriptors)];

/// Call it from the initialiser of a variable in the probe's file.
template <class Probe>
bool register_probe(const char* backend) noexcept {
    const auto place = detail::find_backend(backend) - detail::backend_descriptors;
    probes_by_descriptor[place] = [](text part, std::size_t device) {
        return part == "driver" ? Probe().driver() : Probe().use(part, device);
    };
    return true;
}

int run_probe(const std::string& name, int device);

}  // namespace gpuscope::command

GPUSCOPE_BEGIN_DETAIL
GPUSCOPE_ROW(command::probe_result, GPUSCOPE_FIELD(why, optional), GPUSCOPE_FIELD(details, plain),
             GPUSCOPE_FIELD(devices, plain), GPUSCOPE_FIELD(note, plain));
GPUSCOPE_END_DETAIL
