// Values of settings, as people really type them.
#pragma once

#include "../base/arena.hpp"
#include "../base/strings.hpp"

GPUSCOPE_BEGIN_DETAIL

/// Without the padding that shells, env files and Windows editors leave around a value.
GPUSCOPE_COLD inline text unwrap(text value) {
    const text byte_order_mark = "\xef\xbb\xbf";
    if (starts_with(value, byte_order_mark)) value = slice(value, byte_order_mark.size());
    return trim(value, " \t\r\n\"'");
}

GPUSCOPE_COLD inline text normalise_word(arena& memory, text word) {
    std::string normal(word.view());
    for (char& c : normal) c = c == '-' ? '_' : lower_case(c);
    return memory.copy(normal);
}

/// Seconds, with a decimal point or comma and perhaps a unit. Absent when it is none of that.
GPUSCOPE_COLD inline maybe<i64> parse_duration(text value) {
    const size_t number_size = value.view().find_first_not_of("0123456789.,");
    const text unit = trim(slice(value, number_size));
    const text number = slice(value, 0, number_size);
    const size_t point = number.view().find_first_of(".,");
    const text whole = slice(number, 0, point);
    const text fraction = point == npos ? text() : slice(number, point + 1);
    const bool could_be_thousands =
        fraction.size() == 3 && number.view()[point] == ',' && whole != "0";
    if (could_be_thousands || whole.size() > 7 || whole.size() + fraction.size() == 0) return {};
    if (fraction.view().find_first_of(".,") != npos) return {};

    i64 scale = 0;
    if (unit.empty() || is_one_of(unit, "s sec secs second seconds")) scale = second;
    if (is_one_of(unit, "ms msec")) scale = millisecond;
    if (is_one_of(unit, "m min mins minute minutes")) scale = 60 * second;
    if (is_one_of(unit, "h hr hour hours") && whole.size() <= 5) scale = 3600 * second;
    if (!scale) return {};
    i64 duration = parse_integer(whole).or_zero() * scale;
    for (const char digit : fraction.view()) duration += (digit - '0') * (scale /= 10);
    return duration;
}

GPUSCOPE_END_DETAIL
