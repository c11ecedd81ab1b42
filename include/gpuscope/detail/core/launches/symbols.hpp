// Copies of kernel names. A vendor's pointer is only a hint: its lifetime is not promised, and the
// address may come back with another name.
#pragma once

#include <cstring>

#include "../../base/pointer_index.hpp"
#include "../../platform/libraries.hpp"
#include "../scopes/paths.hpp"

GPUSCOPE_BEGIN_DETAIL

struct kernel_symbol {
    text symbol;
    /// Demangled. Symbols from different files can share one, and are then one kernel.
    text name;
    u64 name_hash = 0;
    bool other = false;
    /// Guarded by the lock of its table.
    mutable bool was_launched = false;
    mutable std::atomic<filter_answer> filtered{filter_answer::unknown};
};

class kernel_symbols {
public:
    static constexpr size_t max_symbols = 32768;
    static constexpr size_t max_bytes = size_t{64} << 20U;
    static inline const kernel_symbol other{overflow_name, overflow_name, 0, true, true};

    /// The result lives for ever. Calls with the same `delivery`, other than 0, promise that their
    /// symbols were all alive at once, so that an address need be checked only the first time.
    const kernel_symbol& intern(const char* symbol, u64 delivery = 0) {
        seen& recent = by_address_[mix(key_of(symbol)) % cache_size];
        // A back end may hand our own copy back.
        if (recent.kernel && recent.kernel->symbol.data() == symbol) return *recent.kernel;
        if (delivery && recent.delivery == delivery && recent.address == symbol)
            return *recent.kernel;
        if (!recent.kernel || std::strcmp(recent.kernel->symbol.data(), symbol) != 0)
            recent.kernel = &look_up(symbol);
        recent.address = symbol;
        recent.delivery = delivery;
        return *recent.kernel;
    }

    /// Symbols cannot be freed, since launches and reports point at them. So a reset makes room for
    /// as many again instead, a few times.
    void renew_room() {
        spent_symbols_ = smaller(by_text_.size(), 3 * max_symbols);
        spent_bytes_ = smaller(bytes_, 3 * max_bytes);
    }

private:
    static constexpr size_t cache_size = 4096;

    struct seen {
        const char* address;
        const kernel_symbol* kernel;
        u64 delivery;
    };

    GPUSCOPE_COLD const kernel_symbol& look_up(text symbol) {
        u64 key = hash_bytes(symbol.data(), symbol.size());
        kernel_symbol* found =
            by_text_.probe(key, [&](const kernel_symbol& known) { return known.symbol == symbol; });
        if (found) return *found;
        if (by_text_.size() - spent_symbols_ >= max_symbols || bytes_ - spent_bytes_ >= max_bytes)
            return other;
        found = &memory_.make<kernel_symbol>();
        found->symbol = memory_.copy(symbol);
        found->name = os::demangle(memory_, found->symbol);
        // SYCL names a kernel by the type information of a class.
        if (starts_with(found->name, "typeinfo name for "))
            found->name = after(found->name, " for ");
        found->name_hash = hash_bytes(found->name.data(), found->name.size());
        by_text_.set(key, found);
        bytes_ += symbol.size() + found->name.size();
        return *found;
    }

    arena memory_;
    pointer_index<kernel_symbol> by_text_;
    seen by_address_[cache_size] = {};
    size_t bytes_ = 0;
    size_t spent_symbols_ = 0, spent_bytes_ = 0;
};

GPUSCOPE_END_DETAIL
