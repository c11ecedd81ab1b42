// Reads NVTX's payloads by the schemas that the program has registered for them.
#pragma once

#include "abi.hpp"
#include "names.hpp"

namespace gpuscope::library::nvtx {

/// All the payloads of one call.
struct payload_list {
    const payload* items = nullptr;
    std::size_t count = 0;
};

/// The sizes of C's types, which each module that uses payloads tells.
void learn_layouts(const type_layout* layouts) noexcept;

/// Both return the id by which the program will refer to it.
std::uint64_t add_schema(name_handle domain, const schema& given);
std::uint64_t add_enumeration(name_handle domain, const enumeration& given);

/// The entry that is marked as the message, or else the schema's name. Empty without either.
std::string message_in(name_handle domain, payload_list payloads);

/// The entry that NCCL calls the size of the message. 0 without one.
std::uint64_t bytes_in(name_handle domain, payload_list payloads) noexcept;

}  // namespace gpuscope::library::nvtx
