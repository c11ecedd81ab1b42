// Graphs and pauses for the hardware suite. The first argument names a scenario. With `log` as the
// second, CUPTI's callbacks are printed for replay.
#include <cuda_profiler_api.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <gpuscope/report.hpp>
#include <string_view>

#include "callback_log.hpp"

#define CHECK(call)                                                               \
    if (const int code = (call)) {                                                \
        std::fprintf(stderr, "line %d: %s returned %d\n", __LINE__, #call, code); \
        std::exit(3);                                                             \
    }

extern "C" __global__ void embed() {}
extern "C" __global__ void scores() {}
extern "C" __global__ void gemm() {}

namespace {

cudaStream_t stream = nullptr;
char* memory = nullptr;

template <class Body>
void repeat_in(const char* name, int count, Body body) {
    const gpuscope::scope named{name};
    log_command("enter", name);
    for (int i = 0; i < count; ++i) body();
    log_command("leave");
}

cudaGraph_t capture(const char* first_part) {
    cudaGraph_t graph = nullptr;
    repeat_in("setup", 1, [&] {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        embed<<<1, 1, 0, stream>>>();
        repeat_in(first_part, 2, [] { scores<<<1, 1, 0, stream>>>(); });
        repeat_in("mlp", 1, [] {
            CHECK(cudaMemsetAsync(memory, 0, 64, stream));
            repeat_in("up", 3, [] { gemm<<<1, 1, 0, stream>>>(); });
            CHECK(cudaMemcpyAsync(memory + 512, memory, 256, cudaMemcpyDefault, stream));
        });
        CHECK(cudaStreamEndCapture(stream, &graph));
    });
    return graph;
}

cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t ready = nullptr;
    CHECK(cudaGraphInstantiate(&ready, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return ready;
}

void replay_in(const char* name, int count, cudaGraphExec_t ready) {
    repeat_in(name, count, [=] { CHECK(cudaGraphLaunch(ready, stream)); });
}

void graphs() {
    cudaGraph_t graph = capture("attention"), clone = nullptr, parent = nullptr;
    cudaGraphNode_t child = nullptr;
    CHECK(cudaGraphClone(&clone, graph));
    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, graph));
    cudaGraphExec_t ready = instantiate(graph);
    replay_in("decode", 3, ready);
    replay_in("cloned", 2, instantiate(clone));
    replay_in("nested", 1, instantiate(parent));

    cudaGraphExecUpdateResultInfo outcome{};
    graph = capture("convolution");
    CHECK(cudaGraphExecUpdate(ready, graph, &outcome));
    CHECK(cudaGraphDestroy(graph));
    replay_in("updated", 4, ready);
    CHECK(cudaGraphExecDestroy(ready));
}

void outside_a_window(void (*body)()) {
    CHECK(cudaStreamSynchronize(stream));
    gpuscope::pause();
    log_pause();
    usleep(900'000);  // tracing goes off
    body();
    CHECK(cudaStreamSynchronize(stream));
    log_resume();
    gpuscope::resume();
}

void pauses() {
    static cudaGraphExec_t early = instantiate(capture("attention")), late = nullptr;
    replay_in("decode", 3, early);
    outside_a_window([] {
        late = instantiate(capture("convolution"));
        replay_in("unmeasured", 2, early);
        replay_in("unmeasured", 2, late);
    });
    replay_in("again", 2, early);
    outside_a_window([] { repeat_in("unmeasured", 5, [] { embed<<<1, 1, 0, stream>>>(); }); });
    replay_in("late", 4, late);
    repeat_in("plain", 5, [] { embed<<<1, 1, 0, stream>>>(); });
}

void manual() {
    for (int round = 0; round < 2; ++round) {
        repeat_in("unmeasured", 5, [] { embed<<<1, 1, 0, stream>>>(); });
        usleep(900'000);
        CHECK(cudaProfilerStart());
        repeat_in("plain", 3, [] { gemm<<<1, 1, 0, stream>>>(); });
        CHECK(cudaProfilerStop());
    }
}

}  // namespace

int main(int argc, char** argv) {
    const std::string_view scenario = argc > 1 ? argv[1] : "";
    CHECK(argc > 2 && !start_callback_log());
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&memory, 1024));
    if (scenario == "graphs") graphs();
    if (scenario == "pauses") pauses();
    if (scenario == "manual") manual();
    CHECK(cudaStreamSynchronize(stream));
    log_records();
}
