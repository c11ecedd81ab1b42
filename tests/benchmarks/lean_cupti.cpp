#include "lean_cupti.hpp"

#include <ctime>

subscription& lean_subscription() {
    static subscription only{};
    return only;
}

CUptiResult cuptiGetVersion(uint32_t* version) {
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* user) {
    lean_subscription().callback = callback;
    lean_subscription().user = user;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    lean_subscription().request = request;
    lean_subscription().complete = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
    const bool is_driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
    *name = is_driver ? "cuLaunchKernel" : "cudaLaunchKernel_v7000";
    const uint32_t known = is_driver ? uint32_t{CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel}
                                     : uint32_t{CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000};
    return id == known ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

/// The clock that CUPTI documents.
CUptiResult cuptiGetTimestamp(uint64_t* ns) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    *ns = static_cast<uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
    uint8_t* const next =
        *record ? reinterpret_cast<uint8_t*>(*record) + sizeof(CUpti_ActivityKernel10) : buffer;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    return next < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
    *dropped = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return CUPTI_SUCCESS; }
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain,
                                CUpti_CallbackId) {
    return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityFlushAll(uint32_t) { return CUPTI_SUCCESS; }
