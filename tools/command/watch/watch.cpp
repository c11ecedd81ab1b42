// Follows the reports in a directory, shows them, and keeps a file of metrics.
#include <algorithm>
#include <ctime>
#include <gpuscope/detail/output/text/page.hpp>
#include <set>
#include <thread>

#include "../io/files.hpp"
#include "../io/terminal.hpp"
#include "../merge/processes.hpp"
#include "../verbs.hpp"
#include "followed_file.hpp"

namespace gpuscope::command {

using namespace detail;
namespace fs = std::filesystem;
using states = followed_file::states;

namespace {

constexpr size_t usual_rows = 5;

constexpr metric is_live{"gpuscope_process_live",
                         "1 while a process's snapshots come, 0 once it has ended or is silent."};
constexpr metric census{"gpuscope_watched_processes",
                        "Reports in the watched directory, by the state of their process."};

constexpr std::pair<states, const char*> state_names[] = {
    {states::live, "live"}, {states::silent, "silent"}, {states::ended, "ended"}};

text time_of_day(arena& memory) {
    char printed[16] = {};
    const std::time_t now = std::time(nullptr);
    std::strftime(printed, sizeof printed, "%H:%M:%S", std::localtime(&now));
    return memory.copy(printed);
}

text describe_end(page& out, const report_values& report) {
    const process_row& process = report.processes[0];
    if (has_failed(report, process)) return "failed with _exit";
    if (!was_signalled(process) && process.ended_by != "exec") return "finished";
    return out.format("ended by {}", {out.fit(process.ended_by, 16)});
}

text describe_length(page& out, const interval& last, const report_values& report) {
    const text length = out.format("last {}", {out.duration(last.length_ns)});
    if (!last.measured_ns) {
        return out.format("{}: alive, with nothing new{}",
                          {length, report.window.empty()
                                       ? text()
                                       : out.format(" (window {})", {out.fit(report.window, 60)})});
    }
    if (!last.was_reset && last.is_wholly_measured()) return length;
    return out.format(last.was_reset ? "{}, {} since a reset" : "{}, {} of it measured",
                      {length, out.duration(last.measured_ns)});
}

/// On a screen that is drawn anew, the last window stays in view until the next.
std::string process_as_text(const followed_file& file, size_t most_rows, bool is_screen) {
    const report_values& report = file.latest->values;
    const process_row& process = report.processes[0];
    std::string printed;
    page out(printed);
    growing_list<text> parts;
    out.memory.append(parts, "{}, {}pid {} on {}",
                      {out.fit(command_of(process), 40),
                       process.rank ? out.format("rank {}, ", {*process.rank}) : text(),
                       process.pid, out.fit(process.host, 32)});
    if (file.state == states::ended) out.memory.append(parts, describe_end(out, report));
    if (file.state == states::silent) {
        out.memory.append(
            parts,
            process.next_snapshot_ns
                ? "silent for {}: killed, stopped or cut off from its file"
                : "silent for {}: it has had no scope or launch, takes no snapshots, or was killed",
            {out.duration(file.silence_ns())});
    } else if (file.last) {
        out.memory.append(parts, describe_length(out, *file.last, report));
    } else if (file.state == states::live) {
        out.memory.append(parts, "waiting for its next snapshot");
    }
    out.line("{}", {out.memory.join(parts, " | ")});
    if (file.state == states::silent || !file.last) return printed;
    if (!is_screen || file.last->measured_ns || !file.last_measured || report.window.empty())
        return printed + interval_as_text(*file.last, report, most_rows);
    out.line("The latest {} that was measured:", {out.duration(file.last_measured->measured_ns)});
    return printed + interval_as_text(*file.last_measured, report, most_rows);
}

class watcher {
public:
    explicit watcher(const watch_options& options)
        : options_(options), directory_(fs::u8path(options.directory)) {
        std::error_code error;
        if (!fs::is_directory(directory_, error)) {
            throw bad_input("{} {}; name the directory that the program has as GPUSCOPE_OUT",
                            {options.directory, fs::exists(directory_, error) ? "is not a directory"
                                                                              : "does not exist"});
        }
        scan();
    }

