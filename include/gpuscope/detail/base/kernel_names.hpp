// What the demangled name of a kernel tells.
#pragma once

#include "unicode.hpp"

GPUSCOPE_BEGIN_DETAIL

/// A demangled name taken apart, with the namespaces dropped.
struct name_parts {
    text function;
    /// With their brackets; empty when the name has none.
    text template_arguments;
    text parameters;
};

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

constexpr bool is_word_character(char c) {
    return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// Where the bracket that ends `name` opens; npos if it does not end with `close`.
GPUSCOPE_COLD inline size_t find_last_group(text name, char open, char close) {
    if (name.empty() || name.data()[name.size() - 1] != close) return npos;
    size_t depth = 0;
    for (size_t at = name.size(); at-- > 0;) {
        depth += name.data()[at] == close;
        if (name.data()[at] == open && --depth == 0) return at ? at : npos;
    }
    return npos;
}

/// Just past the bracket that closes the one at `at`; for another character, just past that.
GPUSCOPE_COLD inline size_t skip_group(text name, size_t at) {
    // Inside parentheses, an angle bracket may be a comparison.
    for (size_t parentheses = 0, others = 0; at < name.size();) {
        const char c = name.data()[at++];
        parentheses += c == '(';
        if (parentheses) {
            parentheses -= c == ')';
        } else {
            others += c == '<' || c == '{' || c == '[';
            others -= others && (c == '>' || c == '}' || c == ']');
        }
        if (!parentheses && !others) break;
    }
    return at;
}

/// Takes what comes before the first comma outside brackets off the front of `rest`.
GPUSCOPE_COLD inline text next_argument(text& rest) {
    size_t end = 0;
    while (end < rest.size() && rest.data()[end] != ',') end = skip_group(rest, end);
    const text argument = slice(rest, 0, end);
    rest = slice(rest, end + 1);
    return argument;
}

/// Without its return type, anonymous namespaces and ABI tags, which Numba fills with a hash.
GPUSCOPE_COLD inline text drop_decorations(arena& memory, text full_name) {
    text name = printable(memory, full_name);
    if (starts_with(name, "void ")) name = slice(name, 5);
    if (starts_with(name, "std::enable_if<") && contains(name, ">::type "))
        name = after(name, ">::type ");
    std::string kept;
    for (size_t at = 0; at < name.size();) {
        const char c = name.data()[at];
        if (c == '(' && starts_with(slice(name, at), "(anonymous namespace)::")) {
            at = skip_group(name, at) + 2;
        } else if (c == '[' && at && starts_with(slice(name, at), "[abi:")) {
            at = skip_group(name, at);
        } else {
            if (c != ' ' || !starts_with(slice(name, at), " >")) kept += c;
            ++at;
        }
    }
    return memory.copy(kept);
}

GPUSCOPE_COLD inline text drop_qualifiers(arena& memory, text name) {
    std::string kept;
    for (size_t at = 0; at < name.size(); ++at) {
        const char c = name.data()[at];
        if (c == ':' && starts_with(slice(name, at), "::") && !kept.empty() &&
            is_word_character(kept.back())) {
            while (!kept.empty() && is_word_character(kept.back())) kept.pop_back();
            ++at;
        } else {
            kept += c;
        }
    }
    return memory.copy(kept);
}

/// For a name without decorations.
GPUSCOPE_COLD inline name_parts split_kernel_name(arena& memory, text name) {
    name_parts parts;
    text rest = drop_qualifiers(memory, name);
    const size_t parameters = find_last_group(rest, '(', ')');
    parts.parameters = slice(rest, parameters);
    rest = slice(rest, 0, parameters);
    const size_t arguments = find_last_group(rest, '<', '>');
    parts.template_arguments = slice(rest, arguments);
    parts.function = slice(rest, 0, arguments);
    return parts;
}

/// Such a kernel waits for other launches or other GPUs.
inline bool is_collective(text kernel) {
    return contains_one_of(kernel,
                           "nccl nvshmem cross_device_reduce AllReduce allreduce all_reduce");
}

GPUSCOPE_END_DETAIL
