// GPUSCOPE_WINDOW, which says what part of a run is measured.
#pragma once

#include "../../base/unicode.hpp"
#include "../typed_values.hpp"

GPUSCOPE_BEGIN_DETAIL

struct window_setting {
    enum class kinds { none, timed, scope, manual };
    /// Later than any time or call, and still safe to add to one.
    static constexpr i64 never = i64{1} << 61U;

    kinds kind = kinds::none;
    /// The first window begins at `offset`, and another after each `period`. These are nanoseconds
    /// since the start, or numbers of calls from 0.
    i64 offset = 0, length = never, period = never;
    text scope;
    /// As it was understood.
    text printed;
    /// Why it could not be read. `kind` is then `none`.
    text fault;

    bool is_set() const { return kind != kinds::none; }
    bool is_timed() const { return kind == kinds::timed; }

    bool covers(i64 at) const { return at >= offset && (at - offset) % period < length; }
    i64 begun_by(i64 at) const { return at < offset ? 0 : (at - offset) / period + 1; }
    i64 start_of(i64 number) const { return offset + number * period; }
    i64 covered_before(i64 at) const {
        const i64 since = larger<i64>(0, at - offset);
        return since / period * length + smaller(since % period, length);
    }
};

class window_parser {
public:
    window_parser(arena& memory, text value) : memory_(memory), rest_(unwrap(value)) {}

    GPUSCOPE_COLD window_setting parse() {
        if (is_one_of(normalise_word(memory_, rest_), "0 off no false none")) return {};
        while (fault_.empty() && !(rest_ = skip(rest_, ",;| \t\r\n\"'")).empty()) read_part();
        if (fault_.empty()) combine();
        if (fault_.empty()) return parsed_;
        window_setting refused;
        refused.fault = printable(memory_, fault_);
        return refused;
    }

private:
    enum key { scope, skipped, count, delay, duration, every, manual, key_count };
    static constexpr const char* keys[] = {"scope", "skip",  "count", "after",
                                           "for",   "every", "manual"};
    static constexpr const char* separators = ",;|\r\n";

    GPUSCOPE_COLD static text skip(text from, const char* characters) {
        return slice(from, from.view().find_first_not_of(characters));
    }

    GPUSCOPE_COLD void refuse(const char* pattern, format_args args) {
        if (fault_.empty()) fault_ = memory_.format(pattern, args);
    }

    /// Takes a key, and the sign after it, off the front; `key_count` if there is none.
    GPUSCOPE_COLD static key take_key(text& from) {
        const text word = next_field(from, "=:,;| \t\r\n\"'");
        from = skip(from, " \t");
        const bool has_sign = starts_with(from, "=") || starts_with(from, ":");
        if (has_sign) from = skip(slice(from, 1), " \t");
        int found = 0;
        while (found < key_count && !equal_but_for_case(word, keys[found])) ++found;
        return has_sign == (found != manual) ? static_cast<key>(found) : key_count;
    }

    /// It ends at a separator, but not at a decimal comma, or at a space before the next key.
    GPUSCOPE_COLD text take_value(bool is_name) {
        const char* const at = rest_.data();
        if (!rest_.empty() && (*at == '"' || *at == '\''))
            return next_field(rest_, *at == '"' ? "\"" : "'");
        size_t size = 0;
        for (; size < rest_.size(); ++size) {
            text next = slice(rest_, size + 1);
            if (at[size] == ' ' || at[size] == '\t') {
                const key following = take_key(next);
                if (following < (is_name ? manual : key_count)) break;
            } else if (std::strchr(separators, at[size])) {
                const bool has_digit = !next.empty() && *next.data() >= '0' && *next.data() <= '9';
                if (is_name || at[size] != ',' || !has_digit) break;
            }
        }
        const text value = unwrap(slice(rest_, 0, size));
        rest_ = slice(rest_, size);
        return value;
    }

    GPUSCOPE_COLD void read_part() {
        const text typed =
            slice(rest_, 0, smaller<size_t>(40, rest_.view().find_first_of(separators)));
        const key found = take_key(rest_);
        if (found == key_count) {
            return refuse(
                "\"{}\" is none of after=TIME, for=TIME, every=TIME, scope=NAME, skip=N, count=N "
                "and manual",
                {typed});
        }
        if (has(found)) return refuse("{} is given twice", {keys[found]});
        values_[found] = found == manual ? text("manual") : take_value(found == scope);
        if (!has(found)) refuse("{}= has no value", {keys[found]});
    }

