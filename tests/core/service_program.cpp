// A program on a real OpenCL driver, which takes the part of the CUDA program's commands that
// windows need: one on each line, with perhaps a tab and one `key=value`.
#include <chrono>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "../opencl/setup.hpp"

int main() {
    const setup cl;
    cl_command_queue queue = cl.queue();
    std::vector<std::unique_ptr<gpuscope::scope>> scopes;
    for (std::string line; std::getline(std::cin, line);) {
        const std::string verb = line.substr(0, line.find('\t'));
        const std::string value = line.substr(line.find('=') + 1);
        const int number = std::atoi(value.c_str());
        if (verb == "enter") scopes.emplace_back(new gpuscope::scope{value});
        if (verb == "leave") scopes.pop_back();
        for (int i = 0; verb == "launch" && i < number; ++i) check(launch(queue, cl.scale));
        if (verb == "sync") check(clFinish(queue));
        if (verb == "sleep") std::this_thread::sleep_for(std::chrono::milliseconds(number));
        if (verb == "pause") gpuscope::pause();
        if (verb == "resume") gpuscope::resume();
        if (verb == "reset") gpuscope::reset();
        if (verb == "finish") gpuscope::finish();
        if (verb == "until") {
            const gpuscope::report now = gpuscope::snapshot();
            std::this_thread::sleep_for(std::chrono::milliseconds(number) -
                                        std::chrono::nanoseconds(now.processes[0].wall_ns));
        }
    }
    check(clFinish(queue));
}
