// OpenCL is called through plain types, so that the command builds without its headers.
#include <gpuscope/detail/platform/libraries.hpp>
#include <gpuscope/detail/platform/machine.hpp>
#include <stdexcept>

#include "probe.hpp"

namespace gpuscope::command {
namespace {

using namespace detail;
using handle = void*;

constexpr u64 all_device_types = 0xFFFFFFFF;
constexpr u32 device_name = 0x102B;
constexpr u32 driver_version = 0x102D;
constexpr u32 platform_name = 0x0902;
constexpr handle none = nullptr;

class opencl_probe {
public:
    probe_result driver() {
        const char* const effect = "OpenCL programs cannot run here";
        text error;
        if (!open(error)) {
            return failure(
                "opencl.no_loader", "no OpenCL loader was found", error, effect,
                os::on_windows
                    ? "install your GPU's driver, which brings one"
                    : "install one (Debian: ocl-icd-libopencl1) and a driver for your device");
        }
        probe_result found;
        for (const auto& [platform, device] : list_devices()) {
            memory_.extend(found.devices, "{}, {} {}",
                           {query("clGetDeviceInfo", device, device_name),
                            query("clGetPlatformInfo", platform, platform_name),
                            query("clGetDeviceInfo", device, driver_version)});
        }
        if (found.devices.empty()) {
            const bool in_container =
                os::gather_machine_facts(os::in_kubernetes()).container != os::container_kind::none;
            found =
                failure("opencl.no_device", "no OpenCL driver offers a device",
                        failed_.empty() ? text("the loader lists no device") : failed_, effect,
                        memory_.format("install your GPU's OpenCL driver{}{}",
                                       {in_container ? " and pass the GPU into the container" : "",
                                        os::on_windows ? "" : ", or pocl-opencl-icd for the CPU"}));
        }
        const text loader = os::module_path_of(memory_, loader_.symbol("clGetPlatformIDs"));
        memory_.extend(found.details, "{}", {os::real_path(memory_, loader.data())});
        return found;
    }

    probe_result use(text capability, size_t device) {
        announce("starting libgpuscope");
        const probe_result started = start_gpuscope("opencl", capability);
        if (started.why) return started;
        text error;
        const auto devices = open(error) ? list_devices() : decltype(list_devices())();
        if (!is_one_of(capability, "kernels telemetry"))
            return finish_gpuscope("opencl", capability, false);
        if (device < devices.size() && run_kernel(devices[device].second))
            return finish_gpuscope("opencl", capability, true);
        return failure("doctor.workload_failed", "an empty kernel will not run on this device",
                       failed_.empty() ? text("the device is no longer listed") : failed_,
                       "OpenCL programs would probably fail here too",
                       "reinstall or update this device's OpenCL driver");
    }

private:
    bool open(text& error) {
        announce("opening the OpenCL loader");
        loader_ =
            os::library::open(memory_, os::on_windows ? "OpenCL.dll" : "libOpenCL.so.1", error);
        return static_cast<bool>(loader_);
    }

    template <class Result, class... Arguments>
    Result invoke(const char* name, Arguments... arguments) {
        announce(name);
        Result (*function)(Arguments...) = nullptr;
        if (!loader_.resolve(function, name))
            throw std::runtime_error(std::string("the OpenCL loader has no ") + name);
        return function(arguments...);
    }

    bool check(const char* name, int code) {
        if (code != 0) failed_ = memory_.format("{} returned {}", {name, code});
        return code == 0;
    }

    template <class... Arguments>
    bool call(const char* name, Arguments... arguments) {
        return check(name, invoke<int>(name, arguments...));
    }

    template <class... Arguments>
    bool make(handle& made, const char* name, Arguments... arguments) {
        int code = 0;
        made = invoke<handle>(name, arguments..., &code);
        return check(name, code);
    }

    text query(const char* function, handle object, u32 what) {
        char value[1024] = {};
        call(function, object, what, sizeof value - 1, &value[0], none);
        return memory_.copy(value);
    }

    std::vector<std::pair<handle, handle>> list_devices() {
        constexpr u32 most = 64;
        std::vector<std::pair<handle, handle>> found;
        handle platforms[most];
        u32 platform_count = 0;
        if (!call("clGetPlatformIDs", most, &platforms[0], &platform_count)) return found;
        for (u32 p = 0; p < platform_count && p < most; ++p) {
            handle devices[most];
            u32 count = 0;
            if (!call("clGetDeviceIDs", platforms[p], all_device_types, most, &devices[0], &count))
                continue;
            for (u32 d = 0; d < count && d < most; ++d)
                found.emplace_back(platforms[p], devices[d]);
        }
        return found;
    }

    bool run_kernel(handle device) {
        const char* source = "kernel void gpuscope_probe() {}";
        const size_t one = 1;
        handle context = nullptr, queue = nullptr, program = nullptr, kernel = nullptr;
        return make(context, "clCreateContext", none, 1U, &device, none, none) &&
               make(queue, "clCreateCommandQueue", context, device, u64{0}) &&
               make(program, "clCreateProgramWithSource", context, 1U, &source, none) &&
               call("clBuildProgram", program, 1U, &device, "", none, none) &&
               make(kernel, "clCreateKernel", program, "gpuscope_probe") &&
               call("clEnqueueNDRangeKernel", queue, kernel, 1U, none, &one, none, 0U, none,
                    none) &&
               call("clFinish", queue);
    }

    arena& memory_ = probe_memory();
    os::library loader_;
    text failed_;
};

const bool is_registered = register_probe<opencl_probe>("opencl");

}  // namespace
}  // namespace gpuscope::command
