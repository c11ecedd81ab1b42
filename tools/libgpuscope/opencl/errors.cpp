// Failing calls. Queries, and searches for platforms and devices, are left out: programs probe with
// them.
#include "wrapping.hpp"

// clang-format off
#define GPUSCOPE_OPENCL_CODES(X) \
    X(CL_DEVICE_NOT_FOUND) X(CL_DEVICE_NOT_AVAILABLE) X(CL_COMPILER_NOT_AVAILABLE) \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE) X(CL_OUT_OF_RESOURCES) X(CL_OUT_OF_HOST_MEMORY) \
    X(CL_PROFILING_INFO_NOT_AVAILABLE) X(CL_MEM_COPY_OVERLAP) X(CL_IMAGE_FORMAT_MISMATCH) \
    X(CL_IMAGE_FORMAT_NOT_SUPPORTED) X(CL_BUILD_PROGRAM_FAILURE) X(CL_MAP_FAILURE) \
    X(CL_MISALIGNED_SUB_BUFFER_OFFSET) X(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) \
    X(CL_COMPILE_PROGRAM_FAILURE) X(CL_LINKER_NOT_AVAILABLE) X(CL_LINK_PROGRAM_FAILURE) \
    X(CL_DEVICE_PARTITION_FAILED) X(CL_KERNEL_ARG_INFO_NOT_AVAILABLE) X(CL_INVALID_VALUE) \
    X(CL_INVALID_DEVICE_TYPE) X(CL_INVALID_PLATFORM) X(CL_INVALID_DEVICE) X(CL_INVALID_CONTEXT) \
    X(CL_INVALID_QUEUE_PROPERTIES) X(CL_INVALID_COMMAND_QUEUE) X(CL_INVALID_HOST_PTR) \
    X(CL_INVALID_MEM_OBJECT) X(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR) X(CL_INVALID_IMAGE_SIZE) \
    X(CL_INVALID_SAMPLER) X(CL_INVALID_BINARY) X(CL_INVALID_BUILD_OPTIONS) X(CL_INVALID_PROGRAM) \
    X(CL_INVALID_PROGRAM_EXECUTABLE) X(CL_INVALID_KERNEL_NAME) X(CL_INVALID_KERNEL_DEFINITION) \
    X(CL_INVALID_KERNEL) X(CL_INVALID_ARG_INDEX) X(CL_INVALID_ARG_VALUE) X(CL_INVALID_ARG_SIZE) \
    X(CL_INVALID_KERNEL_ARGS) X(CL_INVALID_WORK_DIMENSION) X(CL_INVALID_WORK_GROUP_SIZE) \
    X(CL_INVALID_WORK_ITEM_SIZE) X(CL_INVALID_GLOBAL_OFFSET) X(CL_INVALID_EVENT_WAIT_LIST) \
    X(CL_INVALID_EVENT) X(CL_INVALID_OPERATION) X(CL_INVALID_GL_OBJECT) X(CL_INVALID_BUFFER_SIZE) \
    X(CL_INVALID_MIP_LEVEL) X(CL_INVALID_GLOBAL_WORK_SIZE) X(CL_INVALID_PROPERTY) \
    X(CL_INVALID_IMAGE_DESCRIPTOR) X(CL_INVALID_COMPILER_OPTIONS) X(CL_INVALID_LINKER_OPTIONS) \
    X(CL_INVALID_DEVICE_PARTITION_COUNT) X(CL_INVALID_PIPE_SIZE) X(CL_INVALID_DEVICE_QUEUE) \
    X(CL_INVALID_SPEC_ID) X(CL_MAX_SIZE_RESTRICTION_EXCEEDED)
// clang-format on

/// Calls that are watched for nothing but failure.
// clang-format off
#define GPUSCOPE_OPENCL_CHECKED_CALLS(X) \
    X(clCreateContext) X(clRetainContext) X(clRetainMemObject) X(clCreateSampler) \
    X(clReleaseProgram) X(clRetainKernel) X(clReleaseKernel) X(clSetKernelArg) X(clEnqueueMarker) \
    X(clEnqueueWaitForEvents) X(clEnqueueBarrier) X(clCreateFromGLBuffer) X(clCreateFromGLTexture) \
    X(clCreateSubDevices) X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) \
    X(clCreateSamplerWithProperties) X(clSetKernelArgSVMPointer) X(clSetKernelExecInfo) \
    X(clSetProgramSpecializationConstant)
// clang-format on

namespace gpuscope::library {
namespace {

const char* name_of(cl_int code) {
#define GPUSCOPE_NAME(name) \
    if (code == (name)) return #name;
    GPUSCOPE_OPENCL_CODES(GPUSCOPE_NAME)
#undef GPUSCOPE_NAME
    return nullptr;
}

}  // namespace

void note_result(const char* call, cl_int code, cl_command_queue queue, bool waited,
                 std::uint64_t launch_id) noexcept {
    if (code == CL_SUCCESS || !runtime->running()) return;
    // OpenCL has no code for a fault. A wait reports one as a lack of resources, a queue gone bad,
    // or a code of the vendor's own.
    const queue_facts& facts = facts_of(queue);
    const bool device_failed = code == CL_OUT_OF_RESOURCES || !name_of(code) ||
                               (code == CL_INVALID_COMMAND_QUEUE && facts.valid);
    const bool fault =
        (code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST && !program_cancelled_work) ||
        (waited && device_failed);
    const abi::error_event event{
        call,          code,
        name_of(code), fault ? abi::error_kind::fault : abi::error_kind::refused,
        facts.key,     launch_id != 0,
        launch_id};
    runtime->failed(&event);
}

void install_error_checks(cl_icd_dispatch& table) {
#define GPUSCOPE_INSTALL(name) GPUSCOPE_TRACE(name, checked);
    GPUSCOPE_OPENCL_CHECKED_CALLS(GPUSCOPE_INSTALL)
#undef GPUSCOPE_INSTALL
}

}  // namespace gpuscope::library
