// Durations in fixed buckets, so that the histograms of different runs add up. Below 64 ns each
// value has its own bucket; above, each power of two is cut into 32. A bucket's middle is then
// within 1.6% of anything in it.
#pragma once

#include <cstring>

#include "../../../rows.hpp"
#include "../../base/arena.hpp"

GPUSCOPE_BEGIN_DETAIL

constexpr u32 buckets_per_octave = 32;

/// How many low bits of `ns` its bucket ignores.
inline u32 bucket_shift(i64 ns) {
    // The exponent of a double is a count of bits that needs no branch and no compiler's extension.
    // Clearing the bits below a high one keeps the conversion from rounding up.
    const auto octaves = static_cast<double>(ns >> 6 & ~(ns >> 38));
    u64 bits = 0;
    std::memcpy(&bits, &octaves, sizeof bits);
    return bits ? static_cast<u32>(bits >> 52U) - 1022 : 0;
}

/// Buckets are numbered on a nearly logarithmic scale.
inline i64 bucket_number(i64 ns) {
    const u32 shift = bucket_shift(ns);
    return (ns >> shift) + i64{shift} * buckets_per_octave;
}

inline i64 bucket_start(i64 number) {
    const i64 octave = number / buckets_per_octave;
    return octave ? (buckets_per_octave + number % buckets_per_octave) << (octave - 1) : number;
}

class histogram {
public:
    void add(arena& memory, i64 ns, i64 count = 1) {
        const auto bucket = static_cast<u32>(bucket_number(ns));
        const u32 number = bucket / buckets_per_octave;
        octave** link = &octaves_;
        while (*link && (*link)->number < number) link = &(*link)->next;
        if (GPUSCOPE_UNLIKELY(!*link || (*link)->number != number)) {
            auto& added = memory.make<octave>();
            added.number = number;
            added.next = *link;
            *link = &added;
        }
        (*link)->counts[bucket % buckets_per_octave] += count;
    }

    /// The buckets that hold anything, in rising order.
    GPUSCOPE_COLD list<histogram_bucket> buckets(arena& memory) const {
        growing_list<histogram_bucket> rows;
        for (const octave* at = octaves_; at; at = at->next) {
            for (u32 i = 0; i < buckets_per_octave; ++i) {
                const i64 bucket = i64{at->number} * buckets_per_octave + i;
                if (at->counts[i]) memory.append(rows) = {bucket_start(bucket), at->counts[i]};
            }
        }
        return rows;
    }

private:
    /// Made on demand: a kernel's times rarely span more than two or three.
    struct octave {
        octave* next;
        u32 number;
        i64 counts[buckets_per_octave];
    };

    octave* octaves_ = nullptr;
};

inline i64 bucket_middle(const histogram_bucket& bucket) {
    return bucket.from_ns + (i64{1} << bucket_shift(bucket.from_ns)) / 2;
}

/// The duration of that rank among `count`, from 1 for the shortest.
GPUSCOPE_COLD inline i64 duration_of_rank(list<histogram_bucket> buckets, i64 rank, i64 count,
                                          i64 max_ns) {
    i64 seen = 0;
    for (const histogram_bucket& bucket : buckets) {
        seen += bucket.count;
        if (seen >= rank && rank < count) return smaller(bucket_middle(bucket), max_ns);
    }
    return max_ns;
}

/// So that 50 gives the lower median.
constexpr i64 nearest_rank(i64 count, i64 percent) {
    return count / 100 * percent + (count % 100 * percent + 99) / 100;
}

/// The kernel must have timed executions.
GPUSCOPE_COLD inline i64 percentile(const kernel_row& kernel, i64 percent) {
    const i64 rank = nearest_rank(kernel.timed_count, percent);
    if (rank == 1 && kernel.timed_count > 1) return *kernel.min_ns;
    return larger(*kernel.min_ns,
                  duration_of_rank(kernel.histogram, rank, kernel.timed_count, *kernel.max_ns));
}

/// How many calls a scope's latency rests on: those that began and ended while measuring.
GPUSCOPE_COLD inline i64 finished_calls(const scope_row& scope) {
    i64 count = 0;
    for (const histogram_bucket& bucket : scope.histogram) count += bucket.count;
    return count;
}

/// From its `histogram` and `max_ns`. Absent without finished calls.
GPUSCOPE_COLD inline maybe<i64> percentile(const scope_row& scope, i64 percent) {
    const i64 count = finished_calls(scope);
    if (!count || !scope.max_ns) return {};
    return duration_of_rank(scope.histogram, nearest_rank(count, percent), count, *scope.max_ns);
}

GPUSCOPE_END_DETAIL
