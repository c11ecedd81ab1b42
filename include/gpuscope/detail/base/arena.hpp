// Memory that is freed all at once. Keeping rows and text here leaves them trivially copyable, so
// the compiler generates no container, destructor or clean-up code for each type.
#pragma once

#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <type_traits>

#include "format.hpp"
#include "types.hpp"

GPUSCOPE_BEGIN_DETAIL

/// A list that `arena::append` can add to. A plain `list` only views rows, and has no room to
/// spare.
template <class T>
class growing_list : public list<T> {
    friend class arena;
    size_t capacity_ = 0;
};

class arena {
public:
    arena() = default;
    arena(const arena&) = delete;
    arena& operator=(const arena&) = delete;

    GPUSCOPE_COLD ~arena() {
        while (blocks_) {
            block* const next = blocks_->next;
            ::operator delete(blocks_);
            blocks_ = next;
        }
    }

    GPUSCOPE_NOINLINE void* allocate(size_t size) {
        size = (size + alignof(block) - 1) & ~(alignof(block) - 1);
        if (size > block_size / 4) return add_block(size);
        if (size > free_size_) {
            free_ = add_block(block_size);
            free_size_ = block_size;
        }
        free_size_ -= size;
        return free_ + free_size_;
    }

    template <class T>
    T& make() {
        static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= alignof(block));
        return *new (allocate(sizeof(T))) T{};
    }

    /// `count` default rows.
    template <class T>
    list<T> make_list(size_t count) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a row may be a pointer
        const list<T> rows{static_cast<T*>(allocate(count * sizeof(T))), count};
        for (size_t i = 0; i < count; ++i) new (rows.items + i) T{};
        return rows;
    }

    /// Adds a default row. It moves when the list next grows.
    template <class T>
    T& append(growing_list<T>& rows) {
        static_assert(std::is_trivially_copyable_v<T>);
        // NOLINTNEXTLINE(bugprone-sizeof-expression): a row may be a pointer
        rows.items = static_cast<T*>(make_room(rows.items, rows.count, rows.capacity_, sizeof(T)));
        return *new (rows.items + rows.count++) T{};
    }

    GPUSCOPE_COLD void append(growing_list<text>& rows, text value) { append(rows) = value; }
    GPUSCOPE_COLD void append(growing_list<text>& rows, const char* pattern, format_args args) {
        append(rows, format(pattern, args));
    }

    /// Makes `texts` a copy that is one longer. It is for a report's short lists, such as its
    /// notes.
    GPUSCOPE_COLD void extend(list<text>& texts, const char* pattern, format_args args = {}) {
        growing_list<text> longer;
        for (const text each : texts) append(longer, each);
        append(longer, pattern, args);
        texts = longer;
    }

    /// The copy is followed by a NUL, so its `data()` serves as a C string.
    GPUSCOPE_COLD text copy(string_view source) {
        auto* const data = static_cast<char*>(allocate(source.size() + 1));
        data[source.copy(data, source.size())] = '\0';
        return {data, source.size()};
    }

    GPUSCOPE_COLD text format(const char* pattern, format_args args) {
        std::string formatted;
        format_to(formatted, pattern, args);
        return copy(formatted);
    }

    GPUSCOPE_COLD text join(list<text> parts, const char* separator) {
        std::string joined;
        for (const text& part : parts)
            format_to(joined, "{}{}", {&part == parts.begin() ? "" : separator, part});
        return copy(joined);
    }

private:
    struct block {
        block* next;
    };
    static constexpr size_t block_size = size_t{16} * 1024;

    char* add_block(size_t size) {
        blocks_ = new (::operator new(sizeof(block) + size)) block{blocks_};
        return reinterpret_cast<char*>(blocks_ + 1);
    }

    GPUSCOPE_COLD void* make_room(void* items, size_t count, size_t& capacity, size_t item_size) {
        if (count < capacity) return items;
        void* const larger = allocate((count ? 2 * count : 1) * item_size);
        capacity = count ? 2 * count : 1;
        return count ? std::memcpy(larger, items, count * item_size) : larger;
    }

    block* blocks_ = nullptr;
    char* free_ = nullptr;
    size_t free_size_ = 0;
};

/// Sorts with `Order(a, b)`, which is negative when `a` comes first. qsort, because each use of
/// std::sort costs a third of a second to compile.
template <auto Order, class T>
void sort_rows(list<T> rows) {
    if (rows.empty()) return;
    std::qsort(rows.items, rows.count, sizeof(T), [](const void* a, const void* b) {
        return Order(*static_cast<const T*>(a), *static_cast<const T*>(b));
    });
}

constexpr int larger_first(i64 a, i64 b) { return (a < b) - (a > b); }

GPUSCOPE_END_DETAIL
