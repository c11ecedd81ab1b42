// A tool that NVTX_INJECTION64_PATH can name, written against NVIDIA's headers. It prints the
// ranges that it is given, and aborts on a call that NVTX forbids.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <gpuscope/detail/core/scopes/nvtx_tool.hpp>

namespace {

using ours = gpuscope::detail::nvtx_tool;
static_assert(ours::callbacks_id == NVTX_ETID_CALLBACKS);
static_assert(ours::version_id == NVTX_ETID_VERSIONINFO);
static_assert(ours::core_module == NVTX_CB_MODULE_CORE && ours::last_module == NVTX_CB_MODULE_SYNC);
static_assert(ours::start_id == NVTX_CBID_CORE_RangeStartA);
static_assert(ours::end_id == NVTX_CBID_CORE_RangeEnd);
static_assert(ours::push_id == NVTX_CBID_CORE_RangePushA);
static_assert(ours::pop_id == NVTX_CBID_CORE_RangePop);
static_assert(ours::table_size >= NVTX_CBID_CORE_SIZE && ours::table_size >= NVTX_CBID_CORE2_SIZE &&
              ours::table_size >= NVTX_CBID_OPENCL_SIZE);
static_assert(sizeof(ours::callbacks_table) == sizeof(NvtxExportTableCallbacks));
static_assert(sizeof(ours::version_table) == sizeof(NvtxExportTableVersionInfo));

thread_local int depth = 0;
std::atomic<nvtxRangeId_t> last_range{0};

void require(bool holds, const char* rule) {
    if (holds) return;
    std::fprintf(stderr, "BREACH: %s\n", rule);
    std::abort();
}

int push(const char* name) {
    std::printf("push %s\n", name);
    return depth++;
}

int pop() {
    require(depth > 0, "a pop follows a push on its thread");
    std::puts("pop");
    return --depth;
}

nvtxRangeId_t start(const char* name) {
    std::printf("start %s\n", name);
    return ++last_range;
}

void end(nvtxRangeId_t range) {
    require(range && range <= last_range, "an end names a range that has started");
    std::printf("end %d\n", static_cast<int>(range));
}

}  // namespace

/// Like Nsight, it asks for every module. Its types are not ours, as those of a real tool are not.
extern "C" __attribute__((no_sanitize("undefined"))) int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_table) {
    const auto* const version =
        static_cast<const NvtxExportTableVersionInfo*>(get_table(NVTX_ETID_VERSIONINFO));
    const auto* const callbacks =
        static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
    require(version && version->version == NVTX_VERSION && callbacks, "both tables are there");
    version->SetInjectionNvtxVersion(NVTX_VERSION);
    NvtxFunctionTable table = nullptr;
    for (int module = NVTX_CB_MODULE_SYNC; module >= NVTX_CB_MODULE_CORE; --module) {
        unsigned size = 0;
        const auto id = static_cast<NvtxCallbackModule>(module);
        require(callbacks->GetModuleFunctionTable(id, &table, &size), "each module has a table");
        for (unsigned i = 1; i < size; ++i) *table[i] = nullptr;
    }
    if (std::getenv("STAND_IN_WANTS_NOTHING")) return 1;
    *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(push);
    *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
    *table[NVTX_CBID_CORE_RangeStartA] = reinterpret_cast<NvtxFunctionPointer>(start);
    *table[NVTX_CBID_CORE_RangeEnd] = reinterpret_cast<NvtxFunctionPointer>(end);
    return 1;
}
