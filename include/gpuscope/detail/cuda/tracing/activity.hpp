// CUPTI's activity buffers, and the records in them.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "../../backend/recorder.hpp"
#include "../abi/api.hpp"
#include "../objects/graph_scopes.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace cuda {

inline abi::copy_direction direction_of(std::uint8_t copy_kind) {
    using direction = abi::copy_direction;
    switch (copy_kind) {
        case 1:
        case 3: return direction::host_to_device;  // an array is device memory
        case 2:
        case 4: return direction::device_to_host;
        case 5:
        case 6:
        case 7:
        case 8: return direction::device_to_device;
        case 9: return direction::host_to_host;
        case 10: return direction::peer_to_peer;
        default: return direction::unknown;
    }
}

/// CUPTI gives no record for a kernel that another has launched, but says when they had all ended.
inline bool had_children(const u32* raw) {
    constexpr u64 margin_ns = 100'000;
    const auto& kernel = *reinterpret_cast<const kernel_record*>(raw);
    return kernel.end &&
           static_cast<i64>(kernel.completed) > static_cast<i64>(kernel.end + margin_ns);
}

/// False for a kind that we have no use for.
inline bool translate_record(const u32* raw, abi::work_record& work) {
    if (*raw == kernel_activity) {
        const auto& kernel = *reinterpret_cast<const kernel_record*>(raw);
        work.launch_id = kernel.correlation_id;
        work.start_ns = kernel.start;
        work.end_ns = kernel.end;
        work.device_index = kernel.device;
        work.stream = kernel.stream;
        work.symbol = kernel.name;
        work.shape = {{kernel.grid[0], kernel.grid[1], kernel.grid[2]},
                      {kernel.block[0], kernel.block[1], kernel.block[2]},
                      kernel.registers,
                      kernel.static_shared_bytes,
                      kernel.dynamic_shared_bytes};
        const u64 cluster_size = u64{kernel.cluster[0]} * kernel.cluster[1] * kernel.cluster[2];
        if (cluster_size > 1) work.max_clustered_blocks = cluster_size * kernel.max_active_clusters;
        return true;
    }
    if (*raw != copy_activity && *raw != peer_copy_activity && *raw != memset_activity)
        return false;
    const auto& transfer = *reinterpret_cast<const transfer_record*>(raw);
    work.launch_id = *raw == peer_copy_activity
                         ? reinterpret_cast<const peer_copy_record*>(raw)->correlation_id
                         : transfer.correlation_id;
    work.start_ns = transfer.start;
    work.end_ns = transfer.end;
    work.device_index = transfer.device;
    work.stream = transfer.stream;
    work.bytes = transfer.bytes;
    work.kind = *raw == memset_activity ? abi::work_kind::memset : abi::work_kind::copy;
    if (*raw == memset_activity) return true;
    work.direction = direction_of(transfer.copy_kind);
    work.pageable =
        (transfer.source_kind == pageable_memory) != (transfer.target_kind == pageable_memory);
    return true;
}

/// For a record that `translate_record` takes; 0 outside a graph.
inline u64 graph_node_of(const u32* raw) {
    if (*raw == kernel_activity) return reinterpret_cast<const kernel_record*>(raw)->graph_node;
    return *raw == peer_copy_activity ? reinterpret_cast<const peer_copy_record*>(raw)->graph_node
                                      : reinterpret_cast<const transfer_record*>(raw)->graph_node;
}

/// Any tool in the process can replace CUPTI's buffer callbacks. So a buffer that comes back may be
/// another tool's, and one of ours may never come back.
class activity_buffers {
public:
    static constexpr size_t normal_size = size_t{256} << 10U;
    static constexpr size_t small_size = size_t{16} << 10U;
    /// CUPTI 13 holds a buffer for each launching thread, so past this much they get small ones.
    static constexpr size_t normal_limit = size_t{32} << 20U;
    static constexpr size_t hard_limit = size_t{128} << 20U;

