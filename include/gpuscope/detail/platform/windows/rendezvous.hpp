// A module keeps its slot in a section of its own. It starts only its own runtime: unlike on
// Linux, a module whose initialisers have not run has no C library yet.
#pragma once

#include "../../abi/slot.hpp"
#include "api.hpp"

// The linker keeps one of each such variable for a module.
#if defined(__GNUC__)
#define GPUSCOPE_IN_SECTION(name) __attribute__((selectany, used, section(name)))
#else
#pragma section(".gpsslot", read, write)
#pragma section(".gpsaddr", read, write)
#pragma comment(linker, "/include:gpuscope_slot_address_v1")
#pragma section(".gpsmain", read, write)
#pragma section(".gpsnvcc", read, write)
#pragma section(".CRT$XCT", read)
#define GPUSCOPE_IN_SECTION(name) __declspec(selectany) __declspec(allocate(name))
#endif

extern "C" {
GPUSCOPE_IN_SECTION(".gpsslot") uintptr_t gpuscope_slot_v1 = 0;
// The slot starts as 0, so it cannot be told from padding in front of it.
GPUSCOPE_IN_SECTION(".gpsaddr") uintptr_t* gpuscope_slot_address_v1 = &gpuscope_slot_v1;
#if defined(__CUDACC_VER_MAJOR__)
// Without a driver, a statically linked CUDA runtime leaves no other trace.
GPUSCOPE_IN_SECTION(".gpsnvcc") uintptr_t gpuscope_nvcc_v1 = __CUDACC_VER_MAJOR__;
#pragma comment(linker, "/include:gpuscope_nvcc_v1")
#endif
}

