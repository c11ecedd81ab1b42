// Where we look in a call's parameters, against NVIDIA's own structures.
#include <cupti.h>
#include <doctest/doctest.h>

#include <cstddef>
#include <gpuscope/detail/cuda/abi/calls.hpp>

using namespace gpuscope::detail::cuda;

// The suite cuda.entry_points checks each call's own stream and size.
TEST_CASE("streams") {
    CHECK(offsets::configured_stream == offsetof(CUlaunchConfig, hStream));
    CHECK(offsets::configured_stream == offsetof(cudaLaunchConfig_t, stream));
    CHECK(legacy_stream == reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY));
    CHECK(per_thread_stream == reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
}

TEST_CASE("sizes and shapes") {
    CHECK(classify_call("cuMemcpy2D_v2").size_offset == offsetof(CUDA_MEMCPY2D, WidthInBytes));
    CHECK(classify_call("cuMemcpy3D_v2").size_offset == offsetof(CUDA_MEMCPY3D, WidthInBytes));
    CHECK(classify_call("cuMemcpy3DPeer").size_offset ==
          offsetof(CUDA_MEMCPY3D_PEER, WidthInBytes));
    CHECK(offsets::described_size == offsetof(CUDA_MEMCPY2D, WidthInBytes));
    CHECK(offsets::configured_function == offsetof(cuLaunchKernelEx_params, f));
    CHECK(offsets::configured_function == offsetof(cudaLaunchKernelExC_v11060_params, func));
    CHECK(offsets::launch_dimensions == offsetof(cuLaunchKernel_params, gridDimX));
    CHECK(offsets::launch_dimensions == offsetof(cudaLaunchKernel_v7000_params, gridDim));
    CHECK(offsets::allocation_size == offsetof(cuMemAlloc_v2_params, bytesize));
    CHECK(offsets::allocation_size == offsetof(cuMemAllocManaged_params, bytesize));
    CHECK(offsets::allocation_size == offsetof(cuMemCreate_params, size));
    CHECK(offsets::allocation_size == offsetof(cuMemAllocPitch_v2_params, pPitch));
    CHECK(offsets::allocation_size == offsetof(cuMemMap_params, size));
    CHECK(offsets::allocation_size == offsetof(cuMemUnmap_params, size));
    CHECK(offsets::mapped_handle == offsetof(cuMemMap_params, handle));
    CHECK(offsets::physical_properties == offsetof(cuMemCreate_params, prop));
    CHECK(offsets::location_type == offsetof(CUmemAllocationProp, location.type));
    CHECK(offsets::listed_sizes == offsetof(cuMemcpyBatchAsync_v2_params, sizes));
    CHECK(offsets::copy_kind == offsetof(cudaMemcpy_v3020_params, kind));
    CHECK(offsets::pitched_height == offsetof(cuMemAllocPitch_v2_params, Height));
}

TEST_CASE("events, batches and launch attributes") {
    CHECK(offsets::followed_event == offsetof(cuStreamWaitEvent_params, hEvent));
    CHECK(offsets::followed_event == offsetof(cudaStreamWaitEvent_v3020_params, event));
    CHECK(offsets::batch_count == offsetof(cuStreamBatchMemOp_v2_params, count));
    CHECK(offsets::batch_operations == offsetof(cuStreamBatchMemOp_v2_params, paramArray));
    CHECK(offsets::next_operation == sizeof(CUstreamBatchMemOpParams));
    CHECK(offsets::attributes == offsetof(CUlaunchConfig, attrs));
    CHECK(offsets::attributes == offsetof(cudaLaunchConfig_t, attrs));
    CHECK(offsets::attribute_count == offsetof(CUlaunchConfig, numAttrs));
    CHECK(offsets::attribute_count == offsetof(cudaLaunchConfig_t, numAttrs));
    CHECK(offsets::attribute_value == offsetof(CUlaunchAttribute, value));
    CHECK(offsets::next_attribute == sizeof(CUlaunchAttribute));
    CHECK(offsets::next_attribute == sizeof(cudaLaunchAttribute));
}

