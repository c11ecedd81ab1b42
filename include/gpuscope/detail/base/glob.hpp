// Shell patterns over names, the same on every system and in every locale.
#pragma once

#include "unicode.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Takes one character off the front of `rest`, which must not be empty.
inline u32 take_character(text& rest) {
    const code_point c = decode_utf8(rest);
    rest = {rest.data() + c.size, rest.size() - c.size};
    return c.value;
}

/// Takes the next element off `pattern`, which must not be a star, and says whether it fits `c`.
GPUSCOPE_COLD inline bool take_match(text& pattern, u32 c) {
    const u32 first = take_character(pattern);
    if (first == '\\' && !pattern.empty()) return take_character(pattern) == c;
    const bool negated = starts_with(pattern, "!") || starts_with(pattern, "^");
    const size_t end = first == '[' ? pattern.view().find(']', negated ? 2 : 1) : npos;
    if (end == npos) return first == '?' || first == c;
    bool found = false;
    for (text set = slice(slice(pattern, 0, end), negated); !set.empty();) {
        const u32 low = take_character(set);
        const bool is_range = set.size() > 1 && starts_with(set, "-");
        if (is_range) set = slice(set, 1);
        const u32 high = is_range ? take_character(set) : low;
        found |= low <= c && c <= high;
    }
    pattern = slice(pattern, end + 1);
    return found != negated;
}

/// With *, ?, [a-z], [!a-z] and backslash.
GPUSCOPE_COLD inline bool matches_glob(text pattern, text name) {
    maybe<text> after_star;
    text retry_from;
    while (!name.empty()) {
        if (starts_with(pattern, "*")) {
            after_star = pattern = slice(pattern, 1);
            retry_from = name;
        } else if (pattern.empty() || !take_match(pattern, take_character(name))) {
            if (!after_star) return false;
            take_character(retry_from);
            pattern = *after_star;
            name = retry_from;
        }
    }
    return trim(pattern, "*").empty();
}

GPUSCOPE_END_DETAIL
