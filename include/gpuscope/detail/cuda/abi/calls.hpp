// What each CUDA call means to us. Calls are told by name, because every release adds ids. A test
// holds every name in NVIDIA's headers against this.
#pragma once

#include <cstring>
#include <string>

#include "../../base/strings.hpp"
#include "call_kind.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

/// Whether that id came after CUPTI 13.2, so that nobody has looked at its call.
constexpr bool is_newer_call(u32 domain, u32 id) {
    return id >= (domain == driver_domain ? 846 : 559);
}

struct call_layout {
    /// One without a version stands for all of them. The first match counts.
    const char* names;
    role does;
    std::uint8_t stream_offset = call_kind::none;
    std::uint8_t size_offset = call_kind::none;
    std::uint8_t dimensions = 1;
};

// Where only `_v2` is listed, the first version is from before CUDA 3.2, and has 32-bit fields.
inline constexpr call_layout call_layouts[] = {
    {"cuLaunchKernel cuLaunchCooperativeKernel", role::kernel, 40},
    {"cudaLaunchKernel cudaLaunchCooperativeKernel __cudaLaunchKernel", role::kernel, 48},
    {"cuLaunchKernelEx cudaLaunchKernelExC", role::configured_kernel},
    {"cuLaunch cuLaunchGrid cudaLaunch cuLaunchCooperativeKernelMultiDevice "
     "cudaLaunchCooperativeKernelMultiDevice",
     role::shapeless_kernel},
    {"cuLaunchGridAsync", role::shapeless_kernel, 16},
    {"cuGraphLaunch cudaGraphLaunch", role::graph, 8},
    {"cuGraphLaunchWithArguments cuSubgridScheduleLaunch", role::graph},

    {"cuMemcpy cuMemcpyHtoD_v2 cuMemcpyDtoH_v2 cuMemcpyDtoD_v2 cuMemsetD8_v2 cuMemsetD16_v2 "
     "cuMemsetD32_v2",
     role::transfer, call_kind::none, 16},
    {"cuMemcpyAsync cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2 cuMemsetD8Async "
     "cuMemsetD16Async cuMemsetD32Async",
     role::transfer, 24, 16},
    {"cuMemcpyDtoA_v2 cuMemcpyAtoD_v2 cuMemcpyHtoA_v2 cuMemcpyAtoH_v2", role::transfer,
     call_kind::none, 24},
    {"cuMemcpyHtoAAsync_v2 cuMemcpyAtoHAsync_v2", role::transfer, 32, 24},
    {"cuMemcpyPeer cuMemcpyAtoA_v2", role::transfer, call_kind::none, 32},
    {"cuMemcpyPeerAsync", role::transfer, 40, 32},
    {"cuMemcpyWithAttributesAsync", role::transfer, 32, 16},
    {"cuMemsetD2D8_v2 cuMemsetD2D16_v2 cuMemsetD2D32_v2", role::transfer, call_kind::none, 24, 2},
    {"cuMemsetD2D8Async cuMemsetD2D16Async cuMemsetD2D32Async", role::transfer, 40, 24, 2},
    {"cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2", role::transfer, call_kind::none, 112, 2},
    {"cuMemcpy2DAsync_v2", role::transfer, 8, 112, 2},
    {"cuMemcpy3D_v2 cuMemcpy3DPeer", role::transfer, call_kind::none, 176, 3},
    {"cuMemcpy3DAsync_v2 cuMemcpy3DPeerAsync", role::transfer, 8, 176, 3},
    // No extent in these may be 0, so any count or description of copies stands for some bytes.
    {"cuMemcpy3DWithAttributesAsync", role::transfer, 16, 0},
    {"cuMemcpy3DBatchAsync_v2", role::transfer, 24, 0},
    {"cuMemcpy3DBatchAsync", role::transfer, 32, 0},
    {"cuMemcpyBatchAsync_v2", role::transfer, 56, 24},
    {"cuMemcpyBatchAsync", role::transfer, 64, 24},
    {"cudaMemcpy3DAsync cudaMemcpy3DPeerAsync", role::transfer, 8},
    {"cudaMemcpy3DWithAttributesAsync", role::transfer, 16},
    {"cudaMemsetAsync cudaMemcpy3DBatchAsync_v13000", role::transfer, 24},
    {"cudaMemcpyAsync cudaMemcpyWithAttributesAsync cudaMemcpy3DBatchAsync", role::transfer, 32},
    {"cudaMemcpyPeerAsync cudaMemcpyToSymbolAsync cudaMemcpyFromSymbolAsync cudaMemset2DAsync",
     role::transfer, 40},
    {"cudaMemcpyToArrayAsync cudaMemcpyFromArrayAsync", role::transfer, 48},
    {"cudaMemcpy2DAsync cudaMemcpyBatchAsync_v13000", role::transfer, 56},
    {"cudaMemcpyBatchAsync cudaMemcpy2DToArrayAsync cudaMemcpy2DFromArrayAsync cudaMemset3DAsync",
     role::transfer, 64},

    {"cuStreamSynchronize cudaStreamSynchronize", role::wait, 0},
    {"cuStreamQuery cudaStreamQuery", role::query, 0},
    {"cuEventQuery cudaEventQuery", role::query},
    {"cuStreamWaitEvent cudaStreamWaitEvent", role::follow_event, 0},
    {"cuEventRecord cudaEventRecord cuEventRecordWithFlags cudaEventRecordWithFlags",
     role::record_event, 8},
    {"cuWaitExternalSemaphoresAsync cudaWaitExternalSemaphoresAsync", role::gate, 24},
    {"cuStreamWaitValue32 cuStreamWaitValue64 cuLaunchHostFunc cudaLaunchHostFunc "
     "cuStreamAddCallback cudaStreamAddCallback",
     role::gate, 0},
    {"cuStreamBatchMemOp", role::memory_operations, 0},

    {"cuMemAlloc_v2", role::allocate},
    {"cuMemAllocManaged", role::allocate_managed},
    {"cuLibraryGetManaged", role::find_managed_variable},
    {"cuMemCreate", role::allocate_physical},
    {"cuMemRetainAllocationHandle", role::retain},
    {"cuMemMap", role::map},
    {"cuMemUnmap", role::unmap},
    {"cuMemAllocAsync", role::allocate, 16},
    {"cuMemAllocFromPoolAsync", role::allocate_from_pool, 24},
    {"cuMemPoolCreate", role::create_pool},
    {"cuMemGetDefaultMemPool cuMemGetMemPool", role::find_pool},
    {"cuMemAllocPitch_v2", role::allocate_pitched},
    {"cuMemFree_v2 cuMemRelease", role::release},
    {"cuMemFreeAsync", role::release, 8},

    {"cuGraphAddHostNode cuGraphAddExternalSemaphoresWaitNode cuGraphAddBatchMemOpNode "
     "cuGraphAddNode",
     role::add_gate_node},
    {"cuGraphCreate cuGraphCreateWithArguments cuGraphDestroyNode cuGraphNodeSetEnabled",
     role::edit_graph},
    {"cuGraphConditionalHandleCreate", role::add_condition},
    {"cuGraphInstantiateWithFlags cuGraphInstantiateWithParams", role::instantiate_graph},
    {"cuGraphExecUpdate", role::update_graph},

    {"cuProfilerStart cudaProfilerStart", role::start_profiler},
    {"cuProfilerStop cudaProfilerStop", role::stop_profiler},
    {"cuDevicePrimaryCtxRetain", role::retain_context},
    {"cuDevicePrimaryCtxRelease", role::release_context},
    {"cuCtxDestroy cuCtxDetach cuGreenCtxDestroy cudaExecutionCtxDestroy cuDevicePrimaryCtxReset "
     "cudaDeviceReset cudaThreadExit",
     role::teardown},
    {"cudaGetLastError cudaPeekAtLastError", role::last_error},
    {"cudaStreamDestroy", role::plain, 0},
    {"cudaFreeAsync", role::plain, 8},
    {"cudaMallocAsync", role::plain, 16},
    {"cuSignalExternalSemaphoresAsync cudaSignalExternalSemaphoresAsync", role::plain, 24},
};

