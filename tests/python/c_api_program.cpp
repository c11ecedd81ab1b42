// Uses the C functions in the way that its argument names.
#include <gpuscope/gpuscope.h>

#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

void enter(const char* name) {
    gpuscope_push(name);
    gpuscope_pop();
}

void unbalanced() {
    gpuscope_pop();
    for (int i = 0; i < 1000; ++i) gpuscope_push("deep");
    for (int i = 0; i < 1001; ++i) gpuscope_pop();
    enter(nullptr);
    std::thread([] { gpuscope_push("left open"); }).join();
    std::thread([] { enter("next thread"); }).join();
    gpuscope_open(nullptr, "nowhere");
    gpuscope_close(nullptr);
    gpuscope_free(nullptr);
}

void tasks() {
    std::vector<gpuscope_call> requests(1000);
    gpuscope_push("serve");
    for (gpuscope_call& each : requests) gpuscope_open_detached(&each, "request", nullptr);
    const gpuscope_call serve = gpuscope_current();
    std::thread([&] {
        for (gpuscope_call& each : requests) {
            gpuscope_set_current(&each);
            enter("decode");
            gpuscope_set_current(nullptr);
            gpuscope_close(&each);
            gpuscope_close(&each);
        }
        gpuscope_call helper;
        gpuscope_open_under(&helper, "helper", &serve);
        enter("part");
        gpuscope_close(&helper);
    }).join();
    gpuscope_pop();
}

}  // namespace

int main(int, char** arguments) {
    const std::string name = arguments[1];
    if (name == "unbalanced") unbalanced();
    if (name == "tasks") tasks();
    char* const json = gpuscope_snapshot_json();
    if (name == "snapshot") std::puts(json ? json : "null");
    gpuscope_free(json);
}
