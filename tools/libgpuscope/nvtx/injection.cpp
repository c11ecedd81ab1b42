// NVTX ranges as scopes. Each module that uses NVTX asks the library that NVTX_INJECTION64_PATH
// names to fill in its functions.
#include <gpuscope/detail/platform/guard.hpp>

#include "../library.hpp"
#include "../ranges.hpp"
#include "nccl.hpp"

namespace gpuscope::library::nvtx {
namespace {

/// A range, in whichever way the program has described it.
struct event {
    name_handle domain = nullptr;
    std::int32_t message_type = 0;
    const void* message = nullptr;
    payload_list payloads;
};

event event_of(const char* name) { return {nullptr, narrow_message, name, {}}; }
event event_of(const wchar_t* name) { return {nullptr, wide_message, name, {}}; }

event event_of(name_handle domain, const attributes* given) {
    if (!given || given->size < sizeof *given) return {domain, 0, nullptr, {}};
    event described{domain, given->message_type, given->message, {}};
    if (given->payload_type == extended_payload && given->payload_count > 0) {
        described.payloads = {static_cast<const payload*>(given->payloads),
                              static_cast<size_t>(given->payload_count)};
    }
    return described;
}

event event_of(const attributes* given) { return event_of(nullptr, given); }

event event_of(name_handle domain, const payload* payloads, size_t count) {
    return {domain, 0, nullptr, {payloads, count}};
}

/// `domain:message`. Only what is wide, long or in a payload takes memory.
class scope_name {
public:
    explicit scope_name(const event& range) noexcept {
        const std::int32_t type = range.message ? range.message_type : 0;
        if (type == narrow_message) {
            message_ = static_cast<const char*>(range.message);
        } else if (type == registered_message) {
            message_ = *static_cast<name_handle>(range.message);
        } else {
            detail::guarded([&] {
                decoded_ = type == wide_message
                               ? to_utf8(static_cast<const wchar_t*>(range.message))
                               : message_in(range.domain, range.payloads);
                if (!decoded_.empty()) message_ = decoded_;
            });
        }
        whole_ = message_;
        if (range.domain) put_after(*range.domain);
    }
    scope_name(const scope_name&) = delete;
    scope_name& operator=(const scope_name&) = delete;

    std::string_view message() const { return message_; }
    std::string_view whole() const { return whole_; }

private:
    void put_after(const std::string& domain) {
        const size_t size = domain.size() + 1 + message_.size();
        if (size > sizeof short_) detail::guarded([&] { long_.resize(size); });
        if (size > sizeof short_ && long_.empty()) return;
        char* const joined = long_.empty() ? short_ : long_.data();
        joined[domain.copy(joined, domain.size())] = ':';
        message_.copy(joined + domain.size() + 1, message_.size());
        whole_ = {joined, size};
    }

    std::string_view message_ = "(unnamed)", whole_;
    std::string decoded_, long_;
    char short_[192];
};

template <class... Description>
int push(Description... description) noexcept {
    const event range = event_of(description...);
    const scope_name name(range);
    ranges::push(range.domain, name.whole(), abi::scope_options::from_nvtx);
    if (is_nccl(range.domain)) follow_nccl_call(range.domain, name.message(), range.payloads);
    return no_tracking;
}

template <class... Payloads>
int pop(name_handle domain, Payloads...) noexcept {
    ranges::pop(domain);
    return no_tracking;
}

template <class... Description>
std::uint64_t start(Description... description) noexcept {
    return ranges::start(scope_name(event_of(description...)).whole(),
                         abi::scope_options::from_nvtx);
}

template <class... Payloads>
void end(name_handle, std::uint64_t number, Payloads...) noexcept {
    ranges::end(number);
}

template <class Character>
name_handle make_handle(const Character* name) noexcept {
    name_handle made = nullptr;
    if (!enabled()) return made;
    detail::guarded([&] {
        if constexpr (std::is_same_v<Character, char>) {
            made = keep(name ? name : "");
        } else {
            made = keep(to_utf8(name ? name : L""));
        }
    });
    return made;
}

template <class Character>
name_handle register_string(name_handle, const Character* name) noexcept {
    return make_handle(name);
}

template <class Type, std::uint64_t (*Add)(name_handle, const Type&)>
std::uint64_t register_type(name_handle domain, const Type* given) noexcept {
    std::uint64_t id = 0;
    if (given) detail::guarded([&] { id = Add(domain, *given); });
    return id;
}

class function_table {
public:
    function_table(const callbacks& source, int module) {
        if (!source.get_function_table(module, &places_, &size_)) size_ = 0;
    }

