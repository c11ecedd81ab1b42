// Finds and opens the driver and a CUPTI that suits it.
#pragma once

#include "../platform/libraries.hpp"
#include "facts.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

struct libraries {
    driver_api driver;
    cupti_api cupti;
    library_facts facts;

    GPUSCOPE_COLD const char* driver_code_name(int code) const {
        const char* name = nullptr;
        if (!driver.get_error_name || driver.get_error_name(code, &name) != 0) return nullptr;
        return name;
    }

    /// The names are static strings of libraries that are never closed.
    GPUSCOPE_COLD failure driver_failure(text call, int code) const {
        const char* const name = driver_code_name(code);
        return {call, code, name ? name : ""};
    }

    GPUSCOPE_COLD failure cupti_failure(text call, int code) const {
        const char* name = nullptr;
        const bool named = cupti.get_result_name && cupti.get_result_name(code, &name) == 0 && name;
        return {call, code, named ? name : ""};
    }
};

class loader {
public:
    static constexpr int oldest_major = 12;
    static constexpr int newest_major = 13;

    loader(arena& memory, list<text> library_path, libraries& result)
        : memory_(memory), library_path_(library_path), result_(result), facts_(result.facts) {}

    /// Makes no call that initialises CUDA. False unless the driver answers.
    GPUSCOPE_COLD bool open_driver() {
        modules_ = os::loaded_modules(memory_);
        const text runtime = after(os::find_module(modules_, "libcudart"), ".so.");
        facts_.runtime_major = runtime.empty()
                                   ? os::nvcc_major_in_process()
                                   : static_cast<int>(*parse_integer(slice(runtime, 0, 2)));

        os::library driver = os::library::loaded("libcuda.so.1");
        facts_.driver_was_loaded = static_cast<bool>(driver);
        for (const text directory : library_path_) {
            const text path = memory_.format("{}/libcuda.so.1", {directory});
            if (!driver && os::exists(path.data())) {
                driver = os::library::open(memory_, path.data(), facts_.driver_error);
            }
        }
        if (!driver && facts_.driver_error.empty()) {
            driver = os::library::open(memory_, "libcuda.so.1", facts_.driver_error);
        }
        if (!driver) return false;

#define GPUSCOPE_RESOLVE(symbol, member, parameters) driver.resolve(result_.driver.member, #symbol);
        GPUSCOPE_DRIVER_FUNCTIONS(GPUSCOPE_RESOLVE)
#undef GPUSCOPE_RESOLVE
        if (!result_.driver.get_version) {
            facts_.driver_error = "libcuda.so.1 has no cuDriverGetVersion";
            return false;
        }
        facts_.driver_path = path_of(driver, "cuDriverGetVersion");
        const int code = result_.driver.get_version(&facts_.driver_version);
        if (code == driver_code::success) return true;
        facts_.driver_version = 0;
        facts_.driver_failure = result_.driver_failure("cuDriverGetVersion", code);
        return false;
    }

    /// Call only after `open_driver` has succeeded: without a driver, the first call into
    /// CUPTI 13.2 overflows the stack. For the same reason a CUPTI of a later major than the
    /// driver's is never called.
    GPUSCOPE_COLD bool open_cupti() {
        list_directories();
        const int first = preferred_major();
        const int majors[] = {first, oldest_major + newest_major - first};
        if (cupti_is_in_process()) return reuse_loaded_cupti(majors);

        for (const text directory : library_path_) {
            for (const int major : majors) {
                if (try_directory(directory, major)) return true;
            }
        }
        for (const int major : majors) {
            if (!runtime_directory_.empty() && try_directory(runtime_directory_, major))
                return true;
            if (try_system_search(major)) return true;
            for (const text directory : usual_directories_) {
                if (try_directory(directory, major)) return true;
            }
        }
        note_other_releases(library_path_);
        note_other_releases(usual_directories_);
        return false;
    }

private:
    using outcomes = cupti_attempt::outcomes;

    int driver_major() const { return facts_.driver_version / 1000; }

    /// The program's own release knows its GPU: CUDA 13 has dropped some that 12 serves.
    int preferred_major() const {
        const bool older = facts_.runtime_major && facts_.runtime_major < newest_major;
        return older || driver_major() < newest_major ? oldest_major : newest_major;
    }

    GPUSCOPE_COLD text soname(int major) { return memory_.format("libcupti.so.{}", {major}); }

    GPUSCOPE_COLD text path_of(os::library library, const char* symbol) {
        return os::module_path_of(memory_, library.symbol(symbol));
    }

    GPUSCOPE_COLD void add_directories(text root, text patterns) {
        for (text pattern; !root.empty() && !(pattern = next_field(patterns, " ")).empty();) {
            const text full = memory_.format("{}/{}", {root, pattern});
            for (const text found : os::find_files(memory_, full.data())) {
                const text directory = os::real_path(memory_, found.data());
                bool known = false;
                for (const text other : usual_directories_) known |= other == directory;
                if (!known) memory_.append(usual_directories_, directory);
            }
        }
    }

