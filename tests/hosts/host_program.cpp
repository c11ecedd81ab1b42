// Scenarios that need no GPU. The first argument names one.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <gpuscope/report.hpp>
#include <locale>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "../support/peak_memory.hpp"
#include "plugins.hpp"

namespace {

using arguments = std::vector<std::string>;

void sleep_ms(int ms) { std::this_thread::sleep_for(std::chrono::milliseconds(ms)); }

const struct static_object {
    static_object() noexcept { GPUSCOPE_SCOPE("static constructor"); }
    ~static_object() { GPUSCOPE_SCOPE("static destructor"); }
} static_instance;

void timed(const arguments&) {
    const auto start = std::chrono::steady_clock::now();
    {
        GPUSCOPE_SCOPE("sleep");
        sleep_ms(50);
    }
    std::printf("%ld\n",
                static_cast<long>(
                    std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count()));
}

void footprint(const arguments&) {
    const auto entries = [](const char* path) {
        return std::distance(std::filesystem::directory_iterator(path),
                             std::filesystem::directory_iterator());
    };
    std::printf("threads %td, files %td, driver %d\n", entries("/proc/self/task"),
                entries("/proc/self/fd"),
                dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr);
}

void named(const arguments& names) {
    struct decimal_comma : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        std::string do_grouping() const override { return "\3"; }
    };
    std::locale::global(std::locale(std::locale::classic(), new decimal_comma));
    for (const std::string& name : names) {
        const gpuscope::scope each{name};
        gpuscope::declare_work(1234.5, 0);
    }
}

void exit_from_a_thread(const arguments&) {
    GPUSCOPE_SCOPE("main");
    std::thread([] {
        GPUSCOPE_SCOPE("worker");
        sleep_ms(20);
        std::exit(5);
    }).join();
}

void main_thread_exits(const arguments&) {
    std::thread([] {
        sleep_ms(700);
        GPUSCOPE_SCOPE("last thread");
        std::puts("the last thread ends");
    }).detach();
    pthread_exit(nullptr);
}

void finish_early(const arguments&) {
    { GPUSCOPE_SCOPE("before"); }
    gpuscope::finish();
    gpuscope::finish();
    std::fputs("finished\n", stderr);
    GPUSCOPE_SCOPE("after");
    std::printf("%d %d\n", gpuscope::enabled(), gpuscope::snapshot().complete);
}

/// Each library is loaded, used and unloaded twice.
void plugins(const arguments& paths) {
    GPUSCOPE_SCOPE("host");
    for (int round = 0; round < 2; ++round) {
        for (const std::string& path : paths) use_plugin(path.c_str());
    }
}

void plugins_at_once(const arguments& paths) {
    std::vector<std::thread> threads;
    for (size_t first = 0; first < 4; ++first) {
        threads.emplace_back([&, first] {
            for (size_t i = 0; i < 20 * paths.size(); ++i)
                use_plugin(paths[(first + i) % paths.size()].c_str());
        });
    }
    for (std::thread& each : threads) each.join();
}

void fork_under_load(const arguments&) {
    std::atomic<bool> done{false};
    std::vector<std::thread> threads;
    threads.emplace_back([&] {
        while (!done) gpuscope::snapshot();
    });
    threads.emplace_back([&] {
        for (int i = 0; !done; ++i)
            std::thread([i] { const gpuscope::scope each{std::to_string(i % 500)}; }).join();
    });
    int ended_well = 0;
    for (int i = 0; i < 100; ++i) {
        GPUSCOPE_SCOPE("fork");
        const pid_t child = fork();
        if (child == 0) {
            GPUSCOPE_SCOPE("child");
            gpuscope::reset();
            gpuscope::snapshot();
            std::exit(0);
        }
        int status = -1;
        waitpid(child, &status, 0);
        ended_well += status == 0;
    }
    done = true;
    for (std::thread& each : threads) each.join();
    std::printf("%d children ended well\n", ended_well);
}

void like_coroutines(const arguments&) {
    for (int i = 0; i < 100; ++i) {
        std::optional<gpuscope::scope> a, b, c;
        a.emplace("a");
        b.emplace("b");
        a.reset();
        c.emplace("c");
        std::thread([&] { b.reset(); }).join();
    }
    GPUSCOPE_SCOPE("after");
}

void reuse_stderr(const arguments& given) {
    close(STDERR_FILENO);
    const int file = open(given.at(0).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file != STDERR_FILENO || write(file, "data", 4) != 4) std::exit(1);
}

/// Busy, with a large report, until it is killed or ends itself as the first argument says.
void service(const arguments& given) {
    GPUSCOPE_SCOPE("serve");
    const auto end =
        std::chrono::steady_clock::now() + std::chrono::milliseconds(std::stoi(given.at(1)));
    std::puts("serving");
    std::fflush(stdout);
    for (int i = 0; std::chrono::steady_clock::now() < end; ++i)
        const gpuscope::scope each{std::to_string(i % 300)};
    if (given.at(0) == "abort") std::abort();
    _exit(0);
}

/// Serves a request for each line of its input.
void idle(const arguments&) {
    GPUSCOPE_SCOPE("serve");
    for (char line[8]; std::fgets(line, sizeof line, stdin);) {
        GPUSCOPE_SCOPE("request");
    }
}

void named_threads(const arguments&) {
    GPUSCOPE_SCOPE("main");
    std::thread([] {
        GPUSCOPE_SCOPE("load");
        pthread_setname_np(pthread_self(), "loader \"1\"");
        sleep_ms(50);
    }).join();
}

void recurse(int depth) {
    GPUSCOPE_SCOPE("level");
    if (depth > 1) recurse(depth - 1);
}

void past_the_limits(const arguments&) {
    recurse(1000);
    GPUSCOPE_SCOPE("many");
    for (int i = 0; i < 40000; ++i) {
        std::string name = std::to_string(i);
        for (char& digit : name)
            digit = static_cast<char>(digit - '0' + 'g');  // numbers would fold
        const gpuscope::scope each{name};
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, void (*)(const arguments&)> scenarios{
        {"nothing", [](const arguments&) {}},
        {"timed", timed},
        {"footprint", footprint},
        {"named", named},
        {"named_threads", named_threads},
        {"idle", idle},
        {"exit_from_a_thread", exit_from_a_thread},
        {"finish_early", finish_early},
        {"plugins", plugins},
        {"plugins_at_once", plugins_at_once},
        {"fork_under_load", fork_under_load},
        {"like_coroutines", like_coroutines},
        {"reuse_stderr", reuse_stderr},
        {"many_scopes",
         [](const arguments& count) {
             for (int i = std::stoi(count.at(0)); i > 0; --i) {
                 GPUSCOPE_SCOPE("many");
             }
             std::printf("%.0f\n", peak_megabytes());
         }},
        {"service", service},
        {"past_the_limits", past_the_limits},
        {"chdir", [](const arguments&) { std::filesystem::current_path("/"); }},
        {"main_thread_exits", main_thread_exits}};
    const auto found = scenarios.find(argc > 1 ? argv[1] : "");
    if (found == scenarios.end()) return 2;
    found->second(arguments(argv + 2, argv + argc));
    std::puts("done");
    return 7;
}
