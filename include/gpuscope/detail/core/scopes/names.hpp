// Finds the numbers and ids in a scope's name. Nothing here allocates.
#pragma once

#include "../../base/strings.hpp"

GPUSCOPE_BEGIN_DETAIL

constexpr bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_ascii_letter(char c) { return lower_case(c) >= 'a' && lower_case(c) <= 'z'; }
constexpr bool is_hex_letter(char c) { return lower_case(c) >= 'a' && lower_case(c) <= 'f'; }

/// PyTorch's emit_nvtx writes "aten::add, seq = 3, op_id = 9, sizes = [[2]]" for "aten::add".
GPUSCOPE_NOINLINE inline text without_operator_ids(text name) {
    const string_view whole = name.view();
    for (size_t comma = whole.find(','); comma != npos; comma = whole.find(',', comma + 1)) {
        for (const string_view key : {", seq = ", ", op_id = "}) {
            const size_t number = comma + key.size();
            if (number < whole.size() && is_decimal_digit(whole[number]) &&
                whole.compare(comma, key.size(), key) == 0)
                return {name.data(), comma};
        }
    }
    return name;
}

/// Whether a word in a pattern says that the number after it counts, as in "ProfilerStep#".
GPUSCOPE_COLD inline bool names_a_counter(text pattern) {
    for (size_t mark = 0; (mark = pattern.view().find('#', mark + 1)) != npos;) {
        const text before = trim(slice(pattern, 0, mark), " _-=:");
        text words = "step iter iteration batch epoch frame req request";
        for (text word; !(word = next_field(words, " ")).empty();) {
            if (equal_but_for_case(slice(before, before.size() - word.size()), word)) return true;
        }
    }
    return false;
}

/// A name with `#` for each of its numbers, hexadecimal ids and UUIDs.
class name_pattern {
public:
    /// Only its like can tell that "req ff" holds an id. `id_end` says that the word which ends
    /// there does.
    GPUSCOPE_NOINLINE explicit name_pattern(text name, size_t id_end = 0) : name_(name.view()) {
        for (size_t at = 0; at < name_.size() && size_ < sizeof pattern_;) {
            size_t end = at;
            while (is_in_word(name_, end)) ++end;
            if (end == at) {
                put(name_[at++]);
            } else if (is_uuid(at)) {
                put_number(true);
                at += uuid_size;
            } else {
                put_word(at, end, end == id_end);
                at = end;
            }
        }
    }

    text value() const { return {pattern_, size_}; }
    bool has_number() const { return has_number_; }
    bool has_hex_id() const { return has_hex_id_; }

    static bool is_in_word(string_view name, size_t at) {
        return at < name.size() && (is_decimal_digit(name[at]) || is_ascii_letter(name[at]));
    }

private:
    static constexpr size_t uuid_size = 36;

    bool is_hex(size_t at) const { return is_decimal_digit(name_[at]) || is_hex_letter(name_[at]); }

    bool is_uuid(size_t start) const {
        if (name_.size() - start < uuid_size) return false;
        for (size_t i = 0; i < uuid_size; ++i) {
            const bool is_dash = i == 8 || i == 13 || i == 18 || i == 23;
            if (is_dash ? name_[start + i] != '-' : !is_hex(start + i)) return false;
        }
        return true;
    }

    void put_word(size_t start, size_t end, bool is_id) {
        size_t id = end;
        bool has_letter_after_digit = false;
        for (; id > start && is_hex(id - 1); --id)
            has_letter_after_digit |= id < end && is_hex_letter(name_[id]) && is_digit(id - 1);
        if (id < end && id == start + 2 && name_[start] == '0' && lower_case(name_[id - 1]) == 'x')
            return put_number(true);
        // Shorter ones are names, such as conv2d and d2d.
        is_id |= has_letter_after_digit && (end - id >= 4 || (id == start && is_digit(id)));
        if (!is_id) id = end;
        for (size_t at = start; at < id; ++at) {
            const bool is_within_name =
                at > start && at + 1 < id && !is_digit(at - 1) && !is_digit(at + 1);
            is_digit(at) && !is_within_name ? put_number(false) : put(name_[at]);
        }
        if (id < end) put_number(true);
    }

    bool is_digit(size_t at) const { return is_decimal_digit(name_[at]); }

    void put(char c) {
        if (size_ < sizeof pattern_) pattern_[size_++] = c;
    }

    void put_number(bool is_hex_id) {
        has_number_ = true;
        has_hex_id_ |= is_hex_id;
        if (!size_ || pattern_[size_ - 1] != '#') put('#');
    }

    string_view name_;
    char pattern_[400];
    size_t size_ = 0;
    bool has_number_ = false;
    bool has_hex_id_ = false;
};

GPUSCOPE_END_DETAIL