TEST_CASE("pools, shared handles, graphs and contexts") {
    CHECK(offsets::pool == offsetof(cuMemAllocFromPoolAsync_params, pool));
    CHECK(offsets::pool_properties == offsetof(cuMemPoolCreate_params, poolProps));
    CHECK(offsets::location_type == offsetof(CUmemPoolProps, location.type));
    CHECK(offsets::pool_location == offsetof(cuMemGetMemPool_params, location));
    CHECK(offsets::pool_type == offsetof(cuMemGetMemPool_params, type));
    CHECK(offsets::handle_types == offsetof(CUmemAllocationProp, requestedHandleTypes));
    CHECK(offsets::shared_handle_type == offsetof(cuMemExportToShareableHandle_params, handleType));
    CHECK(offsets::shared_handle_type ==
          offsetof(cuMemImportFromShareableHandle_params, shHandleType));
    CHECK(offsets::instantiation_flags == offsetof(cuGraphInstantiateWithFlags_params, flags));
    CHECK(offsets::instantiation_flags ==
          offsetof(cuGraphInstantiateWithParams_params, instantiateParams));
    CHECK(offsetof(CUDA_GRAPH_INSTANTIATE_PARAMS, flags) == 0);
    CHECK(offsets::updating_graph == offsetof(cuGraphExecUpdate_v2_params, hGraph));
    CHECK(offsets::retained_device == offsetof(cuDevicePrimaryCtxRetain_params, dev));
}

TEST_CASE("calls of a newer release") {
    for (const char* name :
         {"cuTileLaunch", "cuMemSetAsync", "cuda560_v13030", "cuMemPrefetchAsync_v3"})
        CHECK(classify_call(name, true).is_unseen);
    for (const char* name :
         {"cuTileGetSize", "cuMemAdvise_v3", "cuMemcpy4DAsync", "cuTileSynchronize"})
        CHECK(!classify_call(name, true).is_unseen);
    CHECK(classify_call("cuLaunchKernelEx_v2", true).does == role::shapeless_kernel);
    CHECK(classify_call("cuMemcpy2DAsync_v2", true).dimensions == 0);
}

TEST_CASE("every spelling of a capture") {
    for (const char* name : {"cuStreamBeginCaptureToCig_ptsz", "cuStreamBeginRecaptureToGraph",
                             "cudaStreamBeginRecaptureToGraph_v13030", "cuStreamBeginCapture_v2"})
        CHECK(classify_call(name).does == role::begin_capture);
    CHECK(classify_call("cuStreamEndCaptureToCig").does == role::end_capture);
    CHECK(classify_call("cuStreamIsCapturing").does == role::ignored);
}

TEST_CASE("roles") {
    // These return no status, so their result must never be read as one.
    for (const char* name :
         {"cudaGetErrorString_v3020", "cudaGetErrorName_v6050", "cudaCreateChannelDesc_v3020",
          "__cudaPushCallConfiguration_v13000", "__cudaRegisterFatBinary_v13000"}) {
        CHECK(classify_call(name).does == role::ignored);
    }
    CHECK(classify_call("__cudaLaunchKernel_ptsz_v13000").does == role::kernel);
    CHECK(classify_call("__cudaLaunchKernel_ptsz_v13000").per_thread);
    CHECK(classify_call("cuGraphAddMemcpyNode").does == role::plain);
    CHECK(classify_call("cuMemAllocHost_v2").does == role::plain);
    CHECK(classify_call("cuCtxSynchronize_v2").drains);
    CHECK(!classify_call("cudaEventSynchronize_v3020").drains);
    CHECK(!classify_call("cudaExecutionCtxSynchronize_v13010").drains);
    CHECK(classify_call("cudaMemcpy2D_ptds_v7000").timed == timing::wait);
    CHECK(classify_call("cudaMemcpyPeer_v4000").timed == timing::none);
    CHECK(classify_call("cuMemsetD8Async").timed == timing::none);
    for (const char* name : {"cuMemcpyAsync", "cuMemcpyHtoDAsync_v2", "cuMemcpy3DAsync_v2",
                             "cuMemcpyBatchAsync_v2", "cuMemsetD8_v2"})
        CHECK(classify_call(name).timed == timing::possible_wait);
    for (const char* name : {"cuGreenCtxDestroy", "cudaExecutionCtxDestroy_v13010"})
        CHECK(classify_call(name).does == role::teardown);
}
