// Where the summary goes. Write from one of our threads, where a broken pipe raises no signal.
#pragma once

#include "files.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace os {

#if defined(_WIN32)
class error_stream {
public:
    /// False in a program with no console, whose user would never see what is written here.
    static bool has_reader() { return win32::GetFileType(handle()) != 0; }

    GPUSCOPE_COLD static void write(text content) {
        win32::dword unused = 0;
        if (!win32::GetConsoleMode(handle(), &unused)) {
            win32::WriteFile(handle(), content.data(), static_cast<win32::dword>(content.size()),
                             &unused, nullptr);
            return;
        }
        // A console's code page is rarely UTF-8.
        arena memory;
        const wchar_t* const wide = widen(memory, content);
        win32::WriteConsoleW(handle(), wide, static_cast<win32::dword>(std::wcslen(wide)), &unused,
                             nullptr);
    }

private:
    static win32::handle handle() { return win32::GetStdHandle(win32::standard_error); }
};
#else
/// Once standard error is closed, its number goes to the next file that the program opens. So
/// nothing is written if it was closed at the start, or is now marked as no standard stream is.
class error_stream {
public:
    /// Whoever closes it does so on purpose.
    static bool has_reader() { return true; }

    void write(text content) const {
        if (was_open_ && is_open()) write_all(STDERR_FILENO, content);
    }

private:
    bool is_open() const { return ::fcntl(STDERR_FILENO, F_GETFD) == 0; }

    bool was_open_ = is_open();
};
#endif

}  // namespace os
GPUSCOPE_END_DETAIL
