// The stand-in for CUPTI: the range profiler, which insists on its documented order of calls.
// Its own settings in STAND_IN:
//
//   chip=NAME           the metrics and passes of GA102, TU106 or GA10B, instead of GH100's
//   count_sessions      prints a line as each is opened and closed
//   single_use          a session gives no range after its first
//   unreadable_availability   the host's side cannot read the image that the device's side gives
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "cupti.hpp"

using namespace stand_in;

struct CUpti_Profiler_Host_Object {  // NOLINT(readability-identifier-naming): NVIDIA's name
    std::vector<std::string> metrics;
};

namespace {

constexpr const char* fp64_cycles = "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed";
constexpr const char* fp64_instructions =
    "sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_elapsed";

/// Metrics of different groups need different passes; those of group 0 need five by themselves.
const std::map<std::string, size_t> usual_groups{
    {"gpu__time_duration.sum", 1},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", 1},
    {"sm__issue_active.avg.pct_of_peak_sustained_elapsed", 1},
    {"sm__cycles_active.avg.pct_of_peak_sustained_elapsed", 1},
    {"dram__bytes.sum", 1},
    {"dram__throughput.avg.pct_of_peak_sustained_elapsed", 1},
    {"lts__t_sectors.sum", 1},
    {"l1tex__t_sector_hit_rate.pct", 1},
    {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", 1},
    {fp64_cycles, 1},
    {fp64_instructions, 2},
    {"smsp__inst_executed.sum", 2},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", 0}};

std::map<std::string, size_t> groups() {
    std::map<std::string, size_t> of_chip = usual_groups;
    const std::string chip = setting("chip");
    if (!chip.empty()) of_chip[fp64_cycles] = 2;
    if (chip == "GA102" || chip == "GA10B") of_chip[fp64_instructions] = 1;
    if (chip == "GA10B") {
        of_chip.erase("dram__bytes.sum");
        of_chip.erase("dram__throughput.avg.pct_of_peak_sustained_elapsed");
    }
    return of_chip;
}

enum class stage { disabled, enabled, sized, data_ready, configured, started, stopped, decoded };

struct profiler_state {
    std::mutex mutex;
    stage now = stage::disabled;
    std::vector<work> ranges;
    const std::uint8_t* data = nullptr;
    int starts = 0;
};

profiler_state& profiler() {
    static auto* const state = new profiler_state;
    return *state;
}

std::atomic<bool> initialised{false};
constexpr size_t data_size = 512;

void advance(const char* call, stage from, stage to) {
    wait_for_context(call);
    const std::lock_guard held(profiler().mutex);
    if (profiler().now != from) breach(std::string(call) + " came out of order");
    profiler().now = to;
}

size_t passes_of(const std::vector<std::string>& metrics) {
    std::set<size_t> used;
    for (const std::string& metric : metrics) used.insert(groups().at(metric));
    return used.size() + 4 * used.count(0);
}

}  // namespace

bool stand_in::profiler_sees(const work& done) {
    const std::lock_guard held(profiler().mutex);
    if (done.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || profiler().now == stage::disabled)
        return false;
    if (done.name.find("nccl") != std::string::npos) breach("a collective ran under the profiler");
    if (profiler().now != stage::started) return false;
    if (!profiler().ranges.empty() && has("slow_profiler"))
        breach("the profiler was left on, and makes every kernel wait");
    // An automatic range ends with a wait for the whole context.
    wait_for_context("a kernel under the profiler");
    if (profiler().starts == 1 || !has("single_use")) profiler().ranges.push_back(done);
    if (has("extra_range")) profiler().ranges.push_back(done);
    return true;
}

// Sizes must be those of the oldest release that has the call.
#define PROFILER_ENTRY(last_field)                                                            \
    CUPTI_ENTRY(true);                                                                        \
    if (!initialised) breach(std::string(__func__) + " came before cuptiProfilerInitialize"); \
    if (params->pPriv ||                                                                      \
        params->structSize !=                                                                 \
            CUPTI_PROFILER_STRUCT_SIZE(std::remove_pointer_t<decltype(params)>, last_field))  \
    breach(std::string(__func__) + " got a wrong structSize")

// NOLINTBEGIN(bugprone-sizeof-expression): NVIDIA's macro takes the size of pointer fields

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* params) {
    CUPTI_ENTRY(true);
    if (params->structSize != CUpti_Profiler_Initialize_Params_STRUCT_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    // Like the toolkit's build, it does not find the library beside itself.
    if (!is_loaded("nvperf_host")) return CUPTI_ERROR_NOT_INITIALIZED;
    initialised = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params* params) {
    PROFILER_ENTRY(api);
    const std::map<std::string, CUpti_Profiler_Support_Level*> fields{
        {"architecture", &params->architecture},
        {"sli", &params->sli},
        {"vGpu", &params->vGpu},
        {"confidentialCompute", &params->confidentialCompute},
        {"cmp", &params->cmp},
        {"wsl", &params->wsl}};
    params->isSupported = CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
    for (const auto& [name, level] : fields) *level = CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
    const std::string barred = setting("unsupported");
    if (barred.empty()) return CUPTI_SUCCESS;
    params->isSupported = CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED;
    *fields.at(barred.substr(0, barred.size() - 2)) =
        static_cast<CUpti_Profiler_Support_Level>(barred.back() - '0');
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(
    CUpti_Profiler_GetCounterAvailability_Params* params) {
    PROFILER_ENTRY(pCounterAvailabilityImage);
    constexpr size_t size = 100;
    if (params->pCounterAvailabilityImage) params->pCounterAvailabilityImage[size - 1] = 1;
    params->counterAvailabilityImageSize = size;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* params) {
    PROFILER_ENTRY(pChipName);
    params->pChipName = "SI100";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* params) {
    PROFILER_ENTRY(pHostObject);
    if (params->profilerType != CUPTI_PROFILER_TYPE_RANGE_PROFILER ||
        std::strcmp(params->pChipName, "SI100") != 0 ||
        (params->pCounterAvailabilityImage ? params->pCounterAvailabilityImage[99] != 1
                                           : !has("unreadable_availability"))) {
        breach("cuptiProfilerHostInitialize was told of another device");
    }
    if (params->pCounterAvailabilityImage && has("unreadable_availability"))
        return CUPTI_ERROR_NOT_SUPPORTED;
    params->pHostObject = new CUpti_Profiler_Host_Object;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params* params) {
    PROFILER_ENTRY(pHostObject);
    delete params->pHostObject;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params* params) {
    PROFILER_ENTRY(numMetrics);
    static const char* names[] = {"dram__bytes", "dram__bytes_read", "lts__t_sectors",
                                  "smsp__inst_executed"};
    params->ppMetricNames = names;
    params->numMetrics = params->metricType == CUPTI_METRIC_TYPE_COUNTER ? std::size(names) : 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* params) {
    PROFILER_ENTRY(numMetrics);
    for (size_t i = 0; i < params->numMetrics; ++i) {
        if (!groups().count(params->ppMetricNames[i])) return CUPTI_ERROR_INVALID_PARAMETER;
        params->pHostObject->metrics.emplace_back(params->ppMetricNames[i]);
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImageSize(
    CUpti_Profiler_Host_GetConfigImageSize_Params* params) {
    PROFILER_ENTRY(configImageSize);
    params->configImageSize = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params* params) {
    PROFILER_ENTRY(pConfigImage);
    *params->pConfigImage = static_cast<std::uint8_t>(passes_of(params->pHostObject->metrics));
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params* params) {
    PROFILER_ENTRY(numOfPasses);
    params->numOfPasses = *params->pConfigImage;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* params) {
    PROFILER_ENTRY(pRangeProfilerObject);
    if (!params->ctx) breach("the range profiler needs a context");
    if (has("slow_profiler")) std::this_thread::sleep_for(std::chrono::milliseconds(300));
    advance(__func__, stage::disabled, stage::enabled);
    if (has("count_sessions")) std::puts("session opened");
    profiler().starts = 0;
    params->pRangeProfilerObject = reinterpret_cast<CUpti_RangeProfiler_Object*>(&profiler());
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(
    CUpti_RangeProfiler_GetCounterDataSize_Params* params) {
    PROFILER_ENTRY(counterDataSize);
    if (!params->numMetrics || params->maxNumRangeTreeNodes < params->maxNumOfRanges)
        breach("a bad size was asked for");
    advance(__func__, stage::enabled, stage::sized);
    params->counterDataSize = data_size;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params* params) {
    PROFILER_ENTRY(pCounterData);
    // A session that has given its values keeps its configuration.
    const bool is_again = profiler().starts != 0;
    advance(__func__, is_again ? stage::decoded : stage::sized,
            is_again ? stage::configured : stage::data_ready);
    std::memset(params->pCounterData, 1, data_size);
    profiler().data = params->pCounterData;
    profiler().ranges.clear();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* params) {
    PROFILER_ENTRY(targetNestingLevel);
    if (*params->pConfig != 1 || params->replayMode != CUPTI_UserReplay)
        breach("a kernel would be replayed");
    if (params->range != CUPTI_AutoRange || params->numNestingLevels != 1 ||
        params->pCounterDataImage != profiler().data) {
        breach("cuptiRangeProfilerSetConfig got a bad configuration");
    }
    advance(__func__, stage::data_ready, stage::configured);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* params) {
    PROFILER_ENTRY(pRangeProfilerObject);
    advance(__func__, stage::configured, stage::started);
    ++profiler().starts;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* params) {
    PROFILER_ENTRY(isAllPassSubmitted);
    advance(__func__, stage::started, stage::stopped);
    params->isAllPassSubmitted = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params* params) {
    PROFILER_ENTRY(numOfRangeDropped);
    advance(__func__, stage::stopped, stage::decoded);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(
    CUpti_RangeProfiler_GetCounterDataInfo_Params* params) {
    PROFILER_ENTRY(numTotalRanges);
    advance(__func__, stage::decoded, stage::decoded);
    params->numTotalRanges = profiler().ranges.size();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* params) {
    PROFILER_ENTRY(pMetricValues);
    advance(__func__, stage::decoded, stage::decoded);
    const work& sampled = profiler().ranges.at(params->rangeIndex);
    const std::vector<std::string>& configured = params->pHostObject->metrics;
    for (size_t i = 0; i < params->numMetrics; ++i) {
        const std::string metric = params->ppMetricNames[i];
        if (!std::count(configured.begin(), configured.end(), metric))
            breach(metric + " was not collected");
        const auto value = sampled.counters.find(metric.substr(0, metric.find('.')));
        params->pMetricValues[i] = value == sampled.counters.end()
                                       ? std::numeric_limits<double>::quiet_NaN()
                                       : value->second;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* params) {
    wait_for_context(__func__);
    if (has("count_sessions")) std::puts("session closed");
    {
        const std::lock_guard held(profiler().mutex);
        if (profiler().now == stage::disabled) breach("the range profiler was disabled twice");
        profiler().now = stage::disabled;
    }
    PROFILER_ENTRY(pRangeProfilerObject);
    return CUPTI_SUCCESS;
}

// NOLINTEND(bugprone-sizeof-expression)