GPUSCOPE_BEGIN_DETAIL
namespace os {

template <class T>
T read_at(const char* address) noexcept {
    return *reinterpret_cast<const T*>(address);
}

/// The one word of a section, which an incremental linker may pad with zeros.
GPUSCOPE_COLD inline uintptr_t first_word(const char* section, uint32_t size) noexcept {
    for (uint32_t at = 0; at + sizeof(uintptr_t) <= size; at += sizeof(uintptr_t)) {
        if (const auto word = read_at<uintptr_t>(section + at)) return word;
    }
    return 0;
}

GPUSCOPE_COLD inline module_notes read_notes(const void* module_base) noexcept {
    constexpr uint64_t slot_name = 0x746f6c737370672e;  // the sections' names as numbers
    constexpr uint64_t address_name = 0x726464617370672e;
    constexpr uint64_t start_name = 0x6e69616d7370672e;
    constexpr uint64_t nvcc_name = 0x6363766e7370672e;
    const char* const base = static_cast<const char*>(module_base);
    const char* const header = base + read_at<uint32_t>(base + 0x3c);
    const char* section = header + 24 + read_at<uint16_t>(header + 20);
    module_notes found{};
    uintptr_t slot_section = 0, slot_section_size = 0, slot_address = 0;
    for (int left = read_at<uint16_t>(header + 6); left > 0; --left, section += 40) {
        const auto name = read_at<uint64_t>(section);
        const auto size = read_at<uint32_t>(section + 8);
        const char* const data = base + read_at<uint32_t>(section + 12);
        if (name == slot_name) {
            slot_section = reinterpret_cast<uintptr_t>(data);
            slot_section_size = size;
        }
        if (name == address_name) slot_address = first_word(data, size);
        if (name == start_name)
            found.start = reinterpret_cast<start_function>(first_word(data, size));
        if (name == nvcc_name) found.nvcc_major = static_cast<int>(first_word(data, size));
    }
    // The first release has no address, and a module that is still loading may have a wrong one.
    const bool is_in_section = slot_address - slot_section < slot_section_size;
    found.slot = reinterpret_cast<uintptr_t*>(is_in_section ? slot_address : slot_section);
    return found;
}

/// Stops at the first module for which `visit` returns other than 0, and returns that.
GPUSCOPE_COLD inline int walk_modules(int (*visit)(void* module_base, size_t, void* state),
                                      void* state) noexcept {
    constexpr size_t most = 2048;
    win32::module_handle modules[most];
    win32::dword size = 0;
    int result = 0;
    if (!win32::K32EnumProcessModules(win32::GetCurrentProcess(), modules, sizeof modules, &size))
        return result;
    for (size_t i = 0; !result && i < most && i < size / sizeof(void*); ++i) {
        win32::module_handle held = nullptr;  // so that no other thread unloads it meanwhile
        const auto* const address = reinterpret_cast<const wchar_t*>(modules[i]);
        if (!win32::GetModuleHandleExW(win32::module_from_address, address, &held)) continue;
        result = visit(held, 0, state);
        win32::FreeLibrary(held);
    }
    return result;
}

/// 0 unless that standard stream is a file on a disk.
GPUSCOPE_COLD inline uint64_t identify_standard_file(win32::dword which) noexcept {
    constexpr win32::dword on_disk = 1;
    struct {
        uint32_t unused_attributes_and_times[7];
        uint32_t volume;
        uint32_t unused_sizes[3];
        uint32_t index_high, index_low;
    } about{};
    const win32::handle stream = win32::GetStdHandle(which);
    if (win32::GetFileType(stream) != on_disk) return 0;
    win32::GetFileInformationByHandle(stream,
                                      reinterpret_cast<_BY_HANDLE_FILE_INFORMATION*>(&about));
    return (uint64_t{about.index_high ^ about.volume} << 32U) + about.index_low + 1;
}

/// By the time of exit, its place may have gone to a file of the program's.
inline const uint64_t standard_error_at_load = identify_standard_file(win32::standard_error);

/// Says so as the module ends, since a plugin may yet bring the runtime.
struct lack_of_runtime_notice {
    ~lack_of_runtime_notice() {
        win32::dword written = 0;
        if (load_acquire(gpuscope_slot_v1) != slot_off) return;
        if (identify_standard_file(win32::standard_error) != standard_error_at_load) return;
        win32::WriteFile(win32::GetStdHandle(win32::standard_error), lack_of_runtime,
                         sizeof lack_of_runtime - 1, &written, nullptr);
    }
};

/// Finds the runtime, starting this module's if none runs, and records the answer in its slot.
GPUSCOPE_COLD inline uintptr_t attach() noexcept {
    struct search {
        uintptr_t answer;
        start_function start;
        /// No other module has looked for the runtime, and none carries it.
        bool is_alone;
    } found{slot_undecided, nullptr, true};
    const win32::dword hosts_error = win32::GetLastError();
    walk_modules(
        [](void* module_base, size_t, void* state) {
            auto& own = *static_cast<search*>(state);
            const module_notes notes = read_notes(module_base);
            const uintptr_t decided = notes.slot ? load_acquire(*notes.slot) : slot_undecided;
            if (notes.start || decided) own.is_alone = false;
            if (notes.slot == &gpuscope_slot_v1) own.start = notes.start;
            if (decided > slot_off) own.answer = decided;
            return decided > slot_off ? 1 : 0;
        },
        &found);
    if (!found.answer && found.start) found.answer = reinterpret_cast<uintptr_t>(found.start());
    char mode[256];
    const win32::dword size = win32::GetEnvironmentVariableA("GPUSCOPE", mode, sizeof mode);
    if (found.is_alone && size && size < sizeof mode && means_on(mode))
        static lack_of_runtime_notice notice;
    win32::SetLastError(hosts_error);
    return store_if_zero(gpuscope_slot_v1, found.answer ? found.answer : slot_off);
}

}  // namespace os
GPUSCOPE_END_DETAIL

/// Marks this module as one that carries the runtime, and starts that before the module's ordinary
/// static constructors, so that the report at exit comes after their destructors.
#define GPUSCOPE_MARK_CARRIER(start)                                \
    extern "C" {                                                    \
    GPUSCOPE_IN_SECTION(".gpsmain")                                 \
    gpuscope::detail::os::start_function gpuscope_start_v1 = start; \
    }
#if defined(__GNUC__)
#define GPUSCOPE_CARRY_RUNTIME(start, on_load)                                                \
    GPUSCOPE_MARK_CARRIER(start)                                                              \
    __attribute__((constructor(101))) static void gpuscope_start_with_module() { on_load(); } \
    static_assert(true)
#else
#define GPUSCOPE_CARRY_RUNTIME(start, on_load)                                            \
    GPUSCOPE_MARK_CARRIER(start)                                                          \
    extern "C" {                                                                          \
    GPUSCOPE_IN_SECTION(".CRT$XCT") extern void (*const gpuscope_on_load_v1)() = on_load; \
    }                                                                                     \
    __pragma(comment(linker, "/include:gpuscope_start_v1"))                               \
        __pragma(comment(linker, "/include:gpuscope_on_load_v1")) static_assert(true)
#endif
