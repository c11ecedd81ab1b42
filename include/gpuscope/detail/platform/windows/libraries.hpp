#pragma once

#include "../guard.hpp"
#include "process.hpp"
#include "rendezvous.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// Never from the current directory or PATH, where anyone may have left a file of that name.
GPUSCOPE_COLD inline void* open_library(arena& memory, const char* name, text& error) {
    constexpr win32::dword beside_it = 0x100;
    constexpr win32::dword program_and_system = 0x1000;
    constexpr win32::dword no_dialog = 0x8001;
    constexpr win32::dword not_found = 126, no_such_function = 127, not_a_library = 193;
    const bool is_bare = file_name_of(name) == name;
    const wchar_t* const wide = widen(memory, is_bare ? text(name) : absolute_path(memory, name));
    win32::dword mode = 0;
    win32::SetThreadErrorMode(no_dialog, &mode);
    const win32::module_handle opened =
        win32::LoadLibraryExW(wide, nullptr, program_and_system | (is_bare ? 0 : beside_it));
    const win32::dword code = win32::GetLastError();
    win32::SetThreadErrorMode(mode, nullptr);
    if (opened) return opened;
    const char* words = "LoadLibrary failed";
    if (code == not_found) {
        words = is_bare || !exists(name) ? "cannot open: it, or a DLL that it needs, was not found"
                                         : "a DLL that it needs was not found";
    }
    if (code == no_such_function) words = "a DLL that it needs is of another version";
    if (code == not_a_library) words = "not a 64-bit Windows library";
    error = memory.format("{}: {} (error {})", {name, words, code});
    return nullptr;
}

GPUSCOPE_COLD inline void* find_loaded_library(const char* name) {
    arena memory;
    win32::module_handle found = nullptr;
    win32::GetModuleHandleExW(0, widen(memory, name), &found);
    return found;
}

inline void* find_symbol(void* library, const char* name) {
    const auto module = static_cast<win32::module_handle>(library);
    return library ? reinterpret_cast<void*>(win32::GetProcAddress(module, name)) : nullptr;
}

GPUSCOPE_COLD inline text module_path_of(arena& memory, const void* address) {
    const win32::module_handle module = address ? pin_module_of(address) : nullptr;
    return module ? module_path(memory, module) : text();
}

/// Empty for the program itself.
GPUSCOPE_COLD inline text path_of_walked(arena& memory, void* module_base) {
    const auto module = static_cast<win32::module_handle>(module_base);
    return module == win32::GetModuleHandleW(nullptr) ? text() : module_path(memory, module);
}

inline void keep_loaded(arena&, const void* address) { pin_module_of(address); }

/// A DLL on one thread can start at the very moment at which the program does on another.
GPUSCOPE_COLD inline bool claim_runtime() {
    constexpr win32::dword already_exists = 183;
    arena memory;
    const text name = memory.format("gpuscope-v1-{}", {process_id()});
    return !win32::CreateMutexW(nullptr, 0, widen(memory, name)) ||
           win32::GetLastError() != already_exists;
}

inline void before_fork() {}
inline void after_fork() {}

}  // namespace os
GPUSCOPE_END_DETAIL
