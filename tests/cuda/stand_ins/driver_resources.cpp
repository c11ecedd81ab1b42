// The stand-in for the CUDA driver: pools, managed memory, and copies of rectangles and batches.
#include <algorithm>
#include <atomic>

#include "driver.hpp"

using namespace stand_in;

namespace {

int allocate(CUdeviceptr* address) {
    static std::atomic<CUdeviceptr> latest{1 << 30};
    *address = latest += 512;
    return 0;
}

}  // namespace

/// The caller chooses the handle, here and in the next.
CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
    DRIVER_CALL(cuMemPoolCreate, false, 0, pool, properties);
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool* pool, CUmemLocation* location,
                                CUmemAllocationType type) {
    DRIVER_CALL(cuMemGetDefaultMemPool, false, 0, pool, location, type);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
    DRIVER_CALL(cuMemAllocFromPoolAsync, false, allocate(address), address, bytes, pool, stream);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
    DRIVER_CALL(cuMemAllocManaged, false, allocate(address), address, bytes, flags);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
    DRIVER_CALL(cuMemcpy2DAsync_v2, false,
                copy->WidthInBytes && copy->Height ? submit_planned(stream) : 0, copy, stream);
}

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                               CUmemcpyAttributes* attributes, size_t* firsts,
                               size_t attribute_count, CUstream stream) {
    const bool moves = std::any_of(sizes, sizes + count, [](size_t size) { return size != 0; });
    DRIVER_CALL(cuMemcpyBatchAsync_v2, false, moves ? submit_planned(stream) : 0, to, from, sizes,
                count, attributes, firsts, attribute_count, stream);
}
