// Finds the author's function, functor or lambda in the name of a library's kernel.
#pragma once

#include "kernel_names.hpp"

GPUSCOPE_BEGIN_DETAIL

struct recognised_name {
    /// The whole name without decorations, in which to look for what tells it from another.
    text plain;
    /// The function that the device runs.
    text entry_point;
    /// Of what its author would call it. Wrapped code has no parameters.
    name_parts parts;
    /// What runs the wrapped code, where that says more than a launcher's name: a sort, a
    /// reduction.
    text algorithm;
    bool is_wrapped = false;
};

/// A type or function as a demangler spells it.
struct named_type {
    /// Which of a template's arguments stands for it: the first of the highest rank. An
    /// `own_type` may be a functor or data; `own_code` is a lambda, or is called a functor.
    enum ranks { data, library_code, own_type, own_code };

    text outer_namespace;
    /// For a lambda, that of the function which holds it.
    text name;
    text template_arguments;
    text algorithm;
    bool is_lambda = false;
    bool is_pointer = false;
    ranks rank = data;
};

GPUSCOPE_COLD inline named_type read_type(text spelled) {
    named_type type;
    const char* const c = spelled.data();
    size_t owner = npos;
    for (size_t at = 0, end = 0; at < spelled.size(); at = end) {
        end = skip_group(spelled, at);
        if (!is_word_character(c[at])) {
            // GNU's, Clang's and LLVM's spellings. After the last two comes a word to be skipped.
            const bool is_lambda =
                at && c[at - 1] == ':' && (c[at] == '{' || c[at] == '$' || c[at] == '\'');
            while (is_lambda && end < spelled.size() && is_word_character(c[end])) ++end;
            type.is_lambda |= is_lambda;
            type.is_pointer |= c[at] == '*';
            continue;
        }
        while (end < spelled.size() && is_word_character(c[end])) ++end;
        const text word = slice(spelled, at, end - at);
        if (is_one_of(word, "const volatile operator")) continue;
        if (!at || c[at - 1] != ':') {
            type.outer_namespace = word;
            owner = npos;
        }
        // These say nothing without the namespace around them.
        const bool is_vague = owner != npos && is_one_of(word, "functor kernel globalKernel");
        type.name = is_vague ? trim(slice(spelled, owner, end - owner), "_") : word;
        type.is_lambda = false;
        type.template_arguments = {};
        if (!is_one_of(word, "impl detail")) owner = at;
        if (end == spelled.size() || c[end] == ':') continue;
        owner = npos;
        if (c[end] == '<')
            type.template_arguments = slice(spelled, end, skip_group(spelled, end) - end);
    }
    return type;
}

/// The code that `spelled` stands for, which is `depth` templates deep in a kernel's name.
GPUSCOPE_COLD inline named_type find_code(text spelled, int depth) {
    // Generated names can be megabytes long, and the summary has a deadline.
    constexpr int max_depth = 12;
    constexpr size_t max_argument_bytes = 16384;
    const char* const libraries =
        "Kokkos RAJA camp thrust cub at_cuda_detail sycl cl hipsycl oneapi amrex alpaka at "
        "cuda std";
    // Parts of the names of their templates that only pass a call on, and of those that hold data.
    const char* const plumbing =
        "launch Launch Parallel parallel_for forall static_kernel transform_kernel _agent rapper "
        "callable CombinedFunctor RoundedRange elementwise gpu_kernel gpu_index_kernel naryFunctor "
        "ReduceOp LoopData";
    const char* const containers =
        "olicy terator rray tuple pair Tile Null use_default constant Metadata Opaque Layout Index "
        "Without WithCast Generator Accessor naryOp";
    const char* const values =
        "bool char short int long unsigned float double void true false decltype c10 cute __half "
        "__half2 __nv_bfloat16 __int128 int2 int4 uint2 uint4 float2 float3 float4 double2 complex "
        "device_ptr pointer item nd_item id OffsetCalculator TrivialOffsetCalculator";

    named_type type = read_type(spelled);
    if (type.name.empty() || is_digit(type.name.data()[0]) || type.is_pointer ||
        is_one_of(type.outer_namespace, values) ||
        (!type.is_lambda && is_one_of(type.name, values)))
        return {};
    named_type inner;
    text arguments =
        depth < max_depth ? slice(type.template_arguments, 1, max_argument_bytes) : text();
    while (!arguments.empty()) {
        const named_type each = find_code(next_argument(arguments), depth + 1);
        if (each.rank > inner.rank) inner = each;
    }
    const bool is_library = is_one_of(type.outer_namespace, libraries);
    // CUTLASS's kernels are a class and one of these, and other libraries check the chip around it.
    const bool is_launcher =
        starts_with(type.name, "enable_sm") ||
        (type.outer_namespace == "cutlass" && is_one_of(type.name, "Kernel Kernel2 device_kernel"));
    if (inner.rank && (is_launcher || (is_library && contains_one_of(type.name, plumbing))))
        return inner;
    if (is_library && depth && !type.is_lambda && contains_one_of(type.name, containers))
        return inner.rank > named_type::library_code ? inner : named_type();

    const int least = !is_library ? named_type::own_code
                      : depth     ? named_type::own_type
                                  : named_type::library_code;
    if (inner.rank >= least || (inner.is_lambda && !depth)) {
        if (is_library || !depth) inner.algorithm = type.name;
        return inner;
    }
    const bool is_called = type.is_lambda || contains(type.name, "unctor");
    type.rank = is_library  ? named_type::library_code
                : is_called ? named_type::own_code
                            : named_type::own_type;
    return type;
}

