// The least that any tool pays: CUPTI with gpuscope's callbacks and records, all thrown away.
#include <gpuscope/detail/cuda/loader.hpp>
#include <gpuscope/detail/cuda/tracing/call_table.hpp>

using namespace gpuscope::detail;

bool start_bare_collector() {
    static arena memory;
    cuda::libraries vendor;
    cuda::loader load(memory, {}, vendor);
    void* subscriber = nullptr;
    if (!load.open_driver() || !load.open_cupti()) return false;
    const cuda::cupti_api& cupti = vendor.cupti;
    int failed = cupti.subscribe(
        &subscriber, [](void*, u32, u32, const void*) {}, nullptr);
    static cuda::call_table table;
    failed |= table.classify(cupti);
    failed |= table.enable(cupti, subscriber, cuda::call_table::selection::all, true);
    failed |= cupti.register_buffers(
        [](std::uint8_t** buffer, size_t* size, size_t* most) {
            *most = 0;
            *buffer = static_cast<std::uint8_t*>(std::malloc(*size = size_t{256} << 10U));
        },
        [](void*, u32, std::uint8_t* buffer, size_t, size_t) { std::free(buffer); });
    for (const u32 kind : {cuda::kernel_activity, cuda::copy_activity, cuda::peer_copy_activity,
                           cuda::memset_activity})
        failed |= cupti.enable_activity(kind);
    return !failed;
}
