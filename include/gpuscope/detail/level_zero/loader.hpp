// Finds the Level Zero loader and its tracing layer, and sets the variables that they read.
#pragma once

#include <cstring>

#include "../backend/recorder.hpp"
#include "diagnosis/facts.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Empty when none is loaded. Looking inside a library keeps it loaded for good, so the name has
/// to fit first.
GPUSCOPE_COLD inline text find_loaded_driver(arena& memory, const library_facts& facts) {
    for (const text path : os::loaded_modules(memory)) {
        const text name = file_name_of(path);
        if (!contains(name, "ze_intel") && !contains(facts.alternative_drivers, name)) continue;
        const os::library library = os::library::loaded(path.data());
        void* const entry = library ? library.symbol("zeGetGlobalProcAddrTable") : nullptr;
        if (entry && os::module_path_of(memory, entry) == path) return path;
    }
    return {};
}

/// Why none of the space-separated `names` loads and has `symbol`; empty if one does.
GPUSCOPE_COLD inline text why_unusable(arena& memory, text names, const char* symbol) {
    text first_error;
    for (text name; !(name = next_field(names, " ,")).empty();) {
        text error;
        const os::library library = os::library::open(memory, memory.copy(name).data(), error);
        if (library && library.symbol(symbol)) return {};
        if (first_error.empty())
            first_error = library ? memory.format("{} has no {}", {name, symbol}) : error;
    }
    return first_error;
}

/// Empty when one loads.
GPUSCOPE_COLD inline text why_no_driver(arena& memory, const library_facts& library) {
    // On Windows, the loader finds drivers through the registry.
    const text names = !library.alternative_drivers.empty() ? library.alternative_drivers
                       : os::on_windows                     ? text()
                                        : text("libze_intel_gpu.so.1 libze_intel_gpu_legacy1.so.1");
    return why_unusable(memory, names, "zeGetGlobalProcAddrTable");
}

/// Whether a loader, if the program opened one, could find a device.
GPUSCOPE_COLD inline bool may_have_device() {
    arena scratch;
    i64 node_count = 0;
    return os::variable("ZE_ENABLE_ALT_DRIVERS") || os::exists("/dev/dxg") ||
           !find_node(scratch, 0, node_count).path.empty();
}

class loader {
public:
    loader(arena& memory, const settings& options, library_facts& facts, vendor_api& api)
        : memory_(memory), options_(options), facts_(facts), api_(api) {}

    /// Returns the tracing layer, or nothing and the reason in the facts.
    GPUSCOPE_COLD os::library open() {
        if (!open_loader()) return {};
        facts_.affinity_mask = memory_.copy(os::variable_or_empty("ZE_AFFINITY_MASK"));
        facts_.alternative_drivers = memory_.copy(os::variable_or_empty("ZE_ENABLE_ALT_DRIVERS"));
        if (facts_.loader_was_loaded) facts_.early_driver = find_loaded_driver(memory_, facts_);
#define GPUSCOPE_RESOLVE(symbol, member, parameters) resolve(&api_.member, #symbol);
        GPUSCOPE_LEVEL_ZERO_FUNCTIONS(GPUSCOPE_RESOLVE)
#undef GPUSCOPE_RESOLVE
        if (!facts_.error.empty()) return {};
        loader_.resolve(api_.translate_handle, "zelLoaderTranslateHandle");
        loader_.resolve(api_.get_pci_properties, "zeDevicePciGetPropertiesExt");
        facts_.can_enable_metrics =
            loader_.resolve(api_.enable_metrics, "zetDeviceEnableMetricsExp");

        // The loader will take whichever layer is in the process, and one of another release makes
        // zeInit fail.
        os::library layer = os::library::loaded(layer_name);
        if (!layer) layer = open_in(directory_of(facts_.loader_path), layer_name);
        if (!layer && facts_.error.empty())
            facts_.error = memory_.format("there is no {} beside the loader", {layer_name});
        return layer;
    }

    /// Once the tracer exists. zelEnableTracingLayer would not do: the program's next call of
    /// zeInit, zeInitDrivers or zesInit silently undoes it.
    GPUSCOPE_COLD void set_variables() {
        switch_on("ZE_ENABLE_TRACING_LAYER");
        if (!options_.counters) return;
        // With this variable, Intel's driver fails zeInit unless it finds these very symbols.
        const char* const library = os::on_windows ? "igdml64.dll" : "libigdml.so.1";
        need_for_metrics(os::on_windows ? "igdmd64.dll" : "libigdmd.so.1 libmd.so.1",
                         "OpenAdapterGroup");
        if (need_for_metrics(library, "ContextCreate_1_0"))
            need_for_metrics(library, "ContextDelete_1_0");
        const maybe<text> chosen = os::variable("ZET_ENABLE_METRICS");
        facts_.metrics_variable_set = chosen == "1";
        if (chosen || facts_.can_enable_metrics || !facts_.metrics_errors.empty()) return;
        switch_on("ZET_ENABLE_METRICS");
        facts_.metrics_variable_set = true;
    }

private:
    /// Other threads may be reading variables. Changing one that is set moves none of the others.
    GPUSCOPE_COLD void switch_on(const char* name) {
        os::variable(name) ? os::set_variable(name, "1") : os::add_variable(memory_, name, "1");
    }

    /// A loader that we open is the one that the program gets, whatever it would have found. So
    /// one is opened only on request, or for a runtime that is about to open it.
    GPUSCOPE_COLD bool open_loader() {
        text runtime;
        for (const text path : os::loaded_modules(memory_)) {
            const text name = file_name_of(path);
            if (!loader_ && os::is_named(path, loader_stem))
                loader_ = os::library::loaded(path.data());
            if (contains_one_of(name, "libsycl.so libomptarget.so ur_loader") ||
                (os::on_windows && contains_one_of(name, "sycl omptarget"))) {
                runtime = path;
            }
        }
        facts_.kubernetes = os::in_kubernetes();
        facts_.loader_was_loaded = static_cast<bool>(loader_);
        for (const text directory : options_.library_path) {
            if (!loader_) loader_ = open_in(directory, loader_name);
        }
        facts_.left_alone = !loader_ && runtime.empty() && !options_.names("level_zero");
        if (facts_.left_alone) return false;
        if (!loader_ && !runtime.empty()) loader_ = open_in(directory_of(runtime), loader_name);
        if (!loader_) loader_ = os::library::open(memory_, loader_name, facts_.error);
        if (!loader_) return false;
        facts_.error = {};
        const text path = os::module_path_of(memory_, loader_.symbol("zeInit"));
        facts_.loader_path = path.empty() ? text(loader_name) : os::real_path(memory_, path.data());
        return true;
    }

    GPUSCOPE_COLD os::library open_in(text directory, const char* name) {
        const char* const path = os::path_in(memory_, directory, name).data();
        return os::exists(path) ? os::library::open(memory_, path, facts_.error) : os::library();
    }

    GPUSCOPE_COLD void resolve(void* function_pointer, const char* name) {
        void* const address = loader_.symbol(name);
        std::memcpy(function_pointer, &address, sizeof address);
        if (!address && facts_.error.empty())
            facts_.error = memory_.format("the loader has no {}", {name});
    }

    GPUSCOPE_COLD bool need_for_metrics(text names, const char* symbol) {
        const text error = why_unusable(memory_, names, symbol);
        if (!error.empty()) memory_.append(facts_.metrics_errors, error);
        return error.empty();
    }

    arena& memory_;
    const settings& options_;
    library_facts& facts_;
    vendor_api& api_;
    os::library loader_;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