    /// Past the hard limit CUPTI is declined and counts the records as dropped, if it
    /// `may_decline`: before 12.9 that can crash it.
    GPUSCOPE_COLD void lend(std::uint8_t*& buffer, size_t& size, bool may_decline) noexcept {
        const size_t lent = lent_bytes_.load(std::memory_order_relaxed);
        size = lent < normal_limit ? normal_size : small_size;
        // malloc, because this must neither throw nor enter an operator new of the host's.
        void* const place =
            may_decline && lent >= hard_limit ? nullptr : std::malloc(sizeof(loan) + size);
        buffer = nullptr;
        if (!place) {
            size = 0;
            return;
        }
        const os::lock held(mutex_);
        loans_ = new (place) loan{loans_, size};
        buffer = loans_->buffer();
        lent_bytes_ += size;
        ++handovers_;
    }

    GPUSCOPE_COLD bool is_ours(const std::uint8_t* buffer) noexcept {
        const os::lock held(mutex_);
        return *link_to(buffer) != nullptr;
    }

    GPUSCOPE_COLD void take_back(const std::uint8_t* buffer) noexcept {
        loan* returned = nullptr;
        {
            const os::lock held(mutex_);
            loan** const link = link_to(buffer);
            if (!(returned = *link)) return;
            *link = returned->next;
        }
        ++handovers_;
        lent_bytes_ -= returned->size;
        std::free(returned);
    }

    /// After a plain flush, CUPTI keeps only buffers with unfinished work in them.
    bool any_lent() const { return lent_bytes_ != 0; }

    /// How often a buffer has gone either way.
    u64 handovers() const { return handovers_; }

private:
    /// Comes just before its buffer.
    struct loan {
        loan* next;
        size_t size;

        std::uint8_t* buffer() { return reinterpret_cast<std::uint8_t*>(this + 1); }
    };

    loan** link_to(const std::uint8_t* buffer) {
        loan** link = &loans_;
        while (*link && (*link)->buffer() != buffer) link = &(*link)->next;
        return link;
    }

    os::mutex mutex_;
    loan* loans_ = nullptr;
    std::atomic<size_t> lent_bytes_{0};
    std::atomic<u64> handovers_{0};
};

/// Returns CUPTI's code if it could not walk the buffer to its end.
GPUSCOPE_NOINLINE inline int fold_records(const cupti_api& cupti, u32 api_version,
                                          recorder& recorder, graph_scopes& graphs,
                                          std::uint8_t* buffer, size_t valid_size) {
    const u32* raw = nullptr;
    int code = cupti_code::success;
    const u64 now = cupti.now();
    const u64 delivery = recorder.begin_delivery();
    abi::work_record batch[recorder::best_batch_size];
    scope_path* places[recorder::best_batch_size];
    size_t count = 0;
    while (valid_size &&
           (code = cupti.next_record(buffer, valid_size, &raw)) == cupti_code::success) {
        abi::work_record& work = *new (batch + count) abi::work_record;
        work.delivered_ns = now;
        if (!translate_record(raw, work)) continue;
        if (*raw == kernel_activity && GPUSCOPE_UNLIKELY(had_children(raw)))
            recorder.unseen_from_now("kernels that a kernel launched ran on after its end");
        if (*raw == copy_activity && api_version >= counted_copy_record::first_api_version)
            work.count = reinterpret_cast<const counted_copy_record*>(raw)->count;
        const u64 node = GPUSCOPE_UNLIKELY(graphs.any()) ? graph_node_of(raw) : 0;
        places[count] = node ? graphs.place(node, work.launch_id) : nullptr;
        // The range profiler puts a kernel of its own after each one that it samples.
        const bool is_profilers =
            recorder.options().counters && work.symbol && std::strcmp(work.symbol, "WaitNs") == 0;
        if (is_profilers || ++count < recorder::best_batch_size) continue;
        recorder.recorded({batch, count}, delivery, places);
        count = 0;
    }
    recorder.recorded({batch, count}, delivery, places);
    // An incomplete record, as a forced flush may give, ends a buffer too. Up to 12.2, CUPTI has no
    // code for that. Its launch is counted as missing.
    const bool is_end = code == cupti_code::max_limit_reached || code == cupti_code::invalid_kind ||
                        (code == cupti_code::unknown && api_version <= 20);
    return is_end ? cupti_code::success : code;
}

}  // namespace cuda
GPUSCOPE_END_DETAIL
