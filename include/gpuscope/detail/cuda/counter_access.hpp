// Asks CUPTI whether this process may read a device's hardware counters.
#pragma once

#include "counter_diagnosis.hpp"
#include "loader.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// CUPTI opens these by bare name and so can miss, or mismatch, the ones beside it. Returns what
/// the loader said if one cannot be had.
GPUSCOPE_COLD inline text open_counter_libraries(arena& memory, const library_facts& facts) {
    const text directory = directory_of(os::real_path(memory, facts.cupti_path.data()));
    for (const char* const name : {"libnvperf_host.so", "libnvperf_target.so"}) {
        const text sibling = memory.format("{}/{}", {directory, name});
        text error;
        if (os::library::loaded(name)) continue;
        if (!os::library::open(memory, os::exists(sibling.data()) ? sibling.data() : name, error))
            return error;
    }
    return {};
}

GPUSCOPE_COLD inline int restriction_of(const device_supported_params& support) {
    const auto bars = [](u32 level) {
        return level == level_unsupported || level == level_disabled;
    };
    if (!bars(support.is_supported)) return 0;
    if (bars(support.confidential_compute)) return cupti_code::confidential_computing;
    if (support.virtual_gpu == level_disabled) return cupti_code::virtualized_privileges;
    if (bars(support.virtual_gpu)) return cupti_code::virtualized_device;
    if (bars(support.mining)) return cupti_code::mining_device;
    if (bars(support.sli)) return cupti_code::sli_device;
    return bars(support.wsl) ? cupti_code::wsl_device : cupti_code::not_supported;
}

/// Which call returns which refusal is not documented, so each is checked for all of them.
GPUSCOPE_COLD inline counter_facts ask_for_counters(arena& memory, const libraries& vendor,
                                                    u32 device, void* context) {
    const cupti_api& cupti = vendor.cupti;
    counter_facts facts;
    facts.device = device;
    if (!cupti.initialize_profiler || !cupti.check_device || !cupti.get_counter_availability) {
        facts.missing =
            memory.format("{} has no cuptiProfiler functions", {vendor.facts.cupti_path});
        return facts;
    }
    const text library_error = open_counter_libraries(memory, vendor.facts);
    const auto succeeds = [&](const char* call, int code) {
        if (code == cupti_code::success) return true;
        facts.failed = vendor.cupti_failure(call, code);
        facts.missing = library_error;
        facts.rival_process = os::find_process(memory, "nv-hostengine dcgm-exporter ncu nsys");
        return false;
    };

    profiler_initialize_params initialize;
    if (!succeeds("cuptiProfilerInitialize", cupti.initialize_profiler(&initialize))) return facts;

    device_supported_params support;
    support.device = static_cast<int>(device);
    const int code = cupti.check_device(&support);
    const bool other_size = code == cupti_code::invalid_parameter;  // as in early releases of 12
    if (!other_size && !succeeds("cuptiProfilerDeviceSupported", code)) return facts;
    facts.restriction = restriction_of(support);
    if (facts.restriction) return facts;

    // The first call only gives a size; the second touches the hardware.
    const char* const call = "cuptiProfilerGetCounterAvailability";
    counter_availability_params availability;
    availability.context = context;
    if (!succeeds(call, cupti.get_counter_availability(&availability))) return facts;
    availability.image = static_cast<std::uint8_t*>(memory.allocate(availability.image_size));
    succeeds(call, cupti.get_counter_availability(&availability));
    return facts;
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
