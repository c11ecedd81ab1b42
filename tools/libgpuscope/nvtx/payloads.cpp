#include "payloads.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

namespace gpuscope::library::nvtx {
namespace {

using std::size_t;
using std::uint64_t;

/// An entry whose place is the same in every payload. Its size is 0 if that varies.
struct field {
    uint64_t type, flags;
    size_t offset, size;
    bool is_pointer;
};

/// What we use of a schema or an enumeration. The program may free its own once it is registered.
struct known_type {
    name_handle domain = nullptr;
    uint64_t id = 0;
    name_handle name = nullptr;
    std::optional<field> message, bytes;
    size_t enumeration_size = 0;
    const known_type* next = nullptr;
};

/// Types are only ever added, so reading takes no lock, and a fork may come at any moment.
class type_table {
public:
    void add(const known_type& type) {
        if (count_.fetch_add(1) >= max_count) return;
        auto* const added = new known_type(type);
        auto& first = buckets_[type.id % bucket_count];
        while (!first.compare_exchange_weak(added->next, added)) {
        }
    }

    const known_type* find(name_handle domain, uint64_t id) const {
        const known_type* type = buckets_[id % bucket_count].load();
        while (type && (type->id != id || type->domain != domain)) type = type->next;
        return type;
    }

private:
    static constexpr size_t max_count = 16384, bucket_count = 256;
    std::atomic<const known_type*> buckets_[bucket_count] = {};
    std::atomic<size_t> count_{0};
} types;

/// Aligned as an integer, since Clang otherwise calls libatomic.
struct alignas(std::uint32_t) aligned_layout : type_layout {};
std::atomic<aligned_layout> layouts_of_c_types[entry_type::described_count] = {};
std::atomic<uint64_t> next_id{first_id_of_tools};

bool is_string(uint64_t type) { return type >= entry_type::string && type <= entry_type::utf32; }

constexpr type_layout self_aligned(size_t size) {
    return {static_cast<std::uint16_t>(size), static_cast<std::uint16_t>(size)};
}

/// Of one element, or one character of a string. Its size is 0 if we do not know it.
type_layout layout_of(name_handle domain, uint64_t type) {
    using namespace entry_type;
    if (type < described_count) return layouts_of_c_types[type].load();
    switch (type) {
        case byte:
        case string:
        case utf8: return self_aligned(1);
        case float16:
        case utf16: return self_aligned(2);
        case float32:
        case category:
        case colour:
        case process32:
        case thread32:
        case utf32: return self_aligned(4);
        case float64:
        case scope:
        case process64:
        case thread64: return self_aligned(8);
        case registered_string: return self_aligned(sizeof(void*));
        default: break;
    }
    const known_type* const known = types.find(domain, type);
    return self_aligned(known ? known->enumeration_size : 0);
}

/// An entry with no offset of its own follows `end`, that of the one before, as in a C structure.
std::optional<field> place(name_handle domain, const schema_entry& entry, size_t packing,
                           std::optional<size_t> end) {
    const uint64_t array = entry.flags & entry_flag::array;
    const bool is_pointer =
        (entry.flags & entry_flag::pointer) || (is_string(entry.type) && !array && !entry.length);
    const type_layout layout =
        is_pointer ? self_aligned(sizeof(void*)) : layout_of(domain, entry.type);
    size_t size = layout.size;
    if (!is_pointer && (array || is_string(entry.type)))
        size *= array <= entry_flag::fixed_array ? entry.length : 0;
    if (entry.flags & entry_flag::offsets) return {};
    if (entry.offset) return field{entry.type, entry.flags, entry.offset, size, is_pointer};
    if (!end || !layout.alignment) return {};
    const size_t alignment =
        packing ? std::min<size_t>(packing, layout.alignment) : layout.alignment;
    const size_t offset = (*end + alignment - 1) / alignment * alignment;
    return field{entry.type, entry.flags, offset, size, is_pointer};
}

bool is_message_size(const schema_entry& entry) {
    const std::string_view name = entry.name ? entry.name : "";
    const bool is_integer =
        entry.type == entry_type::size ||
        (entry.type >= entry_type::first_integer && entry.type <= entry_type::last_integer);
    return is_integer && !(entry.flags & (entry_flag::array | entry_flag::pointer)) &&
           (name == "Message size [bytes]" || name == "Bytes");
}

bool holds(const payload& given, const field& wanted) {
    return given.data && wanted.offset < given.size && wanted.size <= given.size - wanted.offset;
}

/// The payload may be packed.
template <class T>
T read(const void* data, size_t offset) {
    T value;
    std::memcpy(&value, static_cast<const char*>(data) + offset, sizeof(T));
    return value;
}

template <class Unit>
std::basic_string<Unit> read_units(const void* data, size_t max_size) {
    std::basic_string<Unit> units;
    for (size_t at = 0; max_size - at >= sizeof(Unit) && read<Unit>(data, at); at += sizeof(Unit))
        units += read<Unit>(data, at);
    return units;
}

std::string read_string(uint64_t type, const void* data, size_t max_size) {
    if (!data) return {};
    if (type == entry_type::utf16) return to_utf8(read_units<char16_t>(data, max_size));
    if (type == entry_type::utf32) return to_utf8(read_units<char32_t>(data, max_size));
    return read_units<char>(data, max_size);
}

std::string read_message(const payload& given, const field& message) {
    if (!holds(given, message)) return {};
    if (message.type == entry_type::registered_string) {
        const auto name = static_cast<name_handle>(read<const void*>(given.data, message.offset));
        return name ? *name : std::string();
    }
    if (message.is_pointer)
        return read_string(message.type, read<const void*>(given.data, message.offset), SIZE_MAX);
    return read_string(message.type, static_cast<const char*>(given.data) + message.offset,
                       message.size ? message.size : given.size - message.offset);
}

/// A string whose length is kept in another entry need not end in a zero.
bool is_readable_message(const schema_entry& entry) {
    const uint64_t array = entry.flags & entry_flag::array;
    if (!(entry.flags & entry_flag::message)) return false;
    if (entry.type == entry_type::registered_string)
        return !array && !(entry.flags & entry_flag::pointer);
    if (!is_string(entry.type)) return false;
    if (array == entry_flag::terminated_array) return true;
    return array <= entry_flag::fixed_array && !(entry.length && entry.flags & entry_flag::pointer);
}

}  // namespace

void learn_layouts(const type_layout* layouts) noexcept {
    // The first place holds their count.
    const size_t count =
        layouts ? std::min<size_t>(layouts[0].size, entry_type::described_count) : 0;
    for (size_t type = 1; type < count; ++type)
        layouts_of_c_types[type] = aligned_layout{layouts[type]};
}

uint64_t add_schema(name_handle domain, const schema& given) {
    known_type type;
    type.domain = domain;
    type.id = given.fields & schema::has_id ? given.id : next_id++;
    if (given.fields & schema::has_name && given.name) type.name = keep(given.name);
    const size_t packing = given.fields & schema::has_packing ? given.packing : 0;
    const bool is_structure = given.type == static_schema || given.type == dynamic_schema;
    std::optional<size_t> end = 0;
    for (size_t i = 0; is_structure && given.entries && i < given.entry_count; ++i) {
        const schema_entry& entry = given.entries[i];
        const std::optional<field> placed = place(domain, entry, packing, end);
        end = placed && placed->size ? std::optional(placed->offset + placed->size) : std::nullopt;
        if (!type.message && is_readable_message(entry)) type.message = placed;
        if (!type.bytes && is_message_size(entry)) type.bytes = placed;
    }
    types.add(type);
    return type.id;
}

uint64_t add_enumeration(name_handle domain, const enumeration& given) {
    known_type type;
    type.domain = domain;
    type.id = given.fields & enumeration::has_id ? given.id : next_id++;
    type.enumeration_size = given.fields & enumeration::has_size ? given.size : 0;
    types.add(type);
    return type.id;
}

std::string message_in(name_handle domain, payload_list payloads) {
    name_handle schema_name = nullptr;
    for (size_t i = 0; payloads.items && i < payloads.count; ++i) {
        const payload& given = payloads.items[i];
        if (is_string(given.schema)) return read_string(given.schema, given.data, given.size);
        const known_type* const type = types.find(domain, given.schema);
        if (type && type->message) return read_message(given, *type->message);
        if (type && !schema_name) schema_name = type->name;
    }
    return schema_name ? *schema_name : std::string();
}

uint64_t bytes_in(name_handle domain, payload_list payloads) noexcept {
    for (size_t i = 0; payloads.items && i < payloads.count; ++i) {
        const payload& given = payloads.items[i];
        const known_type* const type = types.find(domain, given.schema);
        if (!type || !type->bytes || !holds(given, *type->bytes)) continue;
        const field& bytes = *type->bytes;
        if (bytes.size == sizeof(uint64_t)) return read<uint64_t>(given.data, bytes.offset);
        if (bytes.size == sizeof(uint32_t)) return read<uint32_t>(given.data, bytes.offset);
    }
    return 0;
}

}  // namespace gpuscope::library::nvtx
