// Kernels' names for display, in every view. The report itself always keeps the full ones.
#pragma once

#include "../base/pointer_index.hpp"
#include "../base/wrapped_names.hpp"
#include "cutting.hpp"

GPUSCOPE_BEGIN_DETAIL

class short_names {
public:
    /// `rows` have a `name`. Only the first of them are compared, to find what tells them apart.
    /// A `width` of npos cuts nothing.
    template <class Rows>
    short_names(arena& memory, const Rows& rows, size_t width) : memory_(memory), width_(width) {
        constexpr size_t most_compared = 200;
        for (size_t i = 0; i < rows.size() && i < most_compared; ++i) add_known(rows[i].name);
    }

    /// Different kernels get different results, and one kernel always the same.
    GPUSCOPE_COLD text of(text full) {
        name_entry& own = entry_for(by_full_name_, full);
        if (own.uses++) return own.shown;
        const known_name name = spell(full);
        own.shown = describe(name, width_);
        for (name_entry& first = entry_for(by_short_name_, own.shown); first.uses++;) {
            const text mark = memory_.format(" #{}", {first.uses});
            own.shown = memory_.format("{}{}", {describe(name, width_ - mark.size()), mark});
            if (!entry_for(by_short_name_, own.shown).uses++) break;
        }
        return own.shown;
    }

    /// How many different kernels it has named.
    size_t size() const { return by_full_name_.size(); }

private:
    /// The ways to show a name, in the order in which they are tried.
    enum spelling { usual, with_parameters, with_namespaces, compact, bare, spelling_count };

    struct known_name : recognised_name {
        text full;
        text spellings[spelling_count];
    };

    struct name_entry {
        text key, shown;
        i64 uses;
    };

    GPUSCOPE_COLD void add_known(text full) {
        memory_.append(known_) = spell(full);
        memory_.append(functions_, known_.back().parts.function);
    }

    GPUSCOPE_COLD name_entry& entry_for(pointer_index<name_entry>& index, text name) {
        u64 key = hash_bytes(name.data(), name.size());
        name_entry* entry =
            index.probe(key, [&](const name_entry& each) { return each.key == name; });
        if (!entry) index.set(key, entry = &(memory_.make<name_entry>() = {name, {}, 0}));
        return *entry;
    }

    GPUSCOPE_COLD known_name spell(text full) {
        known_name name{recognise_kernel(memory_, full), full, {}};
        const name_parts& parts = name.parts;
        const text shown = name.algorithm.empty()
                               ? memory_.format("{}{}", {parts.function, parts.template_arguments})
                               : memory_.format("{}<{}>", {name.algorithm, parts.function});
        for (text& each : name.spellings) each = shown;
        if (!name.algorithm.empty()) return name;
        name.spellings[bare] = parts.function;
        std::string tight;
        const text arguments = parts.template_arguments;
        for (size_t at = 0; at < arguments.size();) {
            // The space after a comma goes, and the type of an enumerator.
            const char c = arguments.data()[at], before = tight.empty() ? '\0' : tight.back();
            const bool goes = (before == ',' || before == '<') && (c == ' ' || c == '(');
            if (!goes) tight += c;
            at = goes ? skip_group(arguments, at) : at + 1;
        }
        name.spellings[compact] = memory_.format("{}{}", {parts.function, tight});
        if (name.is_wrapped || contains(name.plain, ",@")) return name;
        name.spellings[with_parameters] = memory_.format("{}{}", {shown, parts.parameters});
        name.spellings[with_namespaces] =
            slice(name.plain, 0, find_last_group(name.plain, '(', ')'));
        return name;
    }

    GPUSCOPE_COLD text describe(const known_name& own, size_t width) {
        // Namesakes show all their arguments if there is room, else only what tells them apart.
        spelling namesakes = bare;
        for (int each = usual; each < spelling_count; ++each) {
            if (width_of(own.spellings[each]) > width) continue;
            bool is_shared = false;
            for (const known_name& other : known_)
                is_shared |= other.full != own.full && other.spellings[each] == own.spellings[each];
            if (!is_shared) return own.spellings[each];
            if (each == usual) namesakes = usual;
        }
        constexpr size_t least_width_for_hints = 24;
        list<text> hints = differences(own, namesakes);
        if (hints.empty() || width < least_width_for_hints) return fit(own, namesakes, width);
        const size_t room = width - smaller(width_of(own.spellings[namesakes]), width / 2) - 3;
        // A later word tells it from a kernel that is more alike.
        while (hints.size() > 1 && width_of(memory_.join(hints, ", ")) > room)
            hints = {hints.items + 1, hints.count - 1};
        const text shown = cut_name(memory_, memory_.join(hints, ", "), room);
        return memory_.format("{} [{}]", {fit(own, namesakes, width - width_of(shown) - 3), shown});
    }

    GPUSCOPE_COLD text fit(const known_name& own, spelling wanted, size_t width) {
        if (width_of(own.spellings[wanted]) <= width) return own.spellings[wanted];
        const text function = own.parts.function;
        if (own.algorithm.empty() || width < 12)
            return cut_name(memory_, function, width, functions_);
        // An algorithm that many kernels share says less than the code that it runs.
        const size_t room = width - 2 - smaller(width_of(own.algorithm), width / 3);
        const text code = cut_name(memory_, function, room, functions_);
        return memory_.format("{}<{}>",
                              {cut_name(memory_, own.algorithm, width - 2 - width_of(code)), code});
    }

    /// For each kernel that is spelled alike, the first word in which this one differs from it.
    GPUSCOPE_COLD list<text> differences(const known_name& own, spelling alike) {
        const text name = own.plain;
        const list<bool> is_telling = memory_.make_list<bool>(name.size() + 1);
        for (const known_name& other : known_) {
            if (other.spellings[alike] == own.spellings[alike])
                is_telling.items[first_difference(name, other.plain)] = true;
        }
        growing_list<text> words;
        for (size_t at = 0; at < name.size(); ++at) {
            if (!is_telling[at]) continue;
            size_t start = at;
            while (start && is_word_character(name.data()[start - 1])) --start;
            while (at < name.size() && is_word_character(name.data()[at])) ++at;
            const char mark = start ? name.data()[start - 1] : ' ';
            const text word = trim(slice(name, start, at - start), "_");
            // What follows these namespaces says more.
            const bool is_common =
                is_one_of(word, "at c10 native std") && starts_with(slice(name, at), "::");
            if (is_common) is_telling.items[at + 2] = true;
            if (is_common || word.empty() || word == own.parts.function) continue;
            memory_.append(words,
                           mark == '#' || mark == '$' ? "lambda {}"
                           : mark == '@'              ? "line {}"
                                                      : "{}",
                           {word});
        }
        return words;
    }

    arena& memory_;
    size_t width_;
    growing_list<known_name> known_;
    growing_list<text> functions_;
    pointer_index<name_entry> by_full_name_, by_short_name_;
};

GPUSCOPE_END_DETAIL