    void show_one_interval() {
        std::set<std::string> awaited;
        for (const auto& [name, file] : files_) {
            if (file.state == states::live) awaited.insert(name);
        }
        if (!awaited.empty() && stderr_is_terminal()) warn("waiting for the next snapshots");
        const auto is_awaited = [&](const auto& entry) {
            const auto& [name, file] = entry;
            return file.state == states::live && !file.last && awaited.count(name);
        };
        while (std::any_of(files_.begin(), files_.end(), is_awaited)) wait_and_scan();
        std::string printed = heading();
        for (const auto& [name, file] : files_) {
            if (file.latest && (file.state != states::ended || file.last))
                printed += '\n' + process_as_text(file, usual_rows, false);
        }
        write_to_stdout(printed);
        warn_of_problems();
    }

    [[noreturn]] void follow() {
        for (;; wait_and_scan()) {
            const size_t height = screen_height();
            height > 2 ? draw_screen(height) : append_news();
        }
    }

private:
    void wait_and_scan() {
        // A directory of thousands of old reports should not cost a core.
        std::this_thread::sleep_for(std::chrono::milliseconds(200 + files_.size() / 5));
        scan();
    }

    void scan() {
        std::map<std::string, followed_file> present;
        std::error_code error;
        for (fs::directory_iterator entry(directory_, error), end; !error && entry != end;
             entry.increment(error)) {
            const std::string name = entry->path().filename().u8string();
            std::error_code ignored;
            if (!is_report_name(name) || !entry->is_regular_file(ignored)) continue;
            auto known = files_.extract(name);
            (known ? present.insert(std::move(known)).position->second : present[name])
                .refresh(entry->path(), is_first_scan_);
        }
        if (error && is_first_scan_)
            throw bad_input("{} cannot be listed: {}", {options_.directory, error.message()});
        // A listing can miss a file that is being replaced.
        for (auto& [name, file] : files_) {
            if (!fs::is_regular_file(directory_ / fs::u8path(name), error)) continue;
            file.has_news = file.has_changed = false;
            present[name] = std::move(file);
        }
        files_ = std::move(present);
        if (options_.prometheus) save_metrics();
        is_first_scan_ = false;
    }

    size_t count(states state) const {
        size_t count = 0;
        for (const auto& [name, file] : files_) count += file.state == state;
        return count;
    }

    std::string census_in_words() const {
        arena memory;
        growing_list<text> parts;
        for (const auto& [state, name] : state_names) {
            if (count(state) || state == states::live)
                memory.append(parts, "{} {}", {count(state), name});
        }
        return std::string(memory.join(parts, ", ").view());
    }

    std::string heading() const {
        std::string printed;
        page out(printed);
        out.line("gpuscope watch | {} | {} | {}", {out.fit(string_view(options_.directory), 40),
                                                   time_of_day(out.memory), census_in_words()});
        if (!count(states::live)) {
            out.line(
                "No live process writes its snapshots here. Run one with GPUSCOPE=1 and "
                "GPUSCOPE_OUT set to this directory.");
        }
        return printed;
    }

    std::set<std::string> problems() const {
        std::set<std::string> all;
        if (!save_error_.empty()) all.insert(save_error_);
        for (const auto& [name, file] : files_) {
            if (!file.problem.empty()) all.insert(file.problem + "; it is left out");
        }
        return all;
    }

    /// Each once, for as long as it lasts.
    void warn_of_problems() {
        std::set<std::string> now = problems();
        for (const std::string& problem : now) {
            if (!told_.count(problem)) warn(string_view(problem));
        }
        told_ = std::move(now);
    }