    bool has(key asked) const { return !values_[asked].empty(); }

    GPUSCOPE_COLD void print(text part) {
        memory_.append(printed_, part);
        parsed_.printed = memory_.join(printed_, ",");
    }

    GPUSCOPE_COLD void read_time(key of, i64 least, i64& time) {
        if (!has(of)) return;
        const text typed = slice(values_[of], 0, 40);
        const maybe<i64> ns = parse_duration(normalise_word(memory_, typed));
        if (!ns || (*ns && skip(typed, "0123456789.,").empty())) {
            return refuse("\"{}={}\" {}; times are a number with ms, s, m or h",
                          {keys[of], typed, ns ? "has no unit" : "cannot be read"});
        }
        if (*ns < least) return refuse("\"{}={}\" is under 1ms", {keys[of], typed});
        time = *ns;
        const int unit = !time ? 1
                         : time % (3600 * second) == 0
                             ? 3
                             : (time % (60 * second) == 0) + (time % second == 0);
        constexpr const char* names[] = {"ms", "s", "m", "h"};
        constexpr double sizes[] = {1e6, 1e9, 60e9, 3600e9};
        print(memory_.format("{}={}{}",
                             {keys[of], static_cast<double>(time) / sizes[unit], names[unit]}));
    }

    GPUSCOPE_COLD void read_calls(key of, i64 least, i64& calls) {
        if (!has(of)) return;
        calls = parse_integer(values_[of]).value_or(-1);
        if (calls < least || calls >= window_setting::never) {
            refuse("\"{}={}\" is not a whole number of calls from {} up",
                   {keys[of], slice(values_[of], 0, 40), least});
        }
        print(memory_.format("{}={}", {keys[of], calls}));
    }

    GPUSCOPE_COLD void combine() {
        const key leader = has(manual) ? manual : has(scope) ? scope : key_count;
        for (int each = 0; each < manual; ++each) {
            if (!has(static_cast<key>(each))) continue;
            const bool counts_calls = each == skipped || each == count;
            if (leader == manual || (leader == scope && (each == delay || each == duration)))
                refuse("{}= does not go with {}", {keys[each], keys[leader]});
            if (leader == key_count && counts_calls) refuse("{}= needs scope=NAME", {keys[each]});
        }
        if (leader == manual) {
            parsed_.kind = window_setting::kinds::manual;
            print("manual");
        } else if (leader == scope) {
            combine_calls();
        } else if (has(delay) || has(duration) || has(every)) {
            combine_times();
        }
    }

    GPUSCOPE_COLD void combine_calls() {
        parsed_.kind = window_setting::kinds::scope;
        parsed_.scope = memory_.copy(values_[scope]);
        const bool needs_quotes = parsed_.scope.view().find_first_of(separators) != npos;
        print(memory_.format(needs_quotes ? "scope=\"{}\"" : "scope={}", {parsed_.scope}));
        if (has(every) && !has(count)) values_[count] = "1";
        read_calls(skipped, 0, parsed_.offset);
        read_calls(count, 1, parsed_.length);
        read_calls(every, 1, parsed_.period);
        if (parsed_.length > parsed_.period) refuse("count= is larger than every=", {});
    }

    GPUSCOPE_COLD void combine_times() {
        parsed_.kind = window_setting::kinds::timed;
        read_time(delay, 0, parsed_.offset);
        read_time(duration, millisecond, parsed_.length);
        read_time(every, millisecond, parsed_.period);
        if (has(every) && !has(duration)) refuse("every= needs for=TIME or scope=NAME", {});
        if (parsed_.length > parsed_.period) refuse("for= is longer than every=", {});
    }

    arena& memory_;
    text rest_;
    text values_[key_count];
    growing_list<text> printed_;
    window_setting parsed_;
    text fault_;
};

inline window_setting parse_window(arena& memory, text value) {
    return window_parser(memory, value).parse();
}

GPUSCOPE_END_DETAIL
