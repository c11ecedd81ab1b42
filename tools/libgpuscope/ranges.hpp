// Scopes for annotations that are ended by their place on a stack or by a number, as those of NVTX
// and Kokkos are. Ending one that is not open does nothing.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpuscope::library::ranges {

/// Each thread has a stack for each `domain`, which is any address. The stacks may cross.
/// `options` are those of `abi::scope_options`.
void push(const void* domain, std::string_view name, unsigned options) noexcept;
void pop(const void* domain) noexcept;

/// Opens a scope inside the range that was pushed last, which ends with it.
void open_inside_last(const void* domain, std::string_view name, unsigned options) noexcept;

/// Any thread may end these, in any order. No number is 0, or is given twice.
std::uint64_t start(std::string_view name, unsigned options) noexcept;
void end(std::uint64_t number) noexcept;

}  // namespace gpuscope::library::ranges
