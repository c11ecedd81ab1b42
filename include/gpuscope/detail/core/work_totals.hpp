// What the devices of one back end ran, summed as records arrive.
#pragma once

#include <cstring>

#include "busy_time.hpp"
#include "events.hpp"
#include "histogram.hpp"
#include "kernel_symbols.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Tallies by key, the latest used first. Past `Capacity` keys, the rest share one.
template <class Key, size_t Capacity>
struct capped_tallies {
    struct entry {
        Key key;
        tally work;
        entry* next;
    };

    entry* first = nullptr;
    tally other;

    tally& of(arena& memory, const Key& key) {
        size_t count = 0;
        entry** link = &first;
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a key may be a pointer
        for (; *link && std::memcmp(&(*link)->key, &key, sizeof(Key)) != 0; link = &(*link)->next) {
            ++count;
        }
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

struct kernel_totals {
    const device_totals* device = nullptr;
    const kernel_symbol* kernel = nullptr;
    tally work;
    i64 min_ns = 0;
    i64 max_ns = 0;
    histogram durations;
    capped_tallies<abi::launch_shape, 16> shapes;
    capped_tallies<const scope_path*, 64> scopes;
    kernel_totals* next = nullptr;
};

constexpr size_t copy_direction_count = 6;

struct device_totals {
    u32 index = 0;
    busy_time busy;
    tally copies[copy_direction_count];
    tally memsets;
    kernel_totals* kernels = nullptr;
    /// In order of index.
    device_totals* next = nullptr;
};

class work_totals {
public:
    static constexpr size_t max_kernels = 32768;

    GPUSCOPE_NOINLINE void add(const abi::work_record& record, const kernel_symbol* kernel,
                               scope_path& path) {
        // No real duration reaches this, and sums of smaller ones cannot overflow in practice.
        constexpr u64 max_duration = u64{1} << 53U;
        const auto start = static_cast<i64>(record.start_ns);
        const auto end = static_cast<i64>(record.end_ns);
        const bool timed =
            start > 0 && end >= start && record.end_ns - record.start_ns < max_duration;
        const tally one{1, timed, timed ? end - start : 0, static_cast<i64>(record.bytes)};

        device_totals& device = device_at(record.device_index);
        if (timed) device.busy.add(memory_, start, end);
        if (record.kind == abi::work_kind::kernel) {
            add_kernel(kernel_on(device, *kernel), record.shape, path, one);
            path.work.kernels.add(one);
        } else if (record.kind == abi::work_kind::copy) {
            device.copies[static_cast<size_t>(record.direction)].add(one);
            path.work.copies.add(one);
        } else {
            device.memsets.add(one);
            path.work.memsets.add(one);
        }
        untimed += !timed;
    }

    device_totals* devices() const { return devices_; }

    i64 untimed = 0;
    i64 dropped = 0;

private:
    device_totals& device_at(u32 index) {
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
        if (!kernel.other && kernels_.size() >= max_kernels) {
            return kernel_on(device, kernel_symbols::other);
        }
        auto& added = memory_.make<kernel_totals>();
        kernels_.set(key, &added);
        added.device = &device;
        added.kernel = &kernel;
        added.next = device.kernels;
        device.kernels = &added;
        return added;
    }

    void add_kernel(kernel_totals& totals, const abi::launch_shape& shape, const scope_path& path,
                    const tally& one) {
        if (one.timed_count) {
            totals.durations.add(memory_, one.total_ns);
            if (!totals.work.timed_count || one.total_ns < totals.min_ns)
                totals.min_ns = one.total_ns;
            if (one.total_ns > totals.max_ns) totals.max_ns = one.total_ns;
        }
        totals.work.add(one);
        totals.shapes.of(memory_, shape).add(one);
        totals.scopes.of(memory_, &path).add(one);
    }

    arena memory_;
    pointer_index<kernel_totals> kernels_;
    device_totals* devices_ = nullptr;
};

GPUSCOPE_END_DETAIL
