// Programs that close descriptors, take signals and cancel threads. The first argument names one.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <gpuscope.hpp>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

std::string option;

void work(int count) {
    while (count--) GPUSCOPE_SCOPE("work");
}

void put(int file, const std::string& text) {
    if (write(file, text.data(), text.size()) < 0) std::_Exit(9);
}

int create(const char* name) { return open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644); }

void on_timer(void (*handler)(int), int first_us, int every_us) {
    std::signal(SIGALRM, handler);
    const itimerval timer{{0, every_us}, {0, first_us}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

void close_all_and_write() {
    work(100000);
    usleep(100000);
    for (int file = 3; file < 64; ++file) close(file);
    const int data = create("data.txt");
    put(data, std::string(50000, 'a'));
    work(100000);
    gpuscope::reset();
    work(10);
}

void close_stdout() {
    close(STDOUT_FILENO);
    work(100000);
    usleep(100000);
    const bool is_closed = write(STDOUT_FILENO, "stray", 5) < 0;
    put(create("verdict.txt"), is_closed ? "closed" : "open");
}

void change_stderr() {
    work(1);
    if (option == "fclose" && !std::fclose(stderr))
        std::fputs("1,2\n", std::fopen("data.csv", "w"));
    if (option == "close" && !close(STDERR_FILENO)) put(create("data.csv"), "1,2\n");
    if (option == "freopen" && !std::freopen("log", "w", stderr)) std::exit(9);
    if (option.rfind("dup2", 0) != 0) return;
    const int log = create("log");
    dup2(log, STDERR_FILENO);
    if (option == "dup2+close") close(log);
}

void want_lowest_descriptor() {
    work(1);
    long wrong = 0;
    for (const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
         std::chrono::steady_clock::now() < end;) {
        close(STDIN_FILENO);
        sched_yield();
        if (const int file = open("/dev/null", O_RDONLY)) wrong += close(file) == 0;
    }
    std::printf("%ld\n", wrong);
}

void print_lines() {
    work(1);
    for (int i = 0; i < 1000; ++i) std::printf("result line %d\n", i);
    std::printf("%s", option.c_str());
}

/// The handler's scopes have new names too, and so need memory.
void scopes_in_handler() {
    static std::atomic<int> handled{0};
    std::thread([] {}).join();  // from here on, the allocator takes locks
    on_timer(
        [](int) {
            const char name[] = {static_cast<char>('a' + ++handled / 1000 % 26), 0};
            const gpuscope::scope outer{name};
            GPUSCOPE_SCOPE("handler");
        },
        50, 50);
    while (handled < 20000) {
        GPUSCOPE_SCOPE("loop");
        work(20);
        void* volatile memory = std::malloc(5000);
        std::free(memory);
    }
    std::signal(SIGALRM, SIG_IGN);
}

void exit_in_handler() {
    std::thread([] {}).join();
    GPUSCOPE_SCOPE("serve");
    std::puts("served");
    on_timer([](int) { std::exit(5); }, 3000, 0);
    std::vector<std::vector<char>> live(512);
    for (size_t i = 0;; ++i) {
        if (option == "scopes") {
            const gpuscope::scope named{std::to_string(i)};
        } else {
            std::vector<char> next;
            next.reserve(2000 + i * 7919 % 30000);
            live[i * 31 % 512].swap(next);
        }
    }
}

void cancel_thread() {
    static int steps = 0;
    const auto body = [](void*) -> void* {
        pthread_cancel(pthread_self());
        void (*const all[])() = {[] { work(100000); }, [] { gpuscope::snapshot(); },
                                 gpuscope::pause,      gpuscope::resume,
                                 gpuscope::reset,      [] { work(1); },
                                 gpuscope::finish};
        for (const auto step : all) {
            step();
            ++steps;
        }
        pthread_testcancel();
        return nullptr;
    };
    pthread_t thread{};
    void* result = nullptr;
    pthread_create(&thread, nullptr, body, nullptr);
    pthread_join(thread, &result);
    std::printf("%d steps, %s\n", steps, result == PTHREAD_CANCELED ? "cancelled" : "returned");
}

/// Prints in how many rounds scopes and launches disagreed about being paused.
void pause_beside_resume() {
#if defined(__SANITIZE_THREAD__)  // which is slow, and sees a race without its having to happen
    constexpr int rounds = 500;
#else
    constexpr int rounds = 20000;
#endif
    std::atomic<int> begun{0}, done{0};
    const auto await = [](const std::atomic<int>& reached, int round) {
        for (int spins = 0; reached != round; ++spins) {
            if (spins > 10000) sched_yield();
        }
    };
    std::thread other([&] {
        for (int round = 1; round <= rounds; done = round++) {
            await(begun, round);
            gpuscope::resume();
        }
    });
    int torn = 0;
    for (int round = 1; round <= rounds; ++round) {
        begun = round;
        for (std::atomic<int> delay{round % 40}; delay > 0;) --delay;
        gpuscope::pause();
        await(done, round);
        gpuscope::reset();
        work(1);
        bool is_counted = false;
        const gpuscope::report now = gpuscope::snapshot();
        for (const gpuscope::scope_row& row : now.scopes) is_counted |= !row.path.empty();
        const auto* const runtime = gpuscope::detail::runtime::instance;
        torn += runtime && runtime->run.paused() == is_counted;
    }
    other.join();
    std::printf("%d\n", torn);
}

void snapshots_after_finish() {
    work(1);
    gpuscope::finish();
    const auto read = [] {
        for (int i = 0; i < 1000; ++i) {
            if (gpuscope::snapshot().json().size() == 1) std::puts("torn");
        }
    };
    std::thread other(read);
    read();
    other.join();
}

void enter_user_namespace() {
    if (!option.empty()) work(1);
    if (option == "finish") gpuscope::finish();
    std::printf("%d\n", unshare(CLONE_NEWUSER) ? errno : 0);
    work(1);
}

void drop_root() {
    work(1);
    if (setuid(65534)) std::exit(9);
    usleep(100000);
}

/// Prints each signal's number and value, until its input ends.
void print_signals() {
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    action.sa_sigaction = [](int number, siginfo_t* about, void*) {
        char line[32];
        const int value = about->si_code == SI_QUEUE ? about->si_value.sival_int : 0;
        const int size = std::snprintf(line, sizeof line, "%d %d\n", number, value);
        if (write(STDOUT_FILENO, line, static_cast<size_t>(size)) < 0) std::_Exit(9);
    };
    for (int number = 1; number <= SIGRTMAX; ++number) {
        if (option != "stops" || number != SIGTSTP) sigaction(number, &action, nullptr);
    }
    if (option == "leads") setpgid(0, 0);
    put(STDOUT_FILENO, std::to_string(getpid()) + '\n');
    for (char unused = 0; read(STDIN_FILENO, &unused, 1) > 0;) {
    }
}

}  // namespace

int main(int argc, char** argv) {
#define SCENARIO(name) \
    { #name, name }
    const std::map<std::string, void (*)()> scenarios{
        SCENARIO(close_all_and_write),  SCENARIO(close_stdout),
        SCENARIO(change_stderr),        SCENARIO(want_lowest_descriptor),
        SCENARIO(print_lines),          SCENARIO(scopes_in_handler),
        SCENARIO(exit_in_handler),      SCENARIO(cancel_thread),
        SCENARIO(pause_beside_resume),  SCENARIO(snapshots_after_finish),
        SCENARIO(enter_user_namespace), SCENARIO(drop_root),
        SCENARIO(print_signals)};
    if (argc > 2) option = argv[2];
    scenarios.at(argc > 1 ? argv[1] : "")();
    return 4;
}
