// The header's parsers. The first byte chooses one, and NULs cut the rest into its inputs.
#include <cstdlib>
#include <gpuscope/detail/base/glob.hpp>
#include <gpuscope/detail/core/settings.hpp>
#include <gpuscope/detail/cuda/diagnosis/counters.hpp>
#include <gpuscope/detail/cuda/diagnosis/driver.hpp>
#include <gpuscope/detail/output/text/page.hpp>
#include <gpuscope/detail/platform/windows/itanium_names.hpp>
#include <gpuscope/detail/report/short_names.hpp>

using namespace gpuscope;
using namespace gpuscope::detail;

namespace {

void require(bool holds) {
    if (!holds) std::abort();
}

void read_settings(arena& memory, list<text> in) {
    const settings parsed =
        parse_settings(memory, {in[0], in[1], in[2], in[3], in[4], in[5], in[6]});
    require(parsed.interval_ns == 0 || parsed.interval_ns >= 10 * millisecond);
    require(parsed.metrics.size() <= settings::max_metrics);
    const window_setting window = parse_window(memory, in[0]);
    require(window.offset >= 0 && window.length > 0 && window.length <= window.period);
    require(parsed.on || !os::means_on(in[0].data()));
}

void read_driver_files(arena& memory, list<text> in) {
    cuda::system_facts system;
    system.kernel_module_version = cuda::parse_kernel_module_version(in[0]);
    system.counters_admin_only = parse_integer(field_of(in[1], "RmProfilingAdminOnly"));
    system.visible_devices = in[2];
    system.machine.cap_perfmon = parse_integer(field_of(in[3], "CapEff"), 16).has_value();
    system.machine.wsl2 = in[3].size() % 2;
    cuda::library_facts library;
    library.driver_path = in[4];
    library.runtime_major = cuda::major_in_name(in[5]);
    cuda::run_facts run;
    run.init_failure = {"cuInit", static_cast<int>(in[6].size()) + 98, {}};
    const maybe<reason> why = cuda::driver_diagnosis(memory, library, run, system, in[4]).decide();
    require(why && !why->code.empty() && !why->remedy.empty());
    require(!cuda::counter_permission_remedy(memory, system).empty());
}

void shorten_names(arena& memory, list<text> names) {
    const size_t width = 12 + names[0].size() % 40;
    growing_list<gpuscope::launch_row> rows;
    for (const text name : names) memory.append(rows).name = name;
    short_names namer(memory, rows, width);
    growing_list<text> shown;
    for (size_t i = 0; i < names.size(); ++i) {
        memory.append(shown, namer.of(names[i]));
        require(width_of(shown[i]) <= width && printable(memory, shown[i]) == shown[i]);
        for (size_t j = 0; j < i; ++j)
            require(names[i].empty() || names[j].empty() ||
                    (names[i] == names[j]) == (shown[i] == shown[j]));
    }
    std::string printed;
    page(printed).paragraph("label ", names[0]);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
    if (!size) return 0;
    arena memory;
    growing_list<text> in;
    for (text rest(reinterpret_cast<const char*>(data) + 1, size - 1); in.size() < 7;) {
        memory.append(in, memory.copy(slice(rest, 0, rest.view().find('\0'))));
        rest = slice(rest, in.back().size() + 1);
    }
    const int choice = data[0] % 5;
    if (choice == 0) read_settings(memory, in);
    if (choice == 1) read_driver_files(memory, in);
    if (choice == 2) shorten_names(memory, in);
    if (choice == 3) require(demangle_itanium(memory, memory.format("_Z{}", {in[0]})).size() > 0);
    if (choice == 4)
        require(!matches_glob(in[0], in[1]) || matches_glob(memory.format("*{}", {in[0]}), in[1]));
    return 0;
}
