// The few functions of libc++ that are not in its headers. Debian builds them only for Linux.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <charconv>
#include <new>
#include <stdexcept>

void* operator new(size_t size) {
    if (void* const memory = malloc(size ? size : 1)) return memory;
    throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return malloc(size ? size : 1); }
void* operator new[](size_t size) { return operator new(size); }
void* operator new(size_t size, std::align_val_t alignment) {
    return _aligned_malloc(size, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { free(memory); }
void operator delete[](void* memory) noexcept { free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { _aligned_free(memory); }

// Microsoft's headers define this one, for fmt.
int vsnprintf_s(char* out, size_t size, size_t, const char* format, char* arguments) {
    return vsnprintf(out, size, format, arguments);
}

#define EXCEPTION(name)       \
    name::~name() noexcept {} \
    const char* name::what() const noexcept { return #name; }

namespace std {

const nothrow_t nothrow{};

EXCEPTION(exception)
EXCEPTION(bad_alloc)
EXCEPTION(bad_array_new_length)
EXCEPTION(logic_error)
EXCEPTION(runtime_error)
bad_alloc::bad_alloc() noexcept {}
bad_array_new_length::bad_array_new_length() noexcept {}
logic_error::logic_error(const char* message) : __imp_(message) {}
logic_error::logic_error(const logic_error&) noexcept : __imp_("") {}
runtime_error::runtime_error(const char* message) : __imp_(message) {}
length_error::~length_error() noexcept {}
out_of_range::~out_of_range() noexcept {}
void terminate() noexcept { abort(); }

inline namespace __1 {
__libcpp_refstring::__libcpp_refstring(const char* message) : __imp_(message) {}
__libcpp_refstring::~__libcpp_refstring() {}

size_t __next_prime(size_t number) { return number | 1; }  // any size of table is correct

char* __itoa::__u64toa(uint64_t value, char* out) noexcept {
    return out + strlen(_ui64toa(value, out, 10));
}
}  // namespace __1

}  // namespace std
