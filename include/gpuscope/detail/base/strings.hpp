// Searching and splitting ASCII text, whatever the locale.
#pragma once

#include <charconv>
#include <initializer_list>

#include "types.hpp"

GPUSCOPE_BEGIN_DETAIL

GPUSCOPE_COLD inline bool contains(text whole, text part) {
    return whole.view().find(part.view()) != npos;
}

GPUSCOPE_COLD inline bool starts_with(text whole, text prefix) {
    return whole.view().substr(0, prefix.size()) == prefix.view();
}

GPUSCOPE_COLD inline text slice(text whole, size_t from, size_t size = npos) {
    return from > whole.size() ? text() : text(whole.view().substr(from, size));
}

GPUSCOPE_COLD inline text trim(text value, const char* padding = " \t\r\n") {
    const size_t first = value.view().find_first_not_of(padding);
    return slice(value, first, value.view().find_last_not_of(padding) + 1 - first);
}

GPUSCOPE_ALWAYS_INLINE bool is_separator(char c, const char* separators) {
    while (*separators && *separators != c) ++separators;
    return *separators != 0;
}

/// Takes the next non-empty field off the front of `rest`; empty at the end.
GPUSCOPE_COLD inline text next_field(text& rest, const char* separators) {
    // find_first_of would call memchr for each character, and long lists of words pass here.
    const char *at = rest.data(), *const end = at + rest.size();
    while (at != end && is_separator(*at, separators)) ++at;
    const char* const start = at;
    while (at != end && !is_separator(*at, separators)) ++at;
    rest = {at, static_cast<size_t>(end - at)};
    return {start, static_cast<size_t>(at - start)};
}

/// Whether `value` is one of the space-separated `words`.
GPUSCOPE_COLD inline bool is_one_of(text value, text words) {
    for (text word; !(word = next_field(words, " ")).empty();) {
        if (word == value) return true;
    }
    return false;
}

GPUSCOPE_COLD inline bool is_among(text value, list<text> others) {
    for (const text other : others) {
        if (other == value) return true;
    }
    return false;
}

/// Whether `value` contains one of the space-separated `words`.
GPUSCOPE_COLD inline bool contains_one_of(text value, text words) {
    for (text word; !(word = next_field(words, " ")).empty();) {
        if (contains(value, word)) return true;
    }
    return false;
}

/// What follows the first `marker`; empty without one.
GPUSCOPE_COLD inline text after(text whole, text marker) {
    const size_t at = whole.view().find(marker.view());
    return at == npos ? text() : slice(whole, at + marker.size());
}

/// The value on the `name:` line of a file such as those under /proc; empty without one.
GPUSCOPE_COLD inline text field_of(text content, text name) {
    for (text line; !(line = next_field(content, "\n")).empty();) {
        if (trim(next_field(line, ":")) == name) return trim(slice(line, 1));
    }
    return {};
}

constexpr char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

GPUSCOPE_COLD inline bool equal_but_for_case(text a, text b) {
    size_t at = 0;
    if (a.size() != b.size()) return false;
    while (at < a.size() && lower_case(a.data()[at]) == lower_case(b.data()[at])) ++at;
    return at == a.size();
}

/// Either slash counts, since a report may have been made on another system.
GPUSCOPE_COLD inline text file_name_of(text path) {
    return slice(path, path.view().find_last_of("/\\") + 1);
}

GPUSCOPE_COLD inline text directory_of(text path) {
    const size_t slash = path.view().find_last_of("/\\");
    return slash == npos ? text(".") : slice(path, 0, slash);
}

GPUSCOPE_COLD inline maybe<i64> parse_integer(text digits, int base = 10) {
    const char* const end = digits.data() + digits.size();
    i64 value = 0;
    const auto parsed = std::from_chars(digits.data(), end, value, base);
    return parsed.ec == std::errc() && parsed.ptr == end ? maybe<i64>(value) : maybe<i64>();
}

GPUSCOPE_END_DETAIL