struct call_timing {
    const char* names;
    timing timed;
};

inline constexpr call_timing call_timings[] = {
    {"cuMemAlloc cuMemAllocPitch cuMemAllocManaged cuMemAllocHost cuMemHostAlloc cuMemHostRegister "
     "cuMemCreate cuArrayCreate cuArray3DCreate cuMipmappedArrayCreate",
     timing::allocation},
    {"cuMemFree cuMemFreeHost cuMemHostUnregister cuMemUnmap cuArrayDestroy "
     "cuMipmappedArrayDestroy",
     timing::release},
    {"cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData "
     "cuLibraryLoadFromFile cudaLibraryLoadData cudaLibraryLoadFromFile cuLinkAddData "
     "cuLinkAddFile "
     "cuLinkComplete cuCompilePtx cuFuncLoad",
     timing::load},
    {"cuModuleGetFunction cuModuleGetGlobal cuModuleEnumerateFunctions cuLibraryGetKernel "
     "cuLibraryGetModule cuLibraryGetGlobal cuLibraryGetManaged cuLibraryGetUnifiedFunction "
     "cuKernelGetFunction cuKernelSetAttribute cuFuncSetAttribute cudaFuncGetAttributes "
     "cudaFuncSetAttribute cudaFuncSetCacheConfig cudaKernelSetAttributeForDevice "
     "cudaGetFuncBySymbol cudaGetSymbolAddress cudaGetSymbolSize",
     timing::lazy_load}};

/// Without the suffixes for version and default stream: cudaMemcpy for cudaMemcpy_ptds_v7000.
GPUSCOPE_COLD inline text base_name(text name) { return slice(name, 0, name.view().find('_', 2)); }

