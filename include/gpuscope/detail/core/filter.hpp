// GPUSCOPE_FILTER. Each scope and kernel is matched once, and keeps the answer.
#pragma once

#include "../base/glob.hpp"
#include "../base/wrapped_names.hpp"
#include "launches/symbols.hpp"

GPUSCOPE_BEGIN_DETAIL

class filter {
public:
    explicit filter(list<text> globs) : globs_(globs) {}

    bool is_set() const { return !globs_.empty(); }

    /// By the name or the path of the scope, or of one around it.
    GPUSCOPE_NOINLINE bool passes(const scope_path& path) const {
        if (!is_set() || !path.depth) return !is_set();
        if (path.filtered == filter_answer::unknown) {
            arena memory;
            path.filtered = answer(passes(*path.parent) || matches(path.name->value) ||
                                   matches(memory.join(path.names(memory), "/")));
        }
        return path.filtered == filter_answer::passes;
    }

    /// By that, or by the kernel's full name, its function's with or without namespaces, or that of
    /// the author's code that it wraps.
    GPUSCOPE_NOINLINE bool passes(const scope_path& path, const kernel_symbol* kernel) const {
        if (const bool by_scope = passes(path); by_scope || !kernel) return by_scope;
        if (kernel->filtered == filter_answer::unknown) {
            arena memory;
            const text name = kernel->name;
            const text unreturned = starts_with(name, "void ") ? slice(name, 5) : name;
            const text qualified = slice(unreturned, 0, unreturned.view().find_first_of("<("));
            const recognised_name known = recognise_kernel(memory, name);
            kernel->filtered = answer(matches(name) || matches(qualified) ||
                                      matches(known.entry_point) || matches(known.parts.function));
        }
        return kernel->filtered == filter_answer::passes;
    }

private:
    static filter_answer answer(bool passes) {
        return passes ? filter_answer::passes : filter_answer::fails;
    }

    GPUSCOPE_COLD bool matches(text name) const {
        for (const text glob : globs_) {
            if (matches_glob(glob, name)) return true;
        }
        return false;
    }

    list<text> globs_;
};

GPUSCOPE_END_DETAIL
