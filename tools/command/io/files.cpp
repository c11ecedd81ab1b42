#include "files.hpp"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <gpuscope/detail/base/strings.hpp>
#include <gpuscope/detail/base/unicode.hpp>
#include <set>

#include "repeated_reports.hpp"

#if defined(_WIN32)
#include <io.h>
#else
#include <unistd.h>
#endif

namespace gpuscope::command {

using namespace detail;
namespace fs = std::filesystem;

namespace {

std::string last_error() { return std::generic_category().message(errno); }

std::string read_bytes(const fs::path& path) {
    const auto check_size = [](std::uintmax_t size) {
        if (size <= max_report_bytes) return;
        throw bad_input("is too large: the limit is {} MiB", {max_report_bytes >> 20U});
    };
    std::error_code error;
    if (fs::is_directory(path, error)) throw bad_input("is a directory");
    std::string bytes;
    if (const std::uintmax_t size = fs::file_size(path, error); !error) {
        check_size(size);
        bytes.reserve(static_cast<size_t>(size));
    }
    std::ifstream file(path, std::ios::binary);
    if (!file) throw bad_input("cannot be opened: {}", {last_error()});
    // In pieces, since a pipe has no size.
    for (char piece[1U << 14U]; file.read(piece, sizeof piece) || file.gcount();) {
        check_size(bytes.size() + static_cast<size_t>(file.gcount()));
        bytes.append(piece, static_cast<size_t>(file.gcount()));
    }
    if (file.bad()) throw bad_input("cannot be read: {}", {last_error()});
    return bytes;
}

/// In any letter case.
bool has_suffix(string_view name, text suffix) {
    return name.size() >= suffix.size() &&
           equal_but_for_case(name.substr(name.size() - suffix.size()), suffix);
}

/// What GPUSCOPE_OUT wrote there; in a directory without such names, its JSON files.
std::set<std::string> reports_in(const fs::path& directory) {
    std::set<std::string> reports, other_json;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
        const std::string path = entry.path().u8string();
        std::error_code ignored;
        if (entry.path().filename().u8string()[0] == '.' || entry.is_other(ignored) ||
            entry.is_directory(ignored) || has_suffix(path, ".trace.json")) {
            continue;
        }
        if (has_suffix(path, ".json"))
            (is_report_name(entry.path().filename().u8string()) ? reports : other_json)
                .insert(path);
    }
    if (error) throw bad_input("{} cannot be listed: {}", {directory.u8string(), error.message()});
    if (reports.empty() && other_json.empty()) {
        throw bad_input(
            "{} holds no report (*.gpuscope.json); run the program with GPUSCOPE=1 and "
            "GPUSCOPE_OUT set to it",
            {directory.u8string()});
    }
    return reports.empty() ? other_json : reports;
}

std::vector<std::string> files_named(const std::vector<std::string>& arguments) {
    std::vector<std::string> files;
    std::set<std::string> seen;
    for (const std::string& argument : arguments) {
        std::error_code error;
        const fs::path path = fs::u8path(argument);
        for (const std::string& file :
             fs::is_directory(path, error) ? reports_in(path) : std::set<std::string>{argument}) {
            const fs::path real = fs::canonical(fs::u8path(file), error);
            if (error || seen.insert(real.u8string()).second) files.push_back(file);
        }
    }
    return files;
}

class progress_line {
public:
    explicit progress_line(size_t total)
        : total_(total), shown_(total > 1 && stderr_is_terminal()) {}
    progress_line(const progress_line&) = delete;
    progress_line& operator=(const progress_line&) = delete;

    ~progress_line() {
        if (width_) std::fprintf(stderr, "\r%*s\r", width_, "");
    }

    void show(size_t number) {
        const auto now = std::chrono::steady_clock::now();
        if (!shown_ || (now < due_ && number != total_)) return;
        due_ = now + std::chrono::milliseconds(100);
        width_ = std::fprintf(stderr, "\rReading report %zu of %zu", number, total_);
    }

private:
    size_t total_;
    bool shown_;
    int width_ = 0;
    std::chrono::steady_clock::time_point due_;
};

bool is_a_programs_report(const std::string& path) {
    try {
        return !is_merged(load_report(path).values);
    } catch (const bad_input&) {
        return false;
    }
}

bool write_whole(const fs::path& path, string_view content) {
    std::ofstream file(path, std::ios::binary);
    file.write(content.data(), static_cast<std::streamsize>(content.size()));
    file.close();
    return !file.fail();
}

}  // namespace

bool stderr_is_terminal() {
#if defined(_WIN32)
    return _isatty(_fileno(stderr)) != 0;
#else
    return isatty(STDERR_FILENO) != 0;
#endif
}

bool is_report_name(string_view name) {
    return has_suffix(name, ".gpuscope.json") && name[0] != '.';
}

loaded_report load_report(const std::string& path) {
    try {
        loaded_report loaded = parse_report(read_bytes(fs::u8path(path)));
        loaded.path = path;
        return loaded;
    } catch (const bad_input& cause) {
        throw bad_input("{} {}", {path, cause.what()});
    } catch (const std::bad_alloc&) {
        throw bad_input("memory ran out while {} was read", {path});
    }
}

std::vector<loaded_report> load_reports(const std::vector<std::string>& arguments) {
    const std::vector<std::string> files = files_named(arguments);
    std::vector<loaded_report> reports;
    {
        progress_line progress(files.size());
        for (const std::string& file : files) {
            progress.show(reports.size() + 1);
            reports.push_back(load_report(file));
        }
    }
    return without_repeats(std::move(reports));
}

void write_file(const std::string& path, string_view content,
                const std::vector<loaded_report>& inputs) {
    const auto refuse = [&](const std::string& cause) {
        throw bad_input("{} cannot be written: {}", {path, cause});
    };
    std::error_code error;
    fs::path target = fs::u8path(path);
    for (const loaded_report& input : inputs) {
        if (fs::equivalent(target, fs::u8path(input.path), error))
            refuse("it is one of the reports being read; choose another name");
    }
    if (fs::is_directory(target, error)) refuse("it is a directory; name a file");
    if (fs::is_other(target, error)) {  // a pipe or a device, which must not be replaced
        if (!write_whole(target, content)) refuse(last_error());
        return;
    }
    // As in "merge -o job/*.json", where the output's name was forgotten.
    if (is_a_programs_report(path)) refuse("it is a program's own report; choose another name");
    if (fs::path linked = fs::canonical(target, error); !error) target = std::move(linked);
    const auto ticks = std::chrono::steady_clock::now().time_since_epoch().count();
    const fs::path temporary =
        target.parent_path() / (".gpuscope-" + std::to_string(ticks) + ".tmp");
    if (write_whole(temporary, content)) {
        fs::rename(temporary, target, error);
        if (!error) return;
    } else {
        error.assign(errno, std::generic_category());
    }
    const std::string cause = error.message();
    fs::remove(temporary, error);
    refuse(cause);
}

void write_to_stdout(string_view content) {
    if (std::fwrite(content.data(), 1, content.size(), stdout) != content.size() ||
        std::fflush(stdout) != 0) {
        throw bad_input("standard output cannot be written: {}", {last_error()});
    }
}

void warn(text message) {
    arena memory;
    std::fputs(memory.format("gpuscope: {}\n", {printable(memory, message)}).data(), stderr);
}

}  // namespace gpuscope::command
