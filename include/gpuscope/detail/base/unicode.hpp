// Names are any bytes; these keep them harmless in a terminal and in JSON.
#pragma once

#include "arena.hpp"
#include "strings.hpp"

GPUSCOPE_BEGIN_DETAIL

struct code_point {
    u32 value;
    size_t size;
    /// When false, `value` is the offending byte.
    bool valid;
};

/// The character at the front of `rest`, which must not be empty.
GPUSCOPE_NOINLINE inline code_point decode_utf8(text rest) {
    const u32 lead = static_cast<unsigned char>(rest.data()[0]);
    const code_point invalid{lead, 1, false};
    if (lead < 0x80) return {lead, 1, true};
    const size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || size > rest.size()) return invalid;
    u32 value = lead & (0xffU >> (size + 1));
    for (size_t i = 1; i < size; ++i) {
        const u32 next = static_cast<unsigned char>(rest.data()[i]);
        if (next >> 6U != 2) return invalid;
        value = value << 6U | (next & 0x3fU);
    }
    const bool overlong = (size == 3 && value < 0x800) || (size == 4 && value < 0x10000);
    const bool surrogate = value >= 0xd800 && value < 0xe000;
    return overlong || surrogate || value > 0x10ffff ? invalid : code_point{value, size, true};
}

/// Controls, and the marks that break lines or reorder the text around them.
constexpr bool is_control(u32 c) {
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/// With controls and invalid bytes spelled out as \x1b.
GPUSCOPE_COLD inline text printable(arena& memory, text raw) {
    std::string safe;
    for (text rest = raw; !rest.empty();) {
        const code_point c = decode_utf8(rest);
        if (c.valid && !is_control(c.value)) {
            safe.append(rest.data(), c.size);
        } else {
            format_to(safe, c.value > 0xff ? "\\u{:04x}" : "\\x{:02x}", {c.value});
        }
        rest = {rest.data() + c.size, rest.size() - c.size};
    }
    return safe.size() == raw.size() ? raw : memory.copy(safe);
}

/// East Asian scripts and emoji take two columns.
constexpr size_t columns_of(u32 c) {
    const bool wide = (c >= 0x1100 && c < 0x1160) || (c >= 0x2e80 && c < 0xd7a4) ||
                      (c >= 0xf900 && c < 0xfb00) || (c >= 0xff00 && c < 0xff61) || c >= 0x1f300;
    return wide ? 2 : 1;
}

/// The longest start of printable `value` that fits in `columns`; `used` gets its width.
GPUSCOPE_COLD inline text take_columns(text value, size_t columns, size_t& used) {
    size_t size = 0;
    for (used = 0; size < value.size();) {
        const code_point c = decode_utf8({value.data() + size, value.size() - size});
        if (used + columns_of(c.value) > columns) break;
        used += columns_of(c.value);
        size += c.size;
    }
    return {value.data(), size};
}

GPUSCOPE_COLD inline size_t width_of(text value) {
    size_t width = 0;
    take_columns(value, npos, width);
    return width;
}

/// Fits printable `value` into `columns` by taking out its middle: names differ at both ends.
GPUSCOPE_COLD inline text elide(arena& memory, text value, size_t columns) {
    const size_t width = width_of(value);
    if (width <= columns) return value;
    const size_t kept = columns > 2 ? columns - 2 : 0;
    size_t used = 0;
    const text head = take_columns(value, kept * 2 / 5, used);
    const size_t tail_columns = kept - used;
    size_t skipped = take_columns(value, width - tail_columns, used).size();
    if (width - used > tail_columns) skipped += decode_utf8(slice(value, skipped)).size;
    return memory.format("{}..{}", {head, slice(value, skipped)});
}

GPUSCOPE_END_DETAIL
