// A program that opens the ICD loader itself calls nothing that a preloaded library could stand in
// front of. But every loader finds its drivers with dlsym. So in one that takes no layers, and only
// there, that import is led here, and we meet each driver as the loader does.
#include <gpuscope/detail/platform/libraries.hpp>

#include "../loaded_image.hpp"
#include "wrapping.hpp"

namespace gpuscope::library {
namespace {

constexpr const char* driver_entry = "clGetExtensionFunctionAddress";
constexpr const char* driver_platforms = "clIcdGetPlatformIDsKHR";

template <class Tracer, class Function>
void* wrap(const char* name, void* found) {
    void* given = nullptr;
    shared<Tracer>::use([&](Tracer&) {
        given = extension_stand_ins<Tracer, Function>::make({name, found});
    });
    if (!given) runtime->unseen_function(name);
    return given ? given : found;
}

struct platform_listing {
    template <class Call>
    static cl_int trace(const Call& call) {
        const auto [room, platforms, count] = call.arguments;
        const cl_int code = call.pass_on();
        cl_uint listed = 0;
        if (code == CL_SUCCESS && platforms && call.function(0, nullptr, &listed) == CL_SUCCESS)
            stand_in_driver({platforms, detail::smaller(room, listed)});
        return code;
    }
};

struct driver_look_up {
    template <class Call>
    static void* trace(const Call& call) {
        const char* const name = std::get<0>(call.arguments);
        void* const found = call.pass_on();
        if (found && name && std::strcmp(name, driver_platforms) == 0)
            return wrap<platform_listing, decltype(next.clGetPlatformIDs)>(driver_platforms, found);
        return stands_in_drivers ? stand_in_for(name, found) : found;
    }
};

/// A loader passes a driver's handle, for which dlsym does not care who calls.
void* find_in_driver(void* driver, const char* name) {
    void* const found = ::dlsym(driver, name);
    if (!found || std::strcmp(name, driver_entry) != 0 || !layer_entries()) return found;
    return wrap<driver_look_up, void* (*)(const char*)>(driver_entry, found);
}

}  // namespace

void enter_plain_loaders() noexcept {
    detail::os::walk_modules(
        [](void* walked, size_t, void*) {
            detail::guarded([&] {
                detail::arena scratch;
                if (!detail::os::is_named(detail::os::path_of_walked(scratch, walked), "libOpenCL"))
                    return;
                const loaded_image loader(*static_cast<const dl_phdr_info*>(walked));
                if (loader.mentions(driver_platforms) && !loader.mentions("clInitLayer"))
                    loader.redirect("dlsym", reinterpret_cast<void*>(find_in_driver));
            });
            return 0;
        },
        nullptr);
}

}  // namespace gpuscope::library
