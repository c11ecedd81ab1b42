// How the modules of a process agree on one runtime.
//
// An exported variable splits under hidden visibility, version scripts and RTLD_LOCAL. So every
// module keeps a private slot and describes it in an ELF note, which any other module can find.
// The first module in load order that carries the runtime runs it, and fills every slot.
//
// scope.hpp includes this file, so it declares the little that it needs of the OS by itself.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../base/compiler.hpp"
#include "../base/runtime_table.hpp"

#if !defined(__linux__) || !defined(__LP64__)
#error "gpuscope supports 64-bit Linux. Define GPUSCOPE_DISABLE to build for other systems."
#endif

#define GPUSCOPE_NOTE(type, value)                                                   \
    __asm__(".pushsection .note.gpuscope,\"a\",%note\n.balign 4\n.long 9, 4, " #type \
            "\n"                                                                     \
            ".asciz \"gpuscope\"\n.balign 4\n.long " value "\n.popsection")

extern "C" {
// NOLINTNEXTLINE(misc-definitions-in-headers): weak, so that each module keeps one
__attribute__((weak, used)) GPUSCOPE_HIDDEN std::uintptr_t gpuscope_slot_v1 = 0;

int gpuscope_iterate_modules(int (*visit)(void*, std::size_t, void*),
                             void* state) __asm__("dl_iterate_phdr");
}

GPUSCOPE_NOTE(1, "gpuscope_slot_v1 - .");
#if defined(__CUDACC_VER_MAJOR__)
// Without a driver, a statically linked CUDA runtime leaves no other trace.
GPUSCOPE_NOTE(3, GPUSCOPE_QUOTE(__CUDACC_VER_MAJOR__));
#endif

GPUSCOPE_BEGIN_DETAIL
namespace os {

/// A slot holds one of these, or the address of the running table.
constexpr std::uintptr_t slot_undecided = 0;
constexpr std::uintptr_t slot_off = 1;

using start_function = const abi::runtime_table* (*)() noexcept;

/// What one module says about itself. Null and 0 stand for "no such note".
struct module_notes {
    std::uintptr_t* slot;
    start_function start;
    int nvcc_major;
};

struct elf_segment {
    std::uint32_t type, flags;
    std::uint64_t offset, address, physical_address, file_size, memory_size, alignment;
};

struct elf_module {
    std::uintptr_t base;
    const char* path;
    const elf_segment* segments;
    std::uint16_t segment_count;
};

struct elf_note {
    std::uint32_t name_size, value_size, type;
    char name[12];
    std::int32_t value;
};

GPUSCOPE_COLD inline module_notes read_notes(const void* module_info) noexcept {
    constexpr std::uint32_t note_segment = 4;
    constexpr std::uintptr_t header_size = 12;
    const auto& loaded = *static_cast<const elf_module*>(module_info);
    module_notes found{};
    for (const auto* s = loaded.segments; s != loaded.segments + loaded.segment_count; ++s) {
        if (s->type != note_segment || s->alignment > 4) continue;
        const std::uintptr_t end = loaded.base + s->address + s->file_size;
        for (std::uintptr_t at = end - s->file_size; at + sizeof(elf_note) <= end;) {
            const auto* note = reinterpret_cast<const elf_note*>(at);
            at +=
                header_size + ((note->name_size + 3UL) & ~3UL) + ((note->value_size + 3UL) & ~3UL);
            if (note->name_size != 9 || __builtin_memcmp(note->name, "gpuscope", 9) != 0) continue;
            const std::intptr_t target =
                reinterpret_cast<std::intptr_t>(&note->value) + note->value;
            if (note->type == 1) found.slot = reinterpret_cast<std::uintptr_t*>(target);
            if (note->type == 2) found.start = reinterpret_cast<start_function>(target);
            if (note->type == 3) found.nvcc_major = note->value;
        }
    }
    return found;
}

/// Finds the runtime, starting it if no one has yet, and records the answer in this module's slot.
GPUSCOPE_COLD inline std::uintptr_t attach() noexcept {
    struct search {
        std::uintptr_t answer;
        start_function start;
    } found{slot_off, nullptr};
    gpuscope_iterate_modules(
        [](void* module_info, std::size_t, void* state) {
            const module_notes notes = read_notes(module_info);
            // Modules after ours may not be relocated yet; if one of them starts, it tells us.
            if (!notes.start) return notes.slot == &gpuscope_slot_v1 ? 1 : 0;
            const std::uintptr_t decided = __atomic_load_n(notes.slot, __ATOMIC_ACQUIRE);
            *static_cast<search*>(state) = {decided, decided ? nullptr : notes.start};
            return 1;
        },
        &found);
    if (found.start) {
        const abi::runtime_table* table = found.start();
        found.answer = table ? reinterpret_cast<std::uintptr_t>(table) : slot_off;
    }
    std::uintptr_t earlier = slot_undecided;
    const bool first = __atomic_compare_exchange_n(&gpuscope_slot_v1, &earlier, found.answer, false,
                                                   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return first ? found.answer : earlier;
}

/// The process's runtime, or null when gpuscope is off: then one load and one branch.
GPUSCOPE_ALWAYS_INLINE const abi::runtime_table* running_table() noexcept {
    std::uintptr_t slot = __atomic_load_n(&gpuscope_slot_v1, __ATOMIC_ACQUIRE);
    if (__builtin_expect(slot == slot_off, 1)) return nullptr;
    if (slot == slot_undecided) slot = attach();
    return slot == slot_off ? nullptr : reinterpret_cast<const abi::runtime_table*>(slot);
}

}  // namespace os
GPUSCOPE_END_DETAIL
