#if defined(_WIN32)
#include "child_process_windows.cpp"  // NOLINT(bugprone-suspicious-include)
#else
#include "child_process_linux.cpp"  // NOLINT(bugprone-suspicious-include)
#endif
