// Opens the loaders that its arguments name, one after another, as plugin hosts and Python do.
//   probe PATH   lists the platforms, and closes the loader
//   use PATH     also runs one kernel first
//   keep PATH    the same, but leaves the loader open
//   fetch PATH   allocates with a function of Intel's that it fetches by name alone
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdio>
#include <string>

#define CALL(function) reinterpret_cast<decltype(&(function))>(dlsym(loader, #function))

namespace {

cl_int allocate(void* loader, cl_platform_id platform) {
    cl_device_id device = nullptr;
    CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    cl_context context = CALL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
    using function = void* (*)(cl_context, cl_device_id, void*, size_t, cl_uint, cl_int*);
    void* const found = CALL(clGetExtensionFunctionAddress)("clDeviceMemAllocINTEL");
    cl_int code = CL_INVALID_OPERATION;
    if (found) reinterpret_cast<function>(found)(context, device, nullptr, 4096, 0, &code);
    return code;
}

cl_int run_kernel(void* loader, cl_platform_id platform) {
    cl_device_id device = nullptr;
    CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    cl_context context = CALL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = CALL(clCreateCommandQueue)(context, device, 0, nullptr);
    const char* source = "kernel void empty() {}";
    cl_program program = CALL(clCreateProgramWithSource)(context, 1, &source, nullptr, nullptr);
    CALL(clBuildProgram)(program, 1, &device, "", nullptr, nullptr);
    cl_kernel kernel = CALL(clCreateKernel)(program, "empty", nullptr);
    const cl_int code = CALL(clEnqueueTask)(queue, kernel, 0, nullptr, nullptr);
    return code == CL_SUCCESS ? CALL(clFinish)(queue) : code;
}

}  // namespace

int main(int argc, char** argv) {
    if (dlsym(RTLD_DEFAULT, "clGetPlatformIDs")) std::puts("a loader seems to be there already");
    for (int i = 1; i + 1 < argc; i += 2) {
        const std::string verb = argv[i];
        void* const loader = dlopen(argv[i + 1], RTLD_NOW);
        cl_platform_id platform = nullptr;
        if (!loader || CALL(clGetPlatformIDs)(1, &platform, nullptr) != CL_SUCCESS) return 3;
        if (verb != "probe")
            std::printf("%d\n", (verb == "fetch" ? allocate : run_kernel)(loader, platform));
        if (verb != "keep") dlclose(loader);
    }
}