    template <class Function>
    void set(unsigned id, Function* ours) {
        if (id < size_ && places_[id]) *places_[id] = reinterpret_cast<function>(ours);
    }

private:
    function** places_ = nullptr;
    unsigned size_ = 0;
};

int pop_in_default_domain() noexcept { return pop(nullptr); }

void install(const callbacks& source) {
    function_table core(source, core_module);
    core.set<std::uint64_t(const attributes*)>(start_with_attributes, start);
    core.set<std::uint64_t(const char*)>(start_narrow, start);
    core.set<std::uint64_t(const wchar_t*)>(start_wide, start);
    core.set(end_range, ranges::end);
    core.set<int(const attributes*)>(push_with_attributes, push);
    core.set<int(const char*)>(push_narrow, push);
    core.set<int(const wchar_t*)>(push_wide, push);
    core.set(pop_range, pop_in_default_domain);

    function_table domains(source, domain_module);
    domains.set<std::uint64_t(name_handle, const attributes*)>(domain_start, start);
    domains.set<void(name_handle, std::uint64_t)>(domain_end, end);
    domains.set<int(name_handle, const attributes*)>(domain_push, push);
    domains.set<int(name_handle)>(domain_pop, pop);
    domains.set(register_narrow, register_string<char>);
    domains.set(register_wide, register_string<wchar_t>);
    domains.set(create_domain_narrow, make_handle<char>);
    domains.set(create_domain_wide, make_handle<wchar_t>);
}

template <class Function>
void set(const extension_segment& segment, unsigned id, Function* ours) {
    if (id < segment.slot_count) segment.slots[id] = reinterpret_cast<std::intptr_t>(ours);
}

void install(const extension_segment& segment) {
    set(segment, register_schema, register_type<schema, add_schema>);
    set(segment, register_enumeration, register_type<enumeration, add_enumeration>);
    set<int(name_handle, const payload*, size_t)>(segment, payload_push, push);
    set<int(name_handle, const payload*, size_t)>(segment, payload_pop, pop);
    set<std::uint64_t(name_handle, const payload*, size_t)>(segment, payload_start, start);
    set<void(name_handle, std::uint64_t, const payload*, size_t)>(segment, payload_end, end);
}

}  // namespace
}  // namespace gpuscope::library::nvtx

using namespace gpuscope::library::nvtx;

/// Both return 0 to leave NVTX doing nothing.
extern "C" GPUSCOPE_EXPORT int InitializeInjectionNvtx2(
    const void* (*get_table)(std::uint32_t)) noexcept {
    const auto* const source = static_cast<const callbacks*>(get_table(callbacks_table));
    if (!gpuscope::enabled() || !source || source->size < sizeof *source) return 0;
    install(*source);
    return 1;
}

extern "C" GPUSCOPE_EXPORT int InitializeInjectionNvtxExtension(const extension* asking) noexcept {
    if (!gpuscope::enabled() || asking->size < sizeof *asking) return 0;
    if (asking->module == payload_module && asking->segment_count) {
        learn_layouts(static_cast<const type_layout*>(asking->details));
        install(asking->segments[0]);
    }
    return 1;
}
