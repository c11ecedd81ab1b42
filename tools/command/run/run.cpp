#include "../verbs.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <gpuscope/detail/abi/slot.hpp>
#include <gpuscope/detail/core/settings.hpp>
#include <gpuscope/detail/descriptors.hpp>
#include <gpuscope/detail/platform/guard.hpp>
#include <gpuscope/detail/platform/process.hpp>
#include <gpuscope/detail/report/units.hpp>
#include <gpuscope/detail/runtime/identity.hpp>

#include "../io/child_process.hpp"
#include "../io/files.hpp"
#include "../report/views.hpp"
#include "scratch_directory.hpp"

namespace gpuscope::command {
namespace {

using namespace detail;
namespace fs = std::filesystem;

class environment {
public:
    void follow(const run_options& options) {
        const text inherited = os::variable_or_empty("GPUSCOPE");
        std::string mode(os::means_on(inherited.data()) ? inherited.view() : "1");
        for (const auto& [wanted, word] :
             {std::pair{options.counters || options.metrics, ",counters"},
              {options.telemetry, ",telemetry"},
              {options.trace, ",trace"},
              {options.sync, ",sync"},
              {options.quiet, ",quiet"}}) {
            if (wanted) mode += word;
        }
        os::set_variable("GPUSCOPE", mode.c_str());
        for (const auto& [value, name] : {std::pair{&options.out, "GPUSCOPE_OUT"},
                                          {&options.filter, "GPUSCOPE_FILTER"},
                                          {&options.metrics, "GPUSCOPE_METRICS"},
                                          {&options.window, "GPUSCOPE_WINDOW"},
                                          {&options.interval, "GPUSCOPE_INTERVAL"}}) {
            if (*value) os::set_variable(name, (*value)->c_str());
        }
        if (!os::variable("GPUSCOPE_INTERVAL")) os::set_variable("GPUSCOPE_INTERVAL", "1");
        if (const text id = find_run_id(memory_, find_job_place()); !id.empty())
            os::set_variable(run_id_variable, id.data());

        // So that a child in another directory writes to the same place.
        raw_settings raw{
            "1", os::variable_or_empty("GPUSCOPE_OUT"), {}, {}, {}, os::home_directory()};
        const text out = parse_settings(memory_, raw).out;
        if (!out.empty()) os::set_variable("GPUSCOPE_OUT", os::absolute_path(memory_, out).data());
    }

    void inject(const fs::path& scratch) {
        text library = library_file(memory_);
        if (!os::exists(library.data()))
            throw bad_input("run needs {}, which is not installed beside this command", {library});
        // The loaders' lists have no way to quote.
        if (!os::on_windows && library.view().find_first_of(" :") != npos) {
            if (scratch.empty()) throw bad_input("cannot preload {}: rename its folder", {library});
            fs::create_symlink(library.view(), scratch / "libgpuscope.so");
            library = memory_.copy(string_view((scratch / "libgpuscope.so").u8string()));
        }
        // No file can be made below a file.
        os::set_variable("GPUSCOPE_RUN",
                         scratch.empty() ? library.data() : scratch.u8string().c_str());
        for (const backend_descriptor& backend : backend_descriptors) {
            const char* const name = backend.injection_variable;
            if (name && backend.injects_several) add(name, library, os::list_separator);
            if (name && !backend.injects_several)
                claim(name, library, memory_.format("{} work is not traced", {backend.title}));
        }
        claim("NVTX_INJECTION64_PATH", library, "NVTX ranges do not become scopes");
        if (os::on_windows) return;
        // Kokkos aborts if its old variable and its new one differ.
        claim(os::variable_or_empty("KOKKOS_PROFILE_LIBRARY").empty() ? "KOKKOS_TOOLS_LIBS"
                                                                      : "KOKKOS_PROFILE_LIBRARY",
              library, "Kokkos' regions and loops do not become scopes");
        // Not every vendor has such a variable. The address sanitizer ends a program in which any
        // library is loaded before it.
        add("LD_PRELOAD", for_every_platform(library), ":");
        if (!contains(os::variable_or_empty("ASAN_OPTIONS"), "verify_asan_link_order"))
            add("ASAN_OPTIONS", "verify_asan_link_order=0", ":");
    }

private:
    /// See by_platform.cmake. Only a machine that can run 32-bit programs needs it.
    text for_every_platform(text library) {
        const text folder = memory_.format("{}/gpuscope", {directory_of(library)});
        if (!os::exists("/lib/ld-linux.so.2") || !os::exists(folder.data())) return library;
        return memory_.format("{}/$PLATFORM/{}", {folder, GPUSCOPE_LIBRARY_NAME});
    }

