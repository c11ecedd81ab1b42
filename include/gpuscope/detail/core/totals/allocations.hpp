// Device memory that the program holds, charged to the scope that allocated it.
#pragma once

#include "../../base/pointer_index.hpp"
#include "../scopes/paths.hpp"

GPUSCOPE_BEGIN_DETAIL

class live_allocations {
public:
    static constexpr size_t max_live = 262144;

    /// `context` frees it by being destroyed; 0 when none does. One that is not `measured` only
    /// counts towards later peaks.
    GPUSCOPE_COLD void add(u64 key, u64 context, i64 bytes, scope_path& path, bool measured) {
        if (measured) path.work.allocations.add({1, 0, 0, bytes});
        allocation* const added = make(key, bytes);
        if (!added) return;
        added->context = context;
        added->path = &path;
        for (scope_path* at = &path; at; at = at->parent) {
            at->live_bytes += bytes;
            if (measured) at->note_live_bytes();
        }
        if (measured || added->is_listed) return;
        added->is_listed = true;
        added->next_unmeasured = unmeasured_;
        unmeasured_ = added;
    }

    /// Measuring has resumed, so what is still held from the pause counts towards peaks.
    GPUSCOPE_COLD void count_unmeasured_in_peaks() {
        for (; unmeasured_; unmeasured_ = unmeasured_->next_unmeasured) {
            unmeasured_->is_listed = false;
            for (scope_path* at = unmeasured_->path; at; at = at->parent) at->note_live_bytes();
        }
    }

    /// It takes one more `remove` to free it.
    GPUSCOPE_COLD void retain(u64 key) {
        if (allocation* const entry = index_.find(key)) ++entry->handles;
    }

    GPUSCOPE_COLD void remove(u64 key) {
        allocation* const entry = index_.find(key);
        if (!entry || --entry->handles > 0) return;
        index_.erase(key);
        if (entry->target) {
            --entry->target->mappings;
            free_if_unused(*entry->target);
        }
        free_if_unused(*entry);
    }

    /// Memory stays while it is mapped, even once its handle is released.
    GPUSCOPE_COLD void map(u64 address, u64 bytes, u64 handle) {
        allocation* const mapping = make(address, static_cast<i64>(bytes));
        if (mapping && (mapping->target = index_.find(handle))) ++mapping->target->mappings;
    }

    /// One call can end several mappings that lie side by side.
    GPUSCOPE_COLD void unmap(u64 address, u64 bytes) {
        for (u64 at = address; at - address < bytes;) {
            const allocation* const mapping = index_.find(at);
            if (!mapping || mapping->bytes <= 0) return;
            at += static_cast<u64>(mapping->bytes);
            remove(mapping->key);
        }
    }

    GPUSCOPE_COLD void remove_all_of(u64 context) {
        for (const allocation* entry = all_; entry; entry = entry->next) {
            if (entry->path && entry->context == context) remove(entry->key);
        }
    }

    /// Some allocations could not be followed, so peaks are lower bounds.
    bool overflowed() const { return overflowed_; }

private:
    struct allocation {
        u64 key;
        u64 context;
        i64 bytes;
        /// Null for a mapping, and while the entry is spare.
        scope_path* path;
        /// What a mapping keeps alive.
        allocation* target;
        int handles, mappings;
        allocation* next;
        allocation* next_spare;
        /// It stays on that list when it is freed and used again.
        allocation* next_unmeasured;
        bool is_listed;
    };

    GPUSCOPE_COLD allocation* make(u64 key, i64 bytes) {
        while (index_.find(key)) remove(key);  // its release went unseen
        if (index_.size() >= max_live) {
            overflowed_ = true;
            return nullptr;
        }
        if (!spare_) {
            spare_ = &memory_.make<allocation>();
            spare_->next = all_;
            all_ = spare_;
        }
        allocation& entry = *spare_;
        index_.set(key, &entry);
        spare_ = entry.next_spare;
        return &(entry = {key, 0, bytes, nullptr, nullptr, 1, 0, entry.next, nullptr,
                          entry.next_unmeasured, entry.is_listed});
    }

    GPUSCOPE_COLD void free_if_unused(allocation& entry) {
        if (entry.handles || entry.mappings) return;
        for (scope_path* at = entry.path; at; at = at->parent) at->live_bytes -= entry.bytes;
        entry.path = nullptr;
        entry.next_spare = spare_;
        spare_ = &entry;
    }

    arena memory_;
    pointer_index<allocation> index_;
    allocation* all_ = nullptr;
    allocation* spare_ = nullptr;
    allocation* unmeasured_ = nullptr;
    bool overflowed_ = false;
};

GPUSCOPE_END_DETAIL
