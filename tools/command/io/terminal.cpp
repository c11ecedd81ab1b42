#include "terminal.hpp"

#if defined(_WIN32)
#include <windows.h>
#else
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#endif

namespace gpuscope::command {

std::size_t screen_height() {
#if defined(_WIN32)
    HANDLE console = GetStdHandle(STD_OUTPUT_HANDLE);
    DWORD mode = 0;
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleMode(console, &mode) || !GetConsoleScreenBufferInfo(console, &screen) ||
        !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING))
        return 0;
    return static_cast<std::size_t>(screen.srWindow.Bottom - screen.srWindow.Top) + 1;
#else
    const char* const kind = std::getenv("TERM");
    if (!kind || std::strcmp(kind, "dumb") == 0) return 0;
    winsize size{};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_row : 0;
#endif
}

}  // namespace gpuscope::command
