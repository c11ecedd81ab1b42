#pragma once

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <gpuscope/values.hpp>
#include <string_view>
#include <utility>

namespace gpuscope::library {

/// A program or shared library as it lies in memory.
class loaded_image {
public:
    explicit loaded_image(const dl_phdr_info& module)
        : base_(module.dlpi_addr), segments_{module.dlpi_phdr, module.dlpi_phnum} {}

    bool holds(const void* address) const {
        const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - base_;
        for (const segment& each : segments_) {
            if (each.p_type == PT_LOAD && offset - each.p_vaddr < each.p_memsz) return true;
        }
        return false;
    }

    /// Whether its code or constants hold `word`.
    bool mentions(std::string_view word) const {
        for (const segment& each : segments_) {
            if (each.p_type != PT_LOAD || (each.p_flags & (PF_R | PF_W)) != PF_R) continue;
            const std::string_view content(at<char>(each.p_vaddr), each.p_filesz);
            if (content.find(word) != std::string_view::npos) return true;
        }
        return false;
    }

    /// Its calls of the imported function `name` go to `replacement` from now on. Returns whether
    /// it has any.
    bool redirect(const char* name, void* replacement) const {
        bool is_redirected = false;
        const auto* const symbols = table<ElfW(Sym)>(DT_SYMTAB);
        const auto* const names = table<char>(DT_STRTAB);
        if (sizeof(void*) != 8 || !symbols || !names) return false;
        for (const auto& [where, size] :
             {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
            const auto* const imports = table<ElfW(Rela)>(where);
            for (size_t i = 0; imports && i < entry(size) / sizeof *imports; ++i) {
                const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(imports[i].r_info)];
                if (std::strcmp(names + symbol.st_name, name) == 0)
                    is_redirected |= overwrite(imports[i].r_offset, replacement);
            }
        }
        return is_redirected;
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

    bool overwrite(std::uintptr_t offset, void* value) const {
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
            return false;
        *at<void*>(offset) = value;
        if (is_sealed) ::mprotect(whole_page, page, PROT_READ);
        return true;
    }

    std::uintptr_t base_;
    list<const segment> segments_;
};

}  // namespace gpuscope::library
