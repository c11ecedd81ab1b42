// Scopes before, in and after main, in two files and on two threads. Exits with 0 if they were
// seen.
#include <process.h>

#include <gpuscope.hpp>
#include <string>

extern "C" __declspec(dllimport) unsigned long WaitForSingleObject(void*, unsigned long);
unsigned work(void* parent);

static struct lifelong {
    lifelong() { GPUSCOPE_SCOPE("static constructor"); }
    ~lifelong() { GPUSCOPE_SCOPE("static destructor"); }
} object;

int main() {
    for (int i = 0; i < 3; ++i) {
        const gpuscope::scope step{std::string("step")};
        gpuscope::scope_handle parent = gpuscope::current();
        const uintptr_t thread = _beginthreadex(nullptr, 0, work, &parent, 0, nullptr);
        WaitForSingleObject(reinterpret_cast<void*>(thread), 60'000);
    }
    return gpuscope::snapshot().scopes.empty() ? 1 : 0;
}
