// The stand-in for CUPTI: versions and callbacks.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "cupti.hpp"

using namespace stand_in;

namespace {

constexpr CUpti_CallbackId max_id = 2048;
std::atomic<bool> enabled[CUPTI_CB_DOMAIN_SIZE][max_id];
std::atomic<bool> subscribed{false};
std::atomic<bool> was_turned_down{false};
std::atomic<bool> finalised{false};

CUptiResult subscribe(CUptiResult injected, CUpti_SubscriberHandle* handle,
                      CUpti_CallbackFunc callback, void* user) {
    if (injected || subscribed.exchange(true)) {
        was_turned_down = true;
        return injected ? injected : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscribed);
    install_activity_hooks();
    if (has("own_thread"))
        std::thread([] { std::this_thread::sleep_for(std::chrono::hours(1)); }).detach();
    tool().watches_launches = [] {
        return enabled[CUPTI_CB_DOMAIN_DRIVER_API][CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel] ||
               enabled[CUPTI_CB_DOMAIN_RUNTIME_API]
                      [CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000];
    };
    tool().callback = [=](CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
        if (subscribed && enabled[domain][id]) callback(user, domain, id, data);
        if (domain == CUPTI_CB_DOMAIN_STATE) finalised = true;
    };
    return CUPTI_SUCCESS;
}

}  // namespace

int stand_in::api_version() { return number("api", STAND_IN_MAJOR == 13 ? 130001 : 28); }

CUptiResult stand_in::enter_cupti(const char* call, bool needs_subscription) {
    const auto forbid = [&](bool condition, const char* when) {
        if (condition) breach(std::string(call) + " was called " + when);
    };
    forbid(number("driver", 13000) / 1000 < STAND_IN_MAJOR,
           "under an older driver, which crashes CUPTI 13.2");
    forbid(driver_is_the_parents(), "in a child forked after cuInit");
    forbid(was_turned_down, "after the subscription was refused");
    forbid(finalised, "after CUPTI's fatal error");
    forbid(needs_subscription && !subscribed && !is_other_tool(), "without the subscription");
    forbid(driver_has_exited(), "after the driver's teardown");
    return static_cast<CUptiResult>(injected_failure(call));
}

CUptiResult cuptiGetVersion(uint32_t* version) {
    CUPTI_ENTRY(false);
    if (under_loader_lock()) breach("CUPTI was started under the loader lock");
    *version = static_cast<uint32_t>(api_version());
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult, const char** name) {
    CUPTI_ENTRY(false);
    *name = "STAND_IN_ERROR";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* ns) {
    CUPTI_ENTRY(false);
    *ns = clock_ns();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    CUPTI_ENTRY(true);
    tool().clock = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() { breach("cuptiFinalize races with other threads"); }

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* user) {
    return subscribe(enter_cupti(__func__, false), handle, callback, user);
}

#if STAND_IN_MAJOR >= 13
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* user, CUpti_SubscriberParams* params) {
    if (params->structSize < CUpti_SubscriberParams_STRUCT_SIZE ||
        params->oldSubscriberSize < CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN) {
        breach("cuptiSubscribe_v2 got too little room");
    }
    if (api_version() >= 130300) breach("from 13.3, this form may not be mixed with the others");
    std::snprintf(params->oldSubscriberName, params->oldSubscriberSize, "CUPTI for %s",
                  has("holder") ? setting("holder").c_str() : "<not provided>");
    return subscribe(enter_cupti(__func__, false), handle, callback, user);
}
#endif

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
    CUPTI_ENTRY(true);
    subscribed = false;
    if (has("trace")) std::puts("unsubscribed");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
    CUPTI_ENTRY(false);
    for (const named_call& each : named_calls()) {
        if (each.domain != domain || each.id != id) continue;
        *name = each.name;
        return CUPTI_SUCCESS;
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    CUPTI_ENTRY(true);
    if (handle != reinterpret_cast<CUpti_SubscriberHandle>(&subscribed) || id >= max_id)
        breach("cuptiEnableCallback got a bad argument");
    enabled[domain][id] = enable != 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
    CUPTI_ENTRY(true);
    *id = *reinterpret_cast<const uint64_t*>(node);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t* id) {
    CUPTI_ENTRY(true);
    const auto& nodes = *reinterpret_cast<const std::vector<work>*>(graph);
    *id = nodes.empty() ? 0 : static_cast<uint32_t>(nodes.front().node_id >> 32U);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphExecId(CUgraphExec graph, uint32_t* id) {
    CUPTI_ENTRY(true);
    return cuptiGetGraphId(reinterpret_cast<CUgraph>(graph), id);
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
    CUPTI_ENTRY(true);
    *device = device_of(context);
    return CUPTI_SUCCESS;
}
