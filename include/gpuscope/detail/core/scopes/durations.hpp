// How long the calls of one scope took on one thread, in ticks. Only that thread writes them.
#pragma once

#include <atomic>
#include <cstring>

#include "../totals/histogram.hpp"

GPUSCOPE_BEGIN_DETAIL

/// The leading bits of a duration as a double are its bucket: the exponent, and five more.
///
/// A call reaches its bucket only when the next one ends. Otherwise the address to write would
/// wait for the cycle counter, which makes a scope half again as slow on AMD's processors.
class call_durations {
public:
    /// False if it must be given to `add`.
    GPUSCOPE_ALWAYS_INLINE bool add_quickly(i64 ticks) {
        const i64 previous = latest_.load(std::memory_order_relaxed);
        const u64 bucket = bucket_of(previous);
        const u64 number = bucket / buckets_per_octave;
        if (GPUSCOPE_UNLIKELY(previous > longest_.load(std::memory_order_relaxed) ||
                              recent_numbers_[number % recent_count] != number))
            return false;
        latest_.store(ticks, std::memory_order_release);
        recent_[number % recent_count]->add(bucket % buckets_per_octave);
        return true;
    }

    /// False if it must be given to `add_with_memory`.
    GPUSCOPE_NOINLINE bool add(i64 ticks) {
        const i64 previous = latest_.load(std::memory_order_relaxed);
        const i64 longest = larger(previous, longest_.load(std::memory_order_relaxed));
        longest_.store(larger(longest, ticks), std::memory_order_relaxed);
        if (previous == none) {
            latest_.store(ticks, std::memory_order_release);
            return true;
        }
        const u64 bucket = bucket_of(previous);
        for (octave* at = octaves_.load(std::memory_order_relaxed); at; at = at->next) {
            if (at->number != bucket / buckets_per_octave) continue;
            recent_[at->number % recent_count] = at;
            std::atomic_signal_fence(std::memory_order_seq_cst);
            recent_numbers_[at->number % recent_count] = static_cast<std::uint16_t>(at->number);
            latest_.store(ticks, std::memory_order_release);
            at->add(bucket % buckets_per_octave);
            return true;
        }
        return false;
    }

    GPUSCOPE_COLD void add_with_memory(arena& memory, i64 ticks) {
        auto& added = memory.make<octave>();
        added.number = bucket_of(latest_.load(std::memory_order_relaxed)) / buckets_per_octave;
        added.next = octaves_.load(std::memory_order_relaxed);
        octaves_.store(&added, std::memory_order_release);
        add(ticks);
    }

    GPUSCOPE_COLD void clear() {
        longest_.store(0, std::memory_order_relaxed);
        latest_.store(none, std::memory_order_relaxed);
        for (octave* at = octaves_.load(std::memory_order_relaxed); at; at = at->next) {
            for (u32 i = 0; i < buckets_per_octave; ++i) {
                at->low[i].store(0, std::memory_order_relaxed);
                at->earlier[i].store(0, std::memory_order_relaxed);
            }
        }
    }

    /// Returns the longest.
    GPUSCOPE_COLD i64 add_to(arena& memory, histogram& sum, double ns_per_tick) const {
        const i64 longest_counted = longest_.load(std::memory_order_relaxed);
        for (const octave* at = octaves_.load(std::memory_order_acquire); at; at = at->next) {
            for (u64 i = 0; i < buckets_per_octave; ++i) {
                const i64 count = at->count(i);
                if (!count) continue;
                const u64 bits = (2 * (at->number * buckets_per_octave + i) + 1) << (low_bits - 1);
                double middle = 0;
                std::memcpy(&middle, &bits, sizeof middle);
                middle = smaller(middle, static_cast<double>(longest_counted));
                sum.add(memory, static_cast<i64>(middle * ns_per_tick), count);
            }
        }
        // After the buckets: a call that moves to one meanwhile is then missed, never doubled.
        const i64 latest = latest_.load(std::memory_order_acquire);
        if (latest != none)
            sum.add(memory, static_cast<i64>(static_cast<double>(latest) * ns_per_tick));
        return larger(latest, longest_counted);
    }

private:
    static constexpr u32 low_bits = 47;
    static constexpr u32 recent_count = 4;
    static constexpr i64 none = -1;

    /// A call touches only the low bits of its count, which keeps many scopes within the cache.
    struct octave {
        u64 number;
        octave* next;
        std::atomic<std::uint16_t> low[buckets_per_octave];
        /// The whole count, a few thousand calls ago at most.
        std::atomic<i64> earlier[buckets_per_octave];

        GPUSCOPE_ALWAYS_INLINE void add(u64 i) {
            const auto bits =
                static_cast<std::uint16_t>(low[i].load(std::memory_order_relaxed) + 1);
            low[i].store(bits, std::memory_order_release);
            if (GPUSCOPE_UNLIKELY(bits % 4096 == 0))
                earlier[i].store(completed(earlier[i], bits), std::memory_order_release);
        }

        i64 count(u64 i) const {
            const i64 whole = earlier[i];
            return completed(whole, low[i]);
        }

        static i64 completed(i64 earlier, std::uint16_t bits) {
            return earlier + static_cast<std::uint16_t>(bits - earlier);
        }
    };

    static u64 bucket_of(i64 ticks) {
        const auto real = static_cast<double>(ticks);
        u64 bits = 0;
        std::memcpy(&bits, &real, sizeof bits);
        return bits >> low_bits;
    }

    /// In no bucket yet, which also spares a scope that is entered once the memory of an octave.
    std::atomic<i64> latest_{none};
    /// May leave out the latest.
    std::atomic<i64> longest_{0};
    /// Neighbouring octaves have different places here. No octave has the number 0xffff.
    std::uint16_t recent_numbers_[recent_count] = {0xffff, 0xffff, 0xffff, 0xffff};
    octave* recent_[recent_count] = {};
    std::atomic<octave*> octaves_{nullptr};
};

GPUSCOPE_END_DETAIL
