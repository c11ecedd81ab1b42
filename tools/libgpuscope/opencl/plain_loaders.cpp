// A program that opens the ICD loader itself calls nothing that a preloaded library could stand in
// front of. But every loader finds its drivers with dlsym. So in one that takes no layers, and only
// there, that import is led here, and we meet each driver as the loader does.
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <gpuscope/detail/platform/libraries.hpp>
#include <string_view>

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

/// A shared library as it lies in memory.
class loaded_image {
public:
    explicit loaded_image(const dl_phdr_info& module)
        : base_(module.dlpi_addr), segments_{module.dlpi_phdr, module.dlpi_phnum} {}

    /// Whether its code or constants hold `word`.
    bool mentions(std::string_view word) const {
        for (const segment& each : segments_) {
            if (each.p_type != PT_LOAD || (each.p_flags & (PF_R | PF_W)) != PF_R) continue;
            const std::string_view content(at<char>(each.p_vaddr), each.p_filesz);
            if (content.find(word) != std::string_view::npos) return true;
        }
        return false;
    }

    /// Its calls of the imported function `name` go to `replacement` from now on.
    void redirect(const char* name, void* replacement) const {
        const auto* const symbols = table<ElfW(Sym)>(DT_SYMTAB);
        const auto* const names = table<char>(DT_STRTAB);
        if (sizeof(void*) != 8 || !symbols || !names) return;
        for (const auto& [where, size] :
             {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
            const auto* const imports = table<ElfW(Rela)>(where);
            for (size_t i = 0; imports && i < entry(size) / sizeof *imports; ++i) {
                const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(imports[i].r_info)];
                if (std::strcmp(names + symbol.st_name, name) == 0)
                    overwrite(imports[i].r_offset, replacement);
            }
        }
    }

private:
    using segment = ElfW(Phdr);

    template <class T>
    T* at(std::uintptr_t offset) const {
        return reinterpret_cast<T*>(base_ + offset);
    }

    /// Of the dynamic section; 0 if there is none.
    std::uintptr_t entry(int tag) const {
        for (const segment& each : segments_) {
            if (each.p_type != PT_DYNAMIC) continue;
            for (const auto* item = at<ElfW(Dyn)>(each.p_vaddr); item->d_tag != DT_NULL; ++item) {
                if (item->d_tag == tag) return item->d_un.d_val;
            }
        }
        return 0;
    }

    /// glibc turns these offsets into addresses, and musl does not.
    template <class T>
    const T* table(int tag) const {
        const std::uintptr_t value = entry(tag);
        return value ? at<T>(value >= base_ ? value - base_ : value) : nullptr;
    }

    void overwrite(std::uintptr_t offset, void* value) const {
        const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
        bool is_data = false, is_sealed = false;
        for (const segment& each : segments_) {
            const std::uintptr_t end = each.p_vaddr + each.p_memsz;
            if (offset < each.p_vaddr) continue;
            is_data |= each.p_type == PT_LOAD && (each.p_flags & PF_W) && offset < end;
            // The dynamic linker has made its whole pages read-only.
            is_sealed |= each.p_type == PT_GNU_RELRO && offset < end - end % page;
        }
        void* const whole_page = at<void>(offset - offset % page);
        if (!is_data || (is_sealed && ::mprotect(whole_page, page, PROT_READ | PROT_WRITE) != 0))
            return;
        *at<void*>(offset) = value;
        if (is_sealed) ::mprotect(whole_page, page, PROT_READ);
    }

    std::uintptr_t base_;
    list<const segment> segments_;
};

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
