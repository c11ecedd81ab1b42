#pragma once

#include <fstream>
#include <string>

/// Unlike getrusage's, this figure does not carry over from the process that started this one.
inline double peak_megabytes() {
    std::ifstream status("/proc/self/status");
    double kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == "VmHWM:") status >> kilobytes;
    }
    return kilobytes * 1024 / 1e6;
}
