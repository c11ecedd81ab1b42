// How a tracer comes to stand in for a function. A tracer is a type with `static R trace(call)`,
// and serves every function whose arguments it can find, in the dispatch table or in an extension.
#pragma once

#include <array>
#include <utility>

#include "drivers.hpp"
#include "user_events.hpp"

namespace gpuscope::library {

/// No destructor may run between the program and the driver. A thread that is cancelled inside the
/// driver is unwound by the system's unwinder, and the one that is linked into this library would
/// abort on its behalf.
template <class Result, class... Parameters>
struct program_call {
    static constexpr size_t size = sizeof...(Parameters);

    const char* name;
    Result(CL_API_CALL* function)(Parameters...);
    std::tuple<Parameters...> arguments;

    template <size_t Position>
    auto at() const {
        return std::get<Position>(arguments);
    }

    /// The first argument is never optional, so position 0 stands for none.
    template <size_t Position, class T>
    T at_or(T otherwise) const {
        if constexpr (Position != 0) otherwise = at<Position>();
        return otherwise;
    }

    /// Null unless the call begins with one.
    cl_command_queue queue() const {
        if constexpr (std::is_same_v<decltype(at<0>()), cl_command_queue>) {
            return at<0>();
        } else {
            return nullptr;
        }
    }

    Result pass_on() const { return std::apply(function, arguments); }

    /// A function that returns an object has its error code last. This gives it in either case.
    Result pass_on(cl_int& code) const {
        if constexpr (std::is_same_v<Result, cl_int>) {
            return code = pass_on();
        } else {
            const Result made = with<size - 1>(&code).pass_on();
            if (at<size - 1>()) *at<size - 1>() = code;
            return made;
        }
    }

    /// Also reports a failure.
    Result pass_on_checked() const {
        cl_int code = CL_SUCCESS;
        const Result result = pass_on(code);
        note_result(name, code, queue(), false);
        return result;
    }

    template <size_t Position, class T>
    program_call with(T argument) const {
        program_call changed = *this;
        std::get<Position>(changed.arguments) = argument;
        return changed;
    }
};

/// For calls that are watched for nothing but failure.
struct checked {
    template <class Call>
    static auto trace(const Call& call) {
        return call.pass_on_checked();
    }
};

/// For calls that may queue work which we cannot time.
struct unseen {
    template <class Call>
    static cl_int trace(const Call& call) {
        const cl_int code = call.pass_on_checked();
        if (code == CL_SUCCESS) runtime->unseen_call(call.name);
        return code;
    }
};

inline void find_wait_list() {}

template <class First, class... Rest>
void find_wait_list(First first, Rest... rest) {
    if constexpr (sizeof...(Rest) != 0) {
        if constexpr (std::is_same_v<std::tuple_element_t<0, std::tuple<Rest...>>, const cl_event*>)
            note_wait_list(first, std::get<0>(std::tuple(rest...)));
    }
    find_wait_list(rest...);
}

template <class Tracer, class Result, class... Parameters>
Result hand_to(const char* name, Result(CL_API_CALL* function)(Parameters...),
               Parameters... given) {
    if (has_unset_user_events()) find_wait_list(given...);
    return Tracer::trace(program_call<Result, Parameters...>{name, function, {given...}});
}

template <auto Entry, class Tracer>
void install(cl_icd_dispatch& table, const char* function_name) {
    static const char* const name = function_name;
    table.*Entry = [](auto... given) { return hand_to<Tracer>(name, next.*Entry, given...); };
    lead_to_drivers<Entry>();
}

#define GPUSCOPE_TRACE(function, ...) \
    install<&cl_icd_dispatch::function, __VA_ARGS__>(table, #function)

// The functions of extensions are called at the address that the driver gave out.

struct extension_function {
    const char* name;
    void* address;
};

/// Gives a function to call in its place, or null if it has none left.
using stand_in_maker = void* (*)(extension_function);

void add_extension(const char* name, stand_in_maker make);
/// What the program is given for `found`, the driver's function of that name.
void* stand_in_for(const char* name, void* found) noexcept;

/// Each driver has its own function, and only the address of ours can say which is meant.
template <class Tracer, class Function>
class extension_stand_ins;

template <class Tracer, class Result, class... Parameters>
class extension_stand_ins<Tracer, Result(CL_API_CALL*)(Parameters...)> {
public:
    /// One caller at a time.
    static void* make(extension_function wanted) {
        constexpr auto stand_ins = list(std::make_index_sequence<slot_count>());
        for (size_t i = 0; i < slot_count; ++i) {
            if (!slots[i].address) slots[i] = wanted;
            void* const ours = reinterpret_cast<void*>(stand_ins[i]);
            // A look-up may pass us twice: in the loader, and in the driver.
            if (wanted.address == slots[i].address || wanted.address == ours) return ours;
        }
        return nullptr;
    }

private:
    using function = Result(CL_API_CALL*)(Parameters...);
    static constexpr size_t slot_count = 8;
    static inline extension_function slots[slot_count] = {};

    GPUSCOPE_NOINLINE static Result call(const extension_function& slot, Parameters... given) {
        return hand_to<Tracer>(slot.name, reinterpret_cast<function>(slot.address), given...);
    }

    template <size_t Slot>
    static Result CL_API_CALL stand_in(Parameters... given) {
        return call(slots[Slot], given...);
    }

    template <size_t... Slots>
    static constexpr std::array<function, slot_count> list(std::index_sequence<Slots...>) {
        return {stand_in<Slots>...};
    }
};

#define GPUSCOPE_TRACE_EXTENSION(function, type, ...) \
    add_extension(#function, extension_stand_ins<__VA_ARGS__, type>::make)

/// For a function that is in the table, and in an extension under another name.
#define GPUSCOPE_TRACE_BOTH(function, other_name, ...) \
    GPUSCOPE_TRACE(function, __VA_ARGS__);             \
    GPUSCOPE_TRACE_EXTENSION(other_name, decltype(next.function), __VA_ARGS__)

}  // namespace gpuscope::library
