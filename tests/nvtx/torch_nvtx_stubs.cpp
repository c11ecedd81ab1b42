// A CPU build of PyTorch has emit_nvtx, but nothing behind it. This gives it NVTX.
#include <nvtx3/nvToolsExt.h>
#include <torch/csrc/profiler/stubs/base.h>

namespace profiler = torch::profiler::impl;

struct nvtx_stubs : profiler::ProfilerStubs {
    bool enabled() const override { return true; }
    void rangePush(const char* name) const override { nvtxRangePushA(name); }
    void rangePop() const override { nvtxRangePop(); }
    void mark(const char* name) const override { nvtxMarkA(name); }

    void record(c10::DeviceIndex*, profiler::ProfilerVoidEventStub*, int64_t*) const override {}
    float elapsed(const profiler::ProfilerVoidEventStub*,
                  const profiler::ProfilerVoidEventStub*) const override {
        return 0;
    }
    void onEachDevice(std::function<void(int)>) const override {}
    void synchronize() const override {}
};

extern "C" void give_pytorch_nvtx() {
    static nvtx_stubs stubs;
    profiler::registerCUDAMethods(&stubs);
}