/// The identifiers and numbers of a name that stayed mangled, with the templates left open. The C++
/// library gives up on names of over 1,024 characters, and on those of OpenMP's target regions.
GPUSCOPE_COLD inline text outline_mangled(arena& memory, text symbol) {
    constexpr size_t max_size = 16384;
    std::string outline;
    text first;
    for (size_t done = starts_with(symbol, "_ZTS") ? 4 : 2, at = done;
         at < symbol.size() && outline.size() < max_size;) {
        const text rest = slice(symbol, at);
        const char before = symbol.data()[at - 1];
        const text digits = slice(rest, 0, rest.view().find_first_not_of("0123456789"));
        const text next = slice(rest, digits.size());
        at += larger<size_t>(digits.size(), 1);
        // A substitution has a number too.
        if (digits.empty() || (at - digits.size() > done && (before == 'S' || before == 'T')))
            continue;
        const text gap = slice(symbol, done, at - digits.size() - done);
        const bool is_number =
            !gap.empty() && starts_with(next, "E") && before != 'N' && before != 'I';
        const auto size = static_cast<size_t>(parse_integer(digits).or_zero());
        if (!is_number && (!size || size > next.size())) continue;
        const text word = is_number ? digits : slice(next, 0, size);
        const bool is_member =
            gap.empty() || (starts_with(gap, "I") && before == 'E' && !is_number);
        format_to(
            outline, "{}{}{}",
            {first.empty()           ? ""
             : is_member             ? "::"
             : starts_with(gap, "I") ? "<"
                                     : ",",
             // It begins with a substitution, which is most often for the first namespace.
             before == '_' && !is_member && !is_number ? memory.format("{}::", {first}) : text(),
             word});
        if (first.empty()) first = word;
        done = at += is_number ? 0 : size;
    }
    return outline.empty() ? symbol : memory.copy(outline);
}

GPUSCOPE_COLD inline recognised_name recognise_kernel(arena& memory, text full_name) {
    recognised_name known;
    text name = drop_decorations(memory, full_name);
    // LLVM names a target region __omp_offloading_DEVICE_INODE_FUNCTION_lLINE, and NVIDIA's
    // compilers nvkernel_FUNCTION_F1LLINE_NUMBER.
    text line;
    if (starts_with(name, "__omp_offloading_")) {
        const text region = after(after(after(name, "offloading_"), "_"), "_");
        const size_t mark = region.view().rfind("_l");
        if (mark && mark != npos) {
            line = slice(region, mark + 2);
            name = slice(region, 0, mark);
        }
    } else if (starts_with(name, "nvkernel_") && contains(slice(name, 10), "_F1L")) {
        line = after(name, "_F1L");
        name = slice(name, 9, name.size() - line.size() - 13);
    }
    const bool is_mangled = starts_with(name, "_Z");
    // A length in it may end inside a character.
    if (is_mangled) name = printable(memory, outline_mangled(memory, name));
    known.plain = line.empty() ? name : memory.format("{},@{}", {name, line});
    if (is_mangled) name = next_argument(name);
    known.parts = split_kernel_name(memory, name);

    const named_type outer = read_type(name);
    const named_type code = find_code(name, 0);
    known.entry_point = is_mangled && !outer.name.empty() ? outer.name : known.parts.function;
    known.is_wrapped =
        code.rank && (is_mangled || code.is_lambda || code.name.data() != outer.name.data());
    if (known.is_wrapped) {
        known.algorithm = code.algorithm;
        known.parts = {
            code.name, is_mangled ? text() : drop_qualifiers(memory, code.template_arguments), {}};
    } else if (contains(outer.name, "::")) {
        known.parts.function = outer.name;
    }
    return known;
}

GPUSCOPE_END_DETAIL
