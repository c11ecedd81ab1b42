// Launches on an immediate list, and prints the best time for one and the memory in use. With the
// argument "empty", it registers callbacks that do nothing, as the yardstick.
#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/layers/zel_tracing_register_cb.h>
#include <level_zero/ze_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <gpuscope/scope.hpp>
#include <string_view>

#include "../programs/peak_memory.hpp"

namespace {

void check(ze_result_t result) {
    if (result == ZE_RESULT_SUCCESS) return;
    std::fprintf(stderr, "a call returned %#x\n", result);
    std::exit(1);
}

void trace_with_empty_callbacks() {
    static int user_data = 0;
    const zel_tracer_desc_t desc{ZEL_STRUCTURE_TYPE_TRACER_DESC, nullptr, &user_data};
    zel_tracer_handle_t tracer = nullptr;
    check(zelTracerCreate(&desc, &tracer));
    for (const zel_tracer_reg_t when : {ZEL_REGISTER_PROLOGUE, ZEL_REGISTER_EPILOGUE})
        check(zelTracerCommandListAppendLaunchKernelRegisterCallback(tracer, when, [](auto...) {}));
    check(zelTracerSetEnabled(tracer, true));
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 2) return 2;
    uint32_t count = 1;
    ze_driver_handle_t driver = nullptr;
    ze_device_handle_t device = nullptr;
    ze_context_handle_t context = nullptr;
    ze_command_list_handle_t list = nullptr;
    ze_module_handle_t module = nullptr;
    ze_kernel_handle_t kernel = nullptr;
    const ze_context_desc_t context_desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC, nullptr, 0};
    const ze_command_queue_desc_t list_desc{
        ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, {}, 0, 0, 0, {}, {}};
    const ze_module_desc_t module_desc{};
    const ze_kernel_desc_t kernel_desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "empty"};
    check(zeInit(0));
    if (argc > 2 && std::string_view(argv[2]) == "empty") trace_with_empty_callbacks();
    check(zeDriverGet(&count, &driver));
    check(zeDeviceGet(driver, &count, &device));
    check(zeContextCreate(driver, &context_desc, &context));
    check(zeCommandListCreateImmediate(context, device, &list_desc, &list));
    check(zeModuleCreate(context, device, &module_desc, &module, nullptr));
    check(zeKernelCreate(module, &kernel_desc, &kernel));
    check(zeKernelSetGroupSize(kernel, 64, 1, 1));

    GPUSCOPE_SCOPE("launches");
    // Each batch has the work that is done only every so many records, once the timeline is full.
    constexpr int batch = 32768;
    constexpr int warm_up = 4 * batch;
    const ze_group_count_t grid{1, 1, 1};
    double best = 1e9;
    for (long done = 0; done < std::atol(argv[1]); done += batch) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < batch; ++i)
            check(zeCommandListAppendLaunchKernel(list, kernel, &grid, nullptr, 0, nullptr));
        const std::chrono::duration<double, std::nano> took =
            std::chrono::steady_clock::now() - start;
        if (done >= warm_up) best = std::min(best, took.count() / batch);
    }
    std::printf("%.1f %f\n", best, peak_megabytes());
}