    void append_news() {
        std::string news;
        for (const auto& [name, file] : files_) {
            if (file.has_news && file.latest)
                news += '\n' + process_as_text(file, usual_rows, false);
        }
        const std::string counts = census_in_words();
        if (!news.empty() || counts != shown_) write_to_stdout(heading() + news + '\n');
        shown_ = counts;
        warn_of_problems();
    }

    std::string screen_with(size_t most_rows) const {
        std::string screen = heading();
        for (const auto& [state, state_name] : state_names) {
            for (const auto& [name, file] : files_) {
                if (file.state != state || !file.latest) continue;
                if (most_rows) screen += '\n';
                screen += process_as_text(file, state == states::live ? most_rows : 0, true);
            }
        }
        page out(screen);
        for (const std::string& problem : problems()) out.line("{}", {problem});
        return screen;
    }

    void draw_screen(size_t height) {
        const auto lines_in = [](const std::string& screen) {
            return static_cast<size_t>(std::count(screen.begin(), screen.end(), '\n'));
        };
        std::string screen;
        for (const size_t most_rows : {2 * usual_rows, usual_rows, size_t{2}, size_t{0}}) {
            screen = screen_with(most_rows);
            if (lines_in(screen) < height) break;
        }
        if (screen == shown_) return;
        shown_ = screen;
        // Lines are written over, since clearing the screen first makes it flicker. They are cut at
        // its edge, since one that wrapped would push the top out of view.
        std::string drawn = "\x1b[H\x1b[?7l";
        const size_t lines = lines_in(screen), shown = lines < height ? lines : height - 2;
        for (size_t line = 0, at = 0; line < shown; ++line) {
            const size_t end = screen.find('\n', at);
            drawn.append(screen, at, end - at).append("\x1b[K\n");
            at = end + 1;
        }
        if (shown < lines)
            format_to(drawn, "... and {} more lines; --once prints all\x1b[K\n", {lines - shown});
        write_to_stdout(drawn + "\x1b[?7h\x1b[J");
    }

    void save_metrics() {
        std::error_code ignored;
        metric_set own(
            label("directory", string_view(fs::absolute(directory_, ignored).u8string())));
        for (const auto& [state, name] : state_names)
            own.add(census, label("state", name), static_cast<double>(count(state)));
        const std::string counts = in_text_format({&own});
        const bool has_changed = counts != saved_counts_ || !save_error_.empty() ||
                                 std::any_of(files_.begin(), files_.end(), [](const auto& entry) {
                                     return entry.second.has_changed;
                                 });
        if (!has_changed) return;

        std::vector<metric_set*> sets;
        std::set<std::pair<std::string, size_t>> taken;
        // Those that have been written before keep their numbers.
        for (const bool is_new : {false, true}) {
            for (auto& [name, file] : files_) {
                if (!file.metrics || file.metrics->was_written() == is_new) continue;
                metric_set& set = *file.metrics;
                while (!taken.emplace(set.labels(), set.namesake()).second)
                    set.set_namesake(set.namesake() + 1);
                set.replace(is_live, file.state == states::live ? 1 : 0);
                sets.push_back(&set);
            }
        }
        try {
            write_file(*options_.prometheus, counts + in_text_format(sets), {});
            saved_counts_ = counts;
            save_error_.clear();
        } catch (const bad_input& cause) {
            // A disk that is full for a while should not end the watch.
            if (is_first_scan_ || options_.once) throw;
            save_error_ = cause.what();
        }
    }

    const watch_options& options_;
    fs::path directory_;
    std::map<std::string, followed_file> files_;
    bool is_first_scan_ = true;
    std::string shown_, saved_counts_, save_error_;
    std::set<std::string> told_;
};

}  // namespace

int run_watch(const watch_options& options) {
    watcher watching(options);
    if (!options.once) watching.follow();
    watching.show_one_interval();
    return 0;
}

}  // namespace gpuscope::command
