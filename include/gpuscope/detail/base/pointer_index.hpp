// The runtime's one hash table instantiation: each further one would slow every build.
#pragma once

#include <cstring>
#include <unordered_map>

#include "types.hpp"

GPUSCOPE_BEGIN_DETAIL

constexpr u64 golden_ratio = 0x9e3779b97f4a7c15U;

constexpr u64 mix(u64 value) {
    // A product carries differences only upwards, and names often differ in their last bytes alone.
    value = (value ^ (value >> 32U)) * golden_ratio;
    return value ^ (value >> 32U);
}

inline u64 key_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

inline u64 hash_bytes(const char* data, size_t size) {
    u64 hash = size;
    u64 word = 0;
    if (size < sizeof word) {
        u32 first = 0, last = 0;
        if (size >= sizeof first) {  // the two overlap
            std::memcpy(&first, data, sizeof first);
            std::memcpy(&last, data + size - sizeof last, sizeof last);
        } else {
            for (size_t i = 0; i < size; ++i)
                last = last << 8U | static_cast<unsigned char>(data[i]);
        }
        return mix(mix(hash) ^ (u64{first} << 32U | last));
    }
    for (size_t at = 0; at + sizeof word < size; at += sizeof word) {
        std::memcpy(&word, data + at, sizeof word);
        hash = mix(hash ^ word);
    }
    std::memcpy(&word, data + size - sizeof word, sizeof word);
    return mix(hash ^ word);
}

class untyped_index {
public:
    GPUSCOPE_COLD untyped_index() = default;
    GPUSCOPE_COLD ~untyped_index() = default;

    GPUSCOPE_NOINLINE void* find(u64 key) const {
        const auto found = map_.find(key);
        return found == map_.end() ? nullptr : found->second;
    }
    GPUSCOPE_COLD void set(u64 key, void* value) { map_[key] = value; }
    GPUSCOPE_COLD void erase(u64 key) { map_.erase(key); }
    /// Unlike the map's own, it frees the buckets too.
    GPUSCOPE_COLD void clear() { decltype(map_)().swap(map_); }
    size_t size() const { return map_.size(); }

private:
    std::unordered_map<u64, void*> map_;
};

/// Maps numbers to objects that it does not own.
template <class T>
class pointer_index : public untyped_index {
public:
    T* find(u64 key) const { return static_cast<T*>(untyped_index::find(key)); }

    /// For keys that are hashes: steps `key` past colliding entries, to the match or a free key.
    template <class Matches>
    T* probe(u64& key, Matches matches) const {
        T* entry = find(key);
        while (entry && !matches(*entry)) entry = find(++key);
        return entry;
    }
};

GPUSCOPE_END_DETAIL
