#include "child_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>

namespace gpuscope::command {
namespace {

[[noreturn]] void become_child(int answer, char* const* argv) {
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core{0, 0};
    ::setrlimit(RLIMIT_CORE, &no_core);
    const int kept = ::fcntl(answer, F_DUPFD_CLOEXEC, answer_descriptor + 1);
    const int nowhere = ::open("/dev/null", O_RDWR);
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        ::dup2(nowhere, standard);
    ::dup2(kept, answer_descriptor);
    ::execv(argv[0], argv);
    ::_exit(127);
}

void read_what_is_there(int from, std::string& answer) {
    char chunk[4096];
    for (ssize_t got = 0; (got = ::read(from, chunk, sizeof chunk)) > 0;)
        answer.append(chunk, static_cast<size_t>(got));
}

}  // namespace

std::string own_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string describe_signal(int signal) {
    constexpr std::pair<int, const char*> names[] = {
        {SIGFPE, "SIGFPE"}, {SIGSEGV, "SIGSEGV"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},
        {SIGILL, "SIGILL"}, {SIGKILL, "SIGKILL"}, {SIGTRAP, "SIGTRAP"}, {SIGTERM, "SIGTERM"}};
    std::string name = "signal " + std::to_string(signal);
    for (const auto& [number, known] : names) {
        if (number == signal) name = known;
    }
    return name + " (" +
           (signal == SIGFPE ? "usually an integer division by zero" : ::strsignal(signal)) + ")";
}

child_result run_self(std::vector<std::string> arguments, double timeout_seconds) {
    arguments.insert(arguments.begin(), own_path());
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);

    int ends[2];
    std::signal(SIGCHLD, SIG_DFL);  // if it is inherited as ignored, there is no status to wait for
    if (::pipe2(ends, O_CLOEXEC) != 0)
        throw std::system_error(errno, std::generic_category(), "pipe");
    const pid_t child = ::fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) become_child(ends[1], argv.data());
    // The write end stays open here, so that poll paces the loop instead of reporting a hang-up.
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);

    using clock = std::chrono::steady_clock;
    const auto deadline = clock::now() + std::chrono::duration<double>(timeout_seconds);
    child_result result;
    int status = 0;
    while (::waitpid(child, &status, WNOHANG) == 0) {
        if (clock::now() > deadline) {
            // Not waited for: a process stuck inside a driver may never die.
            result.timed_out = true;
            ::kill(-child, SIGKILL);
            break;
        }
        pollfd readable{ends[0], POLLIN, 0};
        ::poll(&readable, 1, 5);
        read_what_is_there(ends[0], result.answer);
    }
    read_what_is_there(ends[0], result.answer);
    ::close(ends[0]);
    ::close(ends[1]);
    if (!result.timed_out && WIFSIGNALED(status)) result.signal = WTERMSIG(status);
    if (!result.timed_out && WIFEXITED(status)) result.exit_code = WEXITSTATUS(status);
    return result;
}

}  // namespace gpuscope::command