    GPUSCOPE_COLD void list_directories() {
        const char* const toolkit = "lib64 extras/CUPTI/lib64 targets/*/lib";
        const char* const python =
            "lib/python3*/site-packages/nvidia/cu13/lib "
            "lib/python3*/site-packages/nvidia/cuda_cupti/lib";
        const text runtime = os::find_module(modules_, "libcudart");
        if (!runtime.empty()) {
            runtime_directory_ = memory_.copy(directory_of(runtime));
            add_directories(runtime_directory_, ". ../extras/CUPTI/lib64 ../../cuda_cupti/lib");
        }
        add_directories(os::variable_or_empty("CUDA_HOME"), toolkit);
        add_directories(os::variable_or_empty("CUDA_PATH"), toolkit);
        add_directories(os::variable_or_empty("CONDA_PREFIX"), "lib targets/*/lib");
        add_directories(os::variable_or_empty("CONDA_PREFIX"), python);
        add_directories(os::variable_or_empty("VIRTUAL_ENV"), python);
        add_directories("/usr/local/cuda", toolkit);
        add_directories("/usr/local/cuda-*", toolkit);
        add_directories("/opt/cuda", toolkit);
    }

    GPUSCOPE_COLD bool note(text place, outcomes outcome, text detail = {}) {
        for (const cupti_attempt& earlier : facts_.attempts) {
            if (earlier.place == place && earlier.outcome == outcome) return false;
        }
        memory_.append(facts_.attempts) = {place, outcome, detail};
        return false;
    }

    bool cupti_is_in_process() const { return !os::find_module(modules_, "libcupti").empty(); }

    /// A second copy would compete with the first for the driver's one subscription.
    GPUSCOPE_COLD bool reuse_loaded_cupti(const int (&majors)[2]) {
        facts_.cupti_was_loaded = true;
        for (const int major : majors) {
            const os::library loaded = os::library::loaded(soname(major).data());
            if (!loaded) continue;
            if (major != majors[0]) find_better(majors[0]);
            const text path = path_of(loaded, "cuptiGetVersion");
            return major > driver_major() ? note(path, outcomes::too_new) : adopt(loaded, path);
        }
        find_better(majors[0]);
        note_release(os::find_module(modules_, "libcupti"));
        return false;
    }

    GPUSCOPE_COLD void find_better(int major) {
        for (const list<text>& directories : {library_path_, usual_directories_}) {
            for (const text directory : directories) {
                const text path = memory_.format("{}/{}", {directory, soname(major)});
                if (facts_.better_cupti.empty() && os::exists(path.data()))
                    facts_.better_cupti = path;
            }
        }
    }

    GPUSCOPE_COLD bool try_directory(text directory, int major) {
        const text path = memory_.format("{}/{}", {directory, soname(major)});
        if (!os::exists(path.data())) return note(directory, outcomes::absent);
        if (major > driver_major()) return note(path, outcomes::too_new);
        text error;
        const os::library opened = os::library::open(memory_, path.data(), error);
        return opened ? adopt(opened, path) : note(path, outcomes::would_not_load, error);
    }

    GPUSCOPE_COLD bool try_system_search(int major) {
        if (major > driver_major()) return false;
        const text name = soname(major);
        text error;
        const os::library opened = os::library::open(memory_, name.data(), error);
        if (opened) return adopt(opened, path_of(opened, "cuptiGetVersion"));
        return starts_with(error, memory_.format("{}: cannot open", {name}))
                   ? note("the system's library path", outcomes::absent)
                   : note(name, outcomes::would_not_load, error);
    }

    GPUSCOPE_COLD bool adopt(os::library library, text path) {
        cupti_api api;
        const char* missing = nullptr;
#define GPUSCOPE_REQUIRE(symbol, member, parameters) \
    if (!library.resolve(api.member, #symbol)) missing = #symbol;
#define GPUSCOPE_RESOLVE(symbol, member, parameters) library.resolve(api.member, #symbol);
        GPUSCOPE_CUPTI_FUNCTIONS(GPUSCOPE_REQUIRE)
        GPUSCOPE_OPTIONAL_CUPTI_FUNCTIONS(GPUSCOPE_RESOLVE)
#undef GPUSCOPE_REQUIRE
#undef GPUSCOPE_RESOLVE
        if (missing)
            return note(path.empty() ? text("libcupti") : path, outcomes::lacks_symbol, missing);
        result_.cupti = api;
        facts_.cupti_path = path;
        return true;
    }

    /// Names that hold a year, as libcupti.so.2025.3.1 does, tell nothing.
    GPUSCOPE_COLD void note_release(text path) {
        text version = after(file_name_of(path), ".so.");
        const i64 major = *parse_integer(next_field(version, "."));
        if (major > newest_major && major < 2000) {
            note(path, outcomes::too_new);
        } else if (facts_.cupti_was_loaded || (major && major < oldest_major)) {
            note(path, outcomes::too_old);
        }
    }

    GPUSCOPE_COLD void note_other_releases(list<text> directories) {
        for (const text directory : directories) {
            const text pattern = memory_.format("{}/libcupti.so.*", {directory});
            for (const text path : os::find_files(memory_, pattern.data())) note_release(path);
        }
    }

    arena& memory_;
    list<text> library_path_;
    libraries& result_;
    library_facts& facts_;
    list<text> modules_;
    text runtime_directory_;
    list<text> usual_directories_;
};

}  // namespace cuda
GPUSCOPE_END_DETAIL
