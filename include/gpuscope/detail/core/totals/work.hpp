// What the devices of one back end ran, summed as records arrive.
#pragma once

#include <cstring>

#include "../../abi/events.hpp"
#include "../../platform/clock.hpp"
#include "../launches/symbols.hpp"
#include "histogram.hpp"
#include "interval_counters.hpp"
#include "launch_counters.hpp"
#include "timeline.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Tallies by key, the latest used first. Past `Capacity` keys, the rest share one.
template <class Key, size_t Capacity>
struct capped_tallies {
    struct entry {
        Key key;
        tally work;
        /// Of a shape's latest execution in clusters.
        u64 max_clustered_blocks;
        entry* next;
    };

    entry* first = nullptr;
    tally other;

    tally& of(arena& memory, const Key& key) {
        return GPUSCOPE_LIKELY(first && has_key(*first, key)) ? first->work
                                                              : bring_to_front(memory, key);
    }

    /// Null if there was no room for it.
    entry* latest_if(const Key& key) const {
        return first && has_key(*first, key) ? first : nullptr;
    }

private:
    static bool has_key(const entry& asked, const Key& key) {
        return std::memcmp(&asked.key, &key, sizeof(Key)) == 0;
    }

    GPUSCOPE_NOINLINE tally& bring_to_front(arena& memory, const Key& key) {
        size_t count = 0;
        entry** link = &first;
        for (; *link && !has_key(**link, key); link = &(*link)->next) ++count;
        entry* found = *link;
        if (found) {
            *link = found->next;
        } else if (count < Capacity) {
            found = &memory.make<entry>();
            found->key = key;
        } else {
            return other;
        }
        found->next = first;
        first = found;
        return found->work;
    }
};

struct device_totals;
struct kernel_totals;

/// A kernel's executions that were launched in one scope.
struct kernel_in_scope {
    const kernel_totals* kernel = nullptr;
    scope_path* path = nullptr;
    tally work;
    kernel_in_scope* next = nullptr;
};

struct kernel_totals {
    const device_totals* device = nullptr;
    const kernel_symbol* kernel = nullptr;
    tally work;
    i64 min_ns = 0;
    i64 max_ns = 0;
    histogram durations;
    capped_tallies<abi::launch_shape, 16> shapes;
    kernel_in_scope* scopes = nullptr;
    kernel_in_scope* latest_scope = nullptr;
    size_t scope_count = 0;
    /// In the scopes that there was no room for.
    tally other_scopes;
    kernel_totals* next = nullptr;
};

constexpr size_t copy_direction_count = 6;

struct transfer_totals {
    static constexpr i64 small_bytes = 64'000;
    tally all, pageable, tiny;
};

struct device_totals {
    u32 index = 0;
    /// False while all its work was left out of the report.
    bool has_work = false;
    timeline time;
    /// From launch to start, of the records that have both times.
    i64 queued_count = 0;
    double queue_delay_ns = 0;
    /// Records that began before their launch, or ended after their delivery.
    i64 off_the_clock = 0;
    transfer_totals copies[copy_direction_count];
    transfer_totals memsets;
    kernel_totals* kernels = nullptr;
    /// In order of index.
    device_totals* next = nullptr;
};

inline bool is_timed(const abi::work_record& record) {
    // No real duration reaches this, and sums of smaller ones cannot overflow in practice.
    constexpr u64 max_duration = u64{1} << 53U;
    const auto start = static_cast<i64>(record.start_ns);
    return start > 0 && static_cast<i64>(record.end_ns) >= start &&
           record.end_ns - record.start_ns < max_duration;
}

class work_totals {
public:
    static constexpr size_t max_kernels = 32768;
    /// A report lists this many scopes for a kernel. To know which those are, more are followed, up
    /// to a limit on the pairs of kernel and scope.
    static constexpr size_t listed_scopes = 64;
    static constexpr size_t max_pairs = 131072;

    explicit work_totals(const os::tick_clock& clock) : clock_(clock) {}

