// How long the calls of one scope took on one thread, in ticks. Only that thread writes them.
#pragma once

#include <atomic>
#include <cstring>

#include "../../platform/owned_counter.hpp"
#include "../totals/histogram.hpp"

GPUSCOPE_BEGIN_DETAIL

/// The leading bits of a duration as a double are its bucket: the exponent, and five more.
class call_durations {
public:
    /// False if it must be given to `add_with_memory`.
    GPUSCOPE_ALWAYS_INLINE bool add(i64 ticks) {
        if (GPUSCOPE_UNLIKELY(ticks > longest_.load(std::memory_order_relaxed)))
            longest_.store(ticks, std::memory_order_relaxed);
        const u64 bucket = bucket_of(ticks);
        const u64 number = bucket / buckets_per_octave;
        octave* const recent = recent_[number % 2];
        if (GPUSCOPE_UNLIKELY(!recent || recent->number != number)) return add_elsewhere(ticks);
        recent->counts[bucket % buckets_per_octave].add(1);
        return true;
    }

    GPUSCOPE_COLD void add_with_memory(arena& memory, i64 ticks) {
        auto& added = memory.make<octave>();
        added.number = bucket_of(ticks) / buckets_per_octave;
        added.next = octaves_.load(std::memory_order_relaxed);
        octaves_.store(&added, std::memory_order_release);
        add_elsewhere(ticks);
    }

    GPUSCOPE_COLD void clear() {
        longest_.store(0, std::memory_order_relaxed);
        first_.store(none, std::memory_order_relaxed);
        for (octave* at = octaves_.load(std::memory_order_relaxed); at; at = at->next) {
            for (owned_counter<i64>& count : at->counts) count.clear();
        }
    }

    /// Returns the longest.
    GPUSCOPE_COLD i64 add_to(arena& memory, histogram& sum, double ns_per_tick) const {
        const i64 first = first_.load(std::memory_order_acquire);
        const i64 longest = larger(first, longest_.load(std::memory_order_relaxed));
        if (first != none)
            sum.add(memory, static_cast<i64>(static_cast<double>(first) * ns_per_tick));
        for (const octave* at = octaves_.load(std::memory_order_acquire); at; at = at->next) {
            for (u64 i = 0; i < buckets_per_octave; ++i) {
                const i64 count = at->counts[i].read();
                if (!count) continue;
                const u64 bits = (2 * (at->number * buckets_per_octave + i) + 1) << (low_bits - 1);
                double middle = 0;
                std::memcpy(&middle, &bits, sizeof middle);
                middle = smaller(middle, static_cast<double>(longest));
                sum.add(memory, static_cast<i64>(middle * ns_per_tick), count);
            }
        }
        return longest;
    }

private:
    static constexpr u32 low_bits = 47;
    static constexpr i64 none = -1;

    struct octave {
        u64 number;
        octave* next;
        owned_counter<i64> counts[buckets_per_octave];
    };

    static u64 bucket_of(i64 ticks) {
        const auto real = static_cast<double>(ticks);
        u64 bits = 0;
        std::memcpy(&bits, &real, sizeof bits);
        return bits >> low_bits;
    }

    GPUSCOPE_NOINLINE bool add_elsewhere(i64 ticks) {
        const u64 bucket = bucket_of(ticks);
        for (octave* at = octaves_.load(std::memory_order_relaxed); at; at = at->next) {
            if (at->number != bucket / buckets_per_octave) continue;
            recent_[at->number % 2] = at;
            at->counts[bucket % buckets_per_octave].add(1);
            return true;
        }
        i64 vacant = none;
        return first_.compare_exchange_strong(vacant, ticks);
    }

    std::atomic<i64> longest_{0};
    /// Two, since durations often straddle a power of two.
    octave* recent_[2] = {};
    std::atomic<octave*> octaves_{nullptr};
    /// Spares a scope that is entered once the memory of an octave.
    std::atomic<i64> first_{none};
};

GPUSCOPE_END_DETAIL
