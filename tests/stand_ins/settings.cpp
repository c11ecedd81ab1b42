#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>

#include "stand_in.hpp"

namespace stand_in {
namespace {

const std::map<std::string, std::string>& settings() {
    static const auto* const parsed = [] {
        auto* const all = new std::map<std::string, std::string>;
        const char* const value = std::getenv("STAND_IN");
        std::istringstream words(value ? value : "");
        for (std::string word; words >> word;) {
            const size_t equals = word.find('=');
            (*all)[word.substr(0, equals)] =
                equals == std::string::npos ? "" : word.substr(equals + 1);
        }
        return all;
    }();
    return *parsed;
}

}  // namespace

void breach(const std::string& what) {
    std::fprintf(stderr, "BREACH of NVIDIA's contract: %s\n", what.c_str());
    _exit(99);
}

bool has(const std::string& name) { return settings().count(name) != 0; }
std::string setting(const std::string& name) { return has(name) ? settings().at(name) : ""; }
int number(const std::string& name, int fallback) {
    return has(name) ? std::stoi(setting(name)) : fallback;
}

int injected_failure(const char* call) {
    if (settings().empty()) return 0;
    while (setting("hang") == call) pause();
    if (setting("abort") == call) std::abort();
    if (setting("divide") == call) std::raise(SIGFPE);

    std::istringstream fields(setting("fail"));
    std::string name, code, from;
    std::getline(std::getline(std::getline(fields, name, ':'), code, ':'), from);
    if (name != call) return 0;
    static std::mutex mutex;
    static int uses = 0;
    const std::lock_guard held(mutex);
    return ++uses >= (from.empty() ? 1 : std::stoi(from)) ? std::stoi(code) : 0;
}

}  // namespace stand_in
