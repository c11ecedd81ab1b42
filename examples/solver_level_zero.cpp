// Jacobi iteration for heat flow on a plate, in plain Level Zero: a list is recorded once and run
// many times. Run it with GPUSCOPE=1; it reads solver_level_zero.spv from its own folder.
#include <level_zero/ze_api.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <gpuscope.hpp>
#include <iterator>
#include <string>
#include <vector>

namespace {

constexpr uint32_t width = 1024;
constexpr uint32_t rows = 512;  // between a fixed row above and one below
constexpr size_t plate_bytes = sizeof(float) * width * (rows + 2);

void check(ze_result_t result) {
    if (result == ZE_RESULT_SUCCESS) return;
    std::printf("Level Zero failed with code %#x\n", result);
    std::exit(1);
}

/// Calls a function that takes the address of its result last.
template <class Result, class Create, class... Arguments>
Result make(Create create, Arguments... arguments) {
    Result made{};
    check(create(arguments..., &made));
    return made;
}

template <class Desc>
Desc describe(ze_structure_type_t type) {
    Desc desc{};
    desc.stype = type;
    return desc;
}

ze_kernel_handle_t load_kernel(ze_context_handle_t context, ze_device_handle_t device,
                               const std::string& path) {
    GPUSCOPE_SCOPE("build");
    std::ifstream file(path, std::ios::binary);
    const std::vector<uint8_t> code(std::istreambuf_iterator<char>(file), {});
    if (code.empty()) {
        std::printf("cannot read %s\n", path.c_str());
        std::exit(1);
    }
    auto source = describe<ze_module_desc_t>(ZE_STRUCTURE_TYPE_MODULE_DESC);
    source.inputSize = code.size();
    source.pInputModule = code.data();
    ze_module_handle_t module = nullptr;
    check(zeModuleCreate(context, device, &source, &module, nullptr));
    auto entry = describe<ze_kernel_desc_t>(ZE_STRUCTURE_TYPE_KERNEL_DESC);
    entry.pKernelName = "smooth";
    return make<ze_kernel_handle_t>(zeKernelCreate, module, &entry);
}

}  // namespace

int main(int, char** argv) {
    uint32_t one = 1;
    check(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    const auto driver = make<ze_driver_handle_t>(zeDriverGet, &one);
    const auto device = make<ze_device_handle_t>(zeDeviceGet, driver, &one);
    const auto for_context = describe<ze_context_desc_t>(ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    const auto context = make<ze_context_handle_t>(zeContextCreate, driver, &for_context);
    const auto smooth = load_kernel(context, device, std::string(argv[0]) + ".spv");
    check(zeKernelSetGroupSize(smooth, 64, 1, 1));

    auto for_queue = describe<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    const auto queue =
        make<ze_command_queue_handle_t>(zeCommandQueueCreate, context, device, &for_queue);
    for_queue.mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    const auto copies =
        make<ze_command_list_handle_t>(zeCommandListCreateImmediate, context, device, &for_queue);

    std::vector<float> plate(plate_bytes / sizeof(float));
    for (uint32_t x = 0; x < width; ++x) plate[x] = 100;
    void* plates[2] = {};
    for (void*& each : plates) {
        GPUSCOPE_SCOPE("upload");
        const auto desc =
            describe<ze_device_mem_alloc_desc_t>(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        check(zeMemAllocDevice(context, &desc, plate_bytes, 64, device, &each));
        check(zeCommandListAppendMemoryCopy(copies, each, plate.data(), plate_bytes, {}, 0, {}));
    }

    const auto for_list = describe<ze_command_list_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
    auto sweeps = make<ze_command_list_handle_t>(zeCommandListCreate, context, device, &for_list);
    const ze_group_count_t grid{width / 64, rows, 1};
    for (int sweep = 0; sweep < 10; ++sweep) {
        check(zeKernelSetArgumentValue(smooth, 0, sizeof(void*), &plates[sweep % 2]));
        check(zeKernelSetArgumentValue(smooth, 1, sizeof(void*), &plates[1 - sweep % 2]));
        check(zeCommandListAppendLaunchKernel(sweeps, smooth, &grid, nullptr, 0, nullptr));
        check(zeCommandListAppendBarrier(sweeps, nullptr, 0, nullptr));
    }
    check(zeCommandListClose(sweeps));

    for (int step = 0; step < 20; ++step) {
        GPUSCOPE_SCOPE("step");
        check(zeCommandQueueExecuteCommandLists(queue, 1, &sweeps, nullptr));
        check(zeCommandQueueSynchronize(queue, UINT64_MAX));
    }

    GPUSCOPE_SCOPE("download");
    check(zeCommandListAppendMemoryCopy(copies, plate.data(), plates[0], plate_bytes, {}, 0, {}));
    std::printf("ten rows from the hot edge: %.2f degrees\n", plate[10 * width + width / 2]);
}