    GPUSCOPE_ALWAYS_INLINE void add(const abi::work_record& record, const kernel_symbol* kernel,
                                    const launch_origin& origin) {
        const bool has_times = GPUSCOPE_LIKELY(is_timed(record));
        device_totals& device = device_at(record.device_index);
        device.has_work = has_work_ = true;
        if (has_times) add_to_timeline(device, record, origin);
        if (GPUSCOPE_UNLIKELY(!has_times || origin.sampled || !kernel))
            return add_other(device, record, kernel, origin);

        const auto ns = static_cast<i64>(record.end_ns - record.start_ns);
        kernel_totals& totals = kernel_on(device, *kernel);
        totals.durations.add(memory_, ns);
        if (ns < totals.min_ns || !totals.work.timed_count) totals.min_ns = ns;
        if (ns > totals.max_ns) totals.max_ns = ns;
        count_execution(totals, record.shape, *origin.path, {1, 1, ns, 0});
        if (GPUSCOPE_UNLIKELY(record.max_clustered_blocks)) {
            if (auto* const shape = totals.shapes.latest_if(record.shape))
                shape->max_clustered_blocks = record.max_clustered_blocks;
        }
    }

    /// It was launched in a pause or before a reset, but keeps its device from being idle.
    GPUSCOPE_NOINLINE void add_left_out(const abi::work_record& record,
                                        bool may_start_earlier = false) {
        if (!is_timed(record)) return;
        timeline& time = device_at(record.device_index).time;
        if (time.is_full()) time.sum_oldest(idle_attribution());
        launch_origin origin;
        origin.is_first = may_start_earlier;
        time.add(memory_, static_cast<i64>(record.start_ns), static_cast<i64>(record.end_ns), false,
                 origin, 0);
    }

    u32 store(const scope_history& history) { return histories_.add(memory_, history); }

    timeline::idle_attribution idle_attribution(idle_account account = {},
                                                os::mutex* guard = nullptr) const {
        return {histories_, clock_.ns_per_tick(), account, guard};
    }

    const device_totals* devices() const { return devices_; }
    bool has_work() const { return has_work_; }

    GPUSCOPE_COLD void sort_timelines() {
        for (device_totals* device = devices_; device; device = device->next) device->time.sort();
    }

    i64 untimed = 0;
    i64 dropped = 0;
    launch_counters by_launch;
    interval_counters by_interval;

private:
    static constexpr size_t cache_size = 1024;

    GPUSCOPE_ALWAYS_INLINE void add_to_timeline(device_totals& device,
                                                const abi::work_record& record,
                                                const launch_origin& origin) {
        const auto start = static_cast<i64>(record.start_ns);
        const auto end = static_cast<i64>(record.end_ns);
        const auto delivered = static_cast<i64>(record.delivered_ns);
        i64 queued = origin.queued_ns ? origin.queued_ns : static_cast<i64>(record.queued_ns);
        // Vendors map the device's clock onto the host's only so closely.
        const bool impossible = queued < 0 || start < queued - millisecond ||
                                (delivered && end - millisecond > delivered);
        if (GPUSCOPE_UNLIKELY(impossible)) {
            ++device.off_the_clock;
            queued = 0;
        } else if (queued && !origin.is_first && !origin.sampled) {
            ++device.queued_count;
            if (start > queued) device.queue_delay_ns += static_cast<double>(start - queued);
        }
        if (device.time.is_full()) device.time.sum_oldest(idle_attribution());
        device.time.add(memory_, start, end, record.kind == abi::work_kind::kernel, origin, queued);
    }

    /// Adds a transfer, or a kernel whose time does not count.
    GPUSCOPE_NOINLINE void add_other(device_totals& device, const abi::work_record& record,
                                     const kernel_symbol* kernel, const launch_origin& origin) {
        const bool timed = is_timed(record) && !origin.sampled;
        const i64 count = record.count ? static_cast<i64>(record.count) : 1;
        const tally one{count, timed ? count : 0,
                        timed ? static_cast<i64>(record.end_ns - record.start_ns) : 0,
                        static_cast<i64>(record.bytes)};
        if (!timed && !origin.sampled) untimed += count;
        if (kernel)
            return count_execution(kernel_on(device, *kernel), record.shape, *origin.path, one);
        scope_work& scope = origin.path->work;
        if (record.kind == abi::work_kind::memset) {
            device.memsets.all.add(one);
            scope.memsets.add(one);
            return;
        }
        transfer_totals& copies = device.copies[static_cast<size_t>(record.direction)];
        copies.all.add(one);
        if (one.timed_count == 1 && one.bytes < transfer_totals::small_bytes) copies.tiny.add(one);
        if (one.timed_count && record.pageable) copies.pageable.add(one);
        if (record.pageable) scope.pageable_ns += one.total_ns;
        scope.copies.add(one);
    }

