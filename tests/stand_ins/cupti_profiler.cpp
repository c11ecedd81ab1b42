// The stand-in for CUPTI: access to counters.
#include <cupti_profiler_target.h>
#include <dlfcn.h>

#include <atomic>
#include <map>

#include "cupti.hpp"

using namespace stand_in;

namespace {

std::atomic<bool> initialised{false};

void require_initialised(const char* call) {
    if (!initialised) breach(std::string(call) + " came before cuptiProfilerInitialize");
}

}  // namespace

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* params) {
    CUPTI_ENTRY(true);
    if (params->structSize != CUpti_Profiler_Initialize_Params_STRUCT_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    // Like the toolkit's build, it does not find the library beside itself.
    if (!dlopen("libnvperf_host.so", RTLD_LAZY | RTLD_NOLOAD)) return CUPTI_ERROR_NOT_INITIALIZED;
    initialised = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params* params) {
    CUPTI_ENTRY(true);
    require_initialised(__func__);
    if (params->structSize !=
        CUPTI_PROFILER_STRUCT_SIZE(CUpti_Profiler_DeviceSupported_Params, api))
        return CUPTI_ERROR_INVALID_PARAMETER;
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
    CUPTI_ENTRY(true);
    require_initialised(__func__);
    if (params->structSize !=
        CUPTI_PROFILER_STRUCT_SIZE(CUpti_Profiler_GetCounterAvailability_Params,
                                   pCounterAvailabilityImage)) {
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
    constexpr size_t size = 100;
    if (params->pCounterAvailabilityImage) params->pCounterAvailabilityImage[size - 1] = 1;
    params->counterAvailabilityImageSize = size;
    return CUPTI_SUCCESS;
}