GPUSCOPE_COLD inline role role_of_unlisted(text name) {
    if (starts_with(name, "cuMemcpy") || starts_with(name, "cudaMemcpy") ||
        starts_with(name, "cuMemset") || starts_with(name, "cudaMemset")) {
        return role::transfer;
    }
    if (!starts_with(name, "cu") || starts_with(name, "cu64")) return role::ignored;
    if (contains(name, "Synchronize")) return role::wait;
    if (contains_one_of(name, "IsCapturing CaptureInfo CaptureMode CanAccess PointerGet"))
        return role::ignored;
    const bool ignored =
        starts_with(name, "cuda")
            ? contains_one_of(name,
                              "GetError ChannelDesc GetKernel EntryPoint ExportTable "
                              "GetDevicePointer") ||
                  name == "cudaGetDevice"
            : contains_one_of(name, "Get Current Occupancy cuLibrary TotalMem");
    return ignored ? role::ignored : role::plain;
}

GPUSCOPE_COLD inline call_layout layout_of(text full_name) {
    const std::string base(base_name(full_name).view());
    const text name = base.c_str();
    // Every few releases bring another way to begin a capture, each with the stream first.
    if (contains(name, "apture") && contains_one_of(name, "StreamBegin StreamEnd"))
        return {"", contains(name, "StreamEnd") ? role::end_capture : role::begin_capture, 0};
    std::string versioned(full_name.view());
    if (const size_t at = versioned.find("_pt"); at != std::string::npos) versioned.erase(at, 5);
    // Every call passes here at start-up, and strstr rules a row out fastest.
    for (const call_layout& layout : call_layouts) {
        if (std::strstr(layout.names, name.data()) &&
            (is_one_of(name, layout.names) || is_one_of(versioned.c_str(), layout.names)))
            return layout;
    }
    return {"", role_of_unlisted(name)};
}

GPUSCOPE_COLD inline timing timing_of(text name, role does) {
    if (does == role::wait) return timing::wait;
    if (does == role::transfer) {
        if (contains_one_of(name, "DtoD DtoA AtoD AtoA Peer")) return timing::none;
        const bool is_copy = contains(name, "Memcpy"), is_async = contains(name, "Async");
        if (is_copy && !is_async) return timing::wait;
        // The runtime's calls are judged by the driver's, whose names say more.
        return !starts_with(name, "cuda") && (is_copy || !is_async) ? timing::possible_wait
                                                                    : timing::none;
    }
    const std::string terminated(name.view());
    for (const call_timing& each : call_timings) {
        if (std::strstr(each.names, terminated.c_str()) && is_one_of(name, each.names))
            return each.timed;
    }
    return starts_with(name, "cudaOccupancy") ? timing::lazy_load : timing::none;
}

/// For a call that we know only by its name. Another version of an older one does what that does.
GPUSCOPE_COLD inline bool may_queue_work(text full_name) {
    if (contains_one_of(full_name, "_v2 _v3 _v4 _v5")) return false;
    return contains_one_of(full_name, "Launch Async") ||
           !contains_one_of(full_name,
                            "Get Set Create Destroy Query Register Unregister Deregister Import "
                            "Export Add Remove Enumerate Occupancy Encode Unload");
}

GPUSCOPE_COLD inline call_kind classify_call(text full_name, bool is_newer = false) {
    const text name = base_name(full_name);
    call_layout layout = layout_of(full_name);
    call_kind kind{};
    kind.does = layout.does;
    // A new version of a launch may have other parameters.
    if (is_newer && is_launch(kind))
        layout = {"", kind.does < role::graph ? role::shapeless_kernel : kind.does};
    kind.does = layout.does;
    kind.stream_offset = layout.stream_offset;
    kind.size_offset = layout.size_offset;
    kind.dimensions = layout.size_offset == call_kind::none ? 0 : layout.dimensions;
    kind.timed = timing_of(name, kind.does);
    kind.drains = kind.does == role::wait &&
                  is_one_of(name,
                            "cuStreamSynchronize cudaStreamSynchronize cuCtxSynchronize "
                            "cudaDeviceSynchronize cudaThreadSynchronize");
    kind.names_context = full_name == "cuCtxSynchronize_v2";
    kind.lists_sizes = name == "cuMemcpyBatchAsync";
    kind.per_thread = contains(full_name, "_pt");
    kind.is_probe = kind.does == role::ignored ||
                    (kind.does > role::transfer && role_of_unlisted(name) == role::ignored);
    const bool is_unknown = is_newer && kind.does <= role::plain && kind.timed == timing::none;
    kind.is_unseen = contains_one_of(name, "Prefetch Decompress SubgridScheduleLaunch") ||
                     (is_unknown && may_queue_work(full_name));
    if (kind.does == role::ignored && (kind.is_unseen || kind.timed != timing::none))
        kind.does = role::plain;
    return kind;
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
