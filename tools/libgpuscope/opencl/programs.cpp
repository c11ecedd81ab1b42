// Times the calls that compile, and learns whether queued work could show itself: by a kernel's
// printf, or by running code of the program's. The wait at exit must not let such work finish,
// where exit would have cut it short.
#include <string_view>

#include "wrapping.hpp"

namespace gpuscope::library {
namespace {

/// An included file may hold anything.
void note_text(std::string_view text) {
    for (const std::string_view word : {"printf", "include"}) {
        if (text.find(word) != std::string_view::npos) runtime->work_may_show();
    }
}

struct from_source {
    template <class Call>
    static cl_program trace(const Call& call) {
        const auto [context, count, parts, sizes, code] = call.arguments;
        cl_program made = call.pass_on_checked();
        for (cl_uint i = 0; made && i < count; ++i)
            note_text({parts[i], sizes && sizes[i] ? sizes[i] : std::strlen(parts[i])});
        return made;
    }
};

template <size_t Options = 0>
struct compilation {
    template <class Call>
    static auto trace(const Call& call) {
        if (const auto* const options = call.template at_or<Options, const char*>(nullptr))
            note_text(options);
        const abi::wait_mark mark = runtime->begin_wait();
        cl_int code = CL_SUCCESS;
        const auto result = call.pass_on(code);
        runtime->compiled(mark);
        note_result(call.name, code, nullptr, false);
        return result;
    }
};

template <class Tracer>
struct may_show {
    template <class Call>
    static auto trace(const Call& call) {
        runtime->work_may_show();
        return Tracer::trace(call);
    }
};

/// PoCL compiles every kernel of a program when it is asked for the binary.
struct program_query {
    template <class Call>
    static cl_int trace(const Call& call) {
        const cl_program_info what = std::get<1>(call.arguments);
        const abi::wait_mark mark = runtime->begin_wait();
        const cl_int code = call.pass_on();
        if ((what == CL_PROGRAM_BINARY_SIZES || what == CL_PROGRAM_BINARIES) &&
            runtime->took_long(mark)) {
            runtime->compiled(mark);
        }
        return code;
    }
};

}  // namespace

void install_programs(cl_icd_dispatch& table) {
    GPUSCOPE_TRACE(clCreateProgramWithSource, from_source);
    GPUSCOPE_TRACE(clCreateProgramWithBinary, may_show<compilation<>>);
    GPUSCOPE_TRACE_BOTH(clCreateProgramWithIL, clCreateProgramWithILKHR, may_show<compilation<>>);
    GPUSCOPE_TRACE(clCreateProgramWithBuiltInKernels, compilation<>);
    GPUSCOPE_TRACE(clBuildProgram, compilation<3>);
    GPUSCOPE_TRACE(clCompileProgram, compilation<3>);
    GPUSCOPE_TRACE(clLinkProgram, compilation<>);
    GPUSCOPE_TRACE(clGetProgramInfo, program_query);
    GPUSCOPE_TRACE(clSetEventCallback, may_show<checked>);
}

}  // namespace gpuscope::library
