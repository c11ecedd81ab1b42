// Fits a name into its column by leaving out whole words, and keeps those that tell it from others.
#pragma once

#include "../base/kernel_names.hpp"

GPUSCOPE_BEGIN_DETAIL

constexpr bool is_small_letter(char c) { return c >= 'a' && c <= 'z'; }

constexpr bool separates_words(char c) {
    return static_cast<unsigned char>(c) < 0x80 && (c == '_' || !is_word_character(c));
}

/// A place in the first word of `name` that `other` does not have there; its size if there is none.
GPUSCOPE_COLD inline size_t first_difference(text name, text other) {
    const char* const c = name.data();
    size_t at = 0;
    while (at < name.size() && at < other.size() && c[at] == other.data()[at]) ++at;
    const bool ends_word =
        at && !separates_words(c[at - 1]) && (at == name.size() || separates_words(c[at]));
    if (ends_word && at < other.size() && !separates_words(other.data()[at])) return at - 1;
    while (at < name.size() && separates_words(c[at])) ++at;
    return at;
}

/// The words of a name that are kept so far. A word includes the separators after it.
struct kept_words {
    text name;
    size_t width;
    list<bool> is_kept;
    /// With ".." for each stretch that is left out.
    std::string shown;

    GPUSCOPE_COLD bool starts_word(size_t at) const {
        if (!at || at == name.size()) return true;
        const char c = name.data()[at], before = name.data()[at - 1];
        const bool is_capital =
            lower_case(c) != c && at + 1 < name.size() && is_small_letter(name.data()[at + 1]);
        return !separates_words(c) && (separates_words(before) || is_capital);
    }

    /// Keeps the word around `at` and returns its end; npos if it does not fit.
    GPUSCOPE_COLD size_t keep(size_t at) {
        while (!starts_word(at)) --at;
        size_t end = at + 1;
        while (!starts_word(end)) ++end;
        std::string longer;
        bool is_in_gap = false;
        for (size_t i = 0; i < name.size(); ++i) {
            const bool stays = is_kept[i] || (i >= at && i < end);
            if (stays) {
                longer += name.data()[i];
            } else if (!is_in_gap) {
                longer.resize(longer.find_last_not_of("_ .,:|/-") + 1);
                longer += "..";
            }
            is_in_gap = !stays;
        }
        if (width_of(string_view(longer)) > width) return npos;
        shown = longer;
        while (at < end) is_kept.items[at++] = true;
        return end;
    }
};

/// Printable `name` within `width` columns: what tells it from `others`, then its first word, its
/// last, and as much of its start as fits.
GPUSCOPE_COLD inline text cut_name(arena& memory, text name, size_t width, list<text> others = {}) {
    if (width_of(name) <= width) return name;
    const list<bool> is_telling = memory.make_list<bool>(name.size() + 1);
    for (const text other : others) is_telling.items[first_difference(name, other)] = true;
    // Marks as in "## forward ##" go first.
    const text bare =
        starts_with(name, "##") && !trim(name, "# ").empty() ? trim(name, "# ") : name;
    if (width_of(bare) <= width) return bare;
    const bool* const telling = is_telling.items + (bare.data() - name.data());

    kept_words words{bare, width, memory.make_list<bool>(bare.size()), {}};
    // A later difference is from a name that is more alike.
    for (size_t at = bare.size(), tries = 4; tries && at-- > 0;) {
        if (!telling[at]) continue;
        --tries;
        words.keep(at);
    }
    size_t next = words.keep(0);
    if (next == 1 && next < bare.size()) next = words.keep(next);
    size_t last = bare.size() - 1;
    while (!words.starts_word(last)) --last;
    // One or two characters at the end are a version, or a number that says little.
    if (bare.size() - last > 2 && !is_one_of(slice(bare, last), "kernel Kernel cuda cudnn cublas"))
        words.keep(last);
    while (next < bare.size()) {
        // Many of a vendor's kernels begin with these, before the word for what they do.
        text rest = slice(bare, next);
        const text word = next_field(rest, "_");
        const bool is_filler =
            is_one_of(word, "tensorop xmma infer train volta turing ampere 75 80 90");
        next = is_filler ? next + word.size() + 1 : words.keep(next);
    }
    return words.shown.size() > width / 2 ? memory.copy(words.shown) : elide(memory, bare, width);
}

GPUSCOPE_END_DETAIL