    device_totals& device_at(u32 index) {
        if (GPUSCOPE_UNLIKELY(!latest_device_ || latest_device_->index != index))
            latest_device_ = &find_device(index);
        return *latest_device_;
    }

    GPUSCOPE_NOINLINE device_totals& find_device(u32 index) {
        device_totals** link = &devices_;
        while (*link && (*link)->index < index) link = &(*link)->next;
        if (!*link || (*link)->index != index) {
            auto& added = memory_.make<device_totals>();
            added.index = index;
            added.next = *link;
            *link = &added;
        }
        return **link;
    }

    kernel_totals& kernel_on(device_totals& device, const kernel_symbol& kernel) {
        kernel_totals*& recent = recent_[(kernel.name_hash + device.index) % cache_size];
        if (GPUSCOPE_UNLIKELY(!recent || recent->kernel != &kernel || recent->device != &device))
            recent = &look_up(device, kernel);
        return *recent;
    }

    GPUSCOPE_NOINLINE kernel_totals& look_up(device_totals& device, const kernel_symbol& kernel) {
        u64 key = kernel.name_hash + mix(device.index);
        kernel_totals* const found = kernels_.probe(key, [&](const kernel_totals& known) {
            return known.device == &device &&
                   (known.kernel == &kernel ||
                    (known.kernel->name == kernel.name && known.kernel->other == kernel.other));
        });
        return found ? *found : first_execution(device, kernel, key);
    }

    GPUSCOPE_COLD kernel_totals& first_execution(device_totals& device, const kernel_symbol& kernel,
                                                 u64 key) {
        if (!kernel.other && kernels_.size() >= max_kernels)
            return kernel_on(device, kernel_symbols::other);
        auto& added = memory_.make<kernel_totals>();
        kernels_.set(key, &added);
        added.device = &device;
        added.kernel = &kernel;
        added.next = device.kernels;
        device.kernels = &added;
        return added;
    }

    GPUSCOPE_ALWAYS_INLINE void count_execution(kernel_totals& totals,
                                                const abi::launch_shape& shape, scope_path& path,
                                                const tally& one) {
        path.work.kernels.add(one);
        totals.work.add(one);
        totals.shapes.of(memory_, shape).add(one);
        kernel_in_scope* const latest = totals.latest_scope;
        (GPUSCOPE_LIKELY(latest && latest->path == &path) ? latest->work : tally_in(totals, path))
            .add(one);
    }

    GPUSCOPE_NOINLINE tally& tally_in(kernel_totals& totals, scope_path& path) {
        u64 key = mix(key_of(&totals)) + path.number;
        const auto matches = [&](const kernel_in_scope& known) {
            return known.kernel == &totals && known.path == &path;
        };
        kernel_in_scope*& recent = recent_pairs_[key % cache_size];
        if (!recent || !matches(*recent)) recent = pairs_.probe(key, matches);
        if (!recent) {
            if (totals.scope_count >= listed_scopes && pairs_.size() >= max_pairs)
                return totals.other_scopes;
            recent = &(memory_.make<kernel_in_scope>() = {&totals, &path, {}, totals.scopes});
            pairs_.set(key, totals.scopes = recent);
            ++totals.scope_count;
        }
        return (totals.latest_scope = recent)->work;
    }

    const os::tick_clock& clock_;
    arena memory_;
    history_store histories_;
    pointer_index<kernel_totals> kernels_;
    kernel_totals* recent_[cache_size] = {};
    pointer_index<kernel_in_scope> pairs_;
    kernel_in_scope* recent_pairs_[cache_size] = {};
    bool has_work_ = false;
    device_totals* devices_ = nullptr;
    device_totals* latest_device_ = nullptr;
};

GPUSCOPE_END_DETAIL
