// The part of NVTX's interface to tools that we use. A test checks it against NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpuscope::library::nvtx {

constexpr std::uint32_t callbacks_table = 1;
constexpr int core_module = 1;
constexpr int domain_module = 5;

constexpr unsigned start_with_attributes = 4;
constexpr unsigned start_narrow = 5;
constexpr unsigned start_wide = 6;
constexpr unsigned end_range = 7;
constexpr unsigned push_with_attributes = 8;
constexpr unsigned push_narrow = 9;
constexpr unsigned push_wide = 10;
constexpr unsigned pop_range = 11;

constexpr unsigned domain_start = 2;
constexpr unsigned domain_end = 3;
constexpr unsigned domain_push = 4;
constexpr unsigned domain_pop = 5;
constexpr unsigned register_narrow = 10;
constexpr unsigned register_wide = 11;
constexpr unsigned create_domain_narrow = 12;
constexpr unsigned create_domain_wide = 13;

constexpr std::int32_t narrow_message = 1;
constexpr std::int32_t wide_message = 2;
constexpr std::int32_t registered_message = 3;

/// What push and pop return without a tool, and so with us: the program's results must not change.
constexpr int no_tracking = -2;

using function = void (*)();

struct callbacks {
    std::size_t size;
    /// The table holds where each function of the module is kept.
    int (*get_function_table)(int module, function*** table, unsigned* size);
};

struct attributes {
    std::uint16_t version, size;
    std::uint32_t category_and_colour[3];
    std::int32_t payload_type;
    std::int32_t payload_count;
    const void* payloads;
    std::int32_t message_type;
    const void* message;
};

// The payload extension. Its layouts are the same from release 0x0103, which NCCL brings.

constexpr std::uint16_t payload_module = 2;
constexpr auto extended_payload = static_cast<std::int32_t>(0xDFBD0009);

constexpr unsigned register_schema = 0;
constexpr unsigned register_enumeration = 1;
constexpr unsigned payload_push = 3;
constexpr unsigned payload_pop = 4;
constexpr unsigned payload_start = 5;
constexpr unsigned payload_end = 6;

struct extension_segment {
    std::size_t id, slot_count;
    std::intptr_t* slots;
};

struct type_layout {
    std::uint16_t size, alignment;
};

struct extension {
    std::uint16_t version, size, module, release;
    std::size_t segment_count;
    const extension_segment* segments;
    function get_export;
    const void* details;
};

struct payload {
    std::uint64_t schema;
    std::size_t size;
    const void* data;
};

namespace entry_type {
constexpr std::uint64_t first_integer = 1, last_integer = 18;
constexpr std::uint64_t size = 22;
constexpr std::uint64_t byte = 32;
constexpr std::uint64_t float16 = 42, float32 = 43, float64 = 44;
constexpr std::uint64_t category = 68, colour = 69, scope = 70;
constexpr std::uint64_t process32 = 71, process64 = 72, thread32 = 73, thread64 = 74;
constexpr std::uint64_t string = 75, utf8 = 76, utf16 = 77, utf32 = 78;
constexpr std::uint64_t registered_string = 80;
/// The extension's details give the layouts of the types below this.
constexpr std::uint64_t described_count = 28;
}  // namespace entry_type

namespace entry_flag {
constexpr std::uint64_t pointer = 1U << 1U;
constexpr std::uint64_t offsets = 3U << 2U;
constexpr std::uint64_t array = 7U << 4U;
constexpr std::uint64_t fixed_array = 1U << 4U, terminated_array = 2U << 4U;
constexpr std::uint64_t message = 1U << 10U;
}  // namespace entry_flag

struct schema_entry {
    std::uint64_t flags, type;
    const char *name, *description;
    std::uint64_t length, offset;
    const void *semantics, *reserved;
};

constexpr std::uint64_t static_schema = 1, dynamic_schema = 2;
constexpr std::uint64_t first_id_of_tools = std::uint64_t{1} << 32U;

struct schema {
    static constexpr std::uint64_t has_name = 1U << 1U, has_packing = 1U << 7U, has_id = 1U << 8U;

    std::uint64_t fields;
    const char* name;
    std::uint64_t type, flags;
    const schema_entry* entries;
    std::size_t entry_count, size, packing;
    std::uint64_t id;
};

struct enumeration {
    static constexpr std::uint64_t has_size = 1U << 4U, has_id = 1U << 5U;

    std::uint64_t fields;
    const char* name;
    const void* entries;
    std::size_t entry_count, size;
    std::uint64_t id;
};

}  // namespace gpuscope::library::nvtx