    void add(const char* name, text entry, const char* separator) {
        const text others = os::variable_or_empty(name);
        if (contains(others, entry)) return;
        os::set_variable(
            name,
            memory_.format("{}{}{}", {others, others.empty() ? "" : separator, entry}).data());
    }

    /// For a variable that names one tool.
    void claim(const char* name, text library, text effect) {
        const text other = os::variable_or_empty(name);
        if (other.empty()) return os::set_variable(name, library.data());
        if (names_our_library(other)) return;
        warn(
            memory_.format("{} is {} and stays so; {} unless you unset it", {name, other, effect}));
    }

    arena memory_;
};

struct last_snapshot {
    loaded_report report;
    std::chrono::nanoseconds age;
};

/// Those of processes that never printed a summary, the program's own first.
std::vector<last_snapshot> last_snapshots(const fs::path& scratch, std::int64_t pid) {
    std::vector<last_snapshot> snapshots;
    const auto now = fs::file_time_type::clock::now();
    std::error_code gone;
    for (const fs::directory_entry& entry : fs::directory_iterator(scratch, gone)) {
        try {
            if (entry.path().extension() != ".json" ||
                !fs::is_regular_file(entry.symlink_status(gone)))
                continue;
            const auto written = std::min(now, entry.last_write_time(gone));
            if (!gone) snapshots.push_back({load_report(entry.path().u8string()), now - written});
        } catch (const bad_input&) {  // its process has finished meanwhile
        }
    }
    std::stable_partition(snapshots.begin(), snapshots.end(), [&](const last_snapshot& each) {
        return each.report.values.processes[0].pid == pid;
    });
    return snapshots;
}

void explain(const run_options& options, const foreground_result& result, const fs::path& scratch) {
    constexpr size_t max_shown = 3;
    arena memory;
    const text program = file_name_of(string_view(options.program[0]));
    if (!result.error.empty())
        return warn(memory.format("cannot start {}: {}", {options.program[0], result.error}));
    if (is_death(result.how)) warn(memory.format("{} {}", {program, describe(result.how)}));
    if (options.quiet || scratch.empty()) return;

    const std::vector<last_snapshot> snapshots = last_snapshots(scratch, result.pid);
    for (size_t i = 0; i < snapshots.size() && i < max_shown; ++i) {
        const report_values& values = snapshots[i].report.values;
        warn(memory.format(
            "{}, pid {}, has printed no summary. This is its last snapshot, written {} ago:",
            {values.processes[0].program, values.processes[0].pid,
             units(memory).duration(snapshots[i].age.count())}));
        std::fputs(summary_of(values).c_str(), stderr);
    }
    if (snapshots.size() > max_shown)
        warn(memory.format("{} more processes have printed none; --out keeps every snapshot",
                           {snapshots.size() - max_shown}));
    // Only for a person: a script gets exactly the program's own output.
    if (stderr_is_terminal() && !fs::exists(scratch / "active"))
        warn(memory.format(
            "no GPU work or scope was seen in {}; gpuscope doctor shows what can be measured here",
            {program}));
}

}  // namespace

void run_program(const run_options& options) {
    foreground_result result;
    {
        const scratch_directory scratch;
        environment variables;
        variables.follow(options);
        variables.inject(scratch.path());
        result = run_in_foreground(options.program);
        guarded([&] { explain(options, result, scratch.path()); });
    }
    end_like(result.how);
}

}  // namespace gpuscope::command
