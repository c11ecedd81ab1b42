// Scenarios that only Windows has, in a program whose runtime is in a DLL. The first argument
// names one.
#include <windows.h>

#include <cstdio>
#include <filesystem>
#include <gpuscope.hpp>
#include <iterator>
#include <string>
#include <thread>

#if defined(WITH_STAND_INS)
#include <cuda_runtime_api.h>

#include "stand_in.hpp"
#endif

namespace {

void launch() {
    GPUSCOPE_SCOPE("launch");
#if defined(WITH_STAND_INS)
    stand_in::work kernel;
    kernel.name = "k";
    stand_in::plan(kernel);
    cudaLaunchKernel(nullptr, {1, 1, 1}, {32, 1, 1}, nullptr, 0, nullptr);
    cudaDeviceSynchronize();
#endif
}

/// As the console does it, which would also interrupt the test's runner.
void press_ctrl_c() {
    const FARPROC routine = GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "CtrlRoutine");
    const auto body =
        reinterpret_cast<LPTHREAD_START_ROUTINE>(reinterpret_cast<void (*)()>(routine));
    SetConsoleCtrlHandler(nullptr, FALSE);
    WaitForSingleObject(CreateThread(nullptr, 0, body, nullptr, 0, nullptr), INFINITE);
    std::puts("went on");
}

/// Many threads, so that ExitProcess ends some of them in the middle of releasing a lock. Wine then
/// keeps a spin lock that all locks with a like address share.
void use_own_locks_for_ever() {
    struct alignas(16) spaced_lock {
        SRWLOCK native = SRWLOCK_INIT;
    };
    static spaced_lock locks[256];
    const HANDLE go = CreateEventW(nullptr, TRUE, FALSE, nullptr);
    for (size_t first = 0; first < std::size(locks); first += 4) {
        std::thread([go, first] {
            WaitForSingleObject(go, INFINITE);
            for (size_t turn = 0;; ++turn) {
                SRWLOCK* const own = &locks[first + turn % 4].native;
                AcquireSRWLockExclusive(own);
                ReleaseSRWLockExclusive(own);
            }
        }).detach();
    }
    Sleep(100);
    SetEvent(go);
}

/// Leaves what a thread of gpuscope leaves if it is ended while it writes a snapshot.
void open_half_a_snapshot() {
    const std::filesystem::path report =
        *std::filesystem::directory_iterator(_wgetenv(L"GPUSCOPE_OUT"));
    const std::wstring name = L"." + report.stem().stem().native() + L".tmp";
    CreateFileW((report.parent_path() / name).c_str(), GENERIC_WRITE,
                FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, CREATE_NEW, 0,
                nullptr);
}

}  // namespace

int main(int argc, char** argv) {
    const std::string scenario = argc > 1 ? argv[1] : "";
    SetLastError(12345);
    launch();
    std::printf("last error %lu\n", GetLastError());
    std::fflush(stdout);
    if (scenario == "no_console") SetStdHandle(STD_ERROR_HANDLE, nullptr);
    if (scenario == "handled_ctrl_c") SetConsoleCtrlHandler([](DWORD) { return TRUE; }, TRUE);
    if (scenario == "handled_ctrl_c" || scenario == "ctrl_c") press_ctrl_c();
    if (scenario == "exit_process") ExitProcess(7);
    if (scenario == "exit_process_under_load") {
        std::thread([] {
            for (;;) gpuscope::reset();
        }).detach();
        Sleep(20);
        ExitProcess(7);
    }
    if (scenario == "exit_process_amid_snapshot") {
        open_half_a_snapshot();
        ExitProcess(7);
    }
    if (scenario == "exit_process_amid_locks") {
        use_own_locks_for_ever();
        Sleep(100);
        ExitProcess(7);
    }
    if (scenario == "threads") {
        for (int i = 0; i < 200; ++i) std::thread([] { GPUSCOPE_SCOPE("thread"); }).join();
    }
    return 7;
}
