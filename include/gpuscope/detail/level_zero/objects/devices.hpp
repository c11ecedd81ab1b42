// The devices and tiles, numbered in the order in which the program first lists them.
#pragma once

#include "state.hpp"

GPUSCOPE_BEGIN_DETAIL
namespace level_zero {

/// Call with the shared state's lock held.
class device_list {
public:
    explicit device_list(shared_state& shared) : shared_(shared) {}

    GPUSCOPE_COLD device& find_or_add(handle id, handle driver = nullptr, device* parent = nullptr,
                                      u32 tile = 0) {
        device** link = &shared_.devices;
        for (; *link; link = &(*link)->next) {
            if ((*link)->id == id) return **link;
        }
        device& added = shared_.memory.make<device>();
        added.id = id;
        added.driver = parent ? parent->driver : driver;
        added.parent = parent;
        *link = &added;

        device_properties about;
        const bool described = shared_.log.check("zeDeviceGetProperties",
                                                 shared_.api.get_device_properties(id, &about));
        added.is_gpu = !described || about.kind == gpu_device;
        if (!added.is_gpu) return added;
        added.index = gpu_count_++;
        ++shared_.log->gpu_count;
        if (!described) return added;
        added.pci_id = about.pci_id;
        added.clock.describe(about);
        about.name[sizeof about.name - 1] = '\0';
        shared_.recorder.describe_device(
            added.index, shared_.memory.format(parent ? "{}, tile {}" : "{}", {about.name, tile}),
            about.uuid, {}, pci_address_of(id));
        if (added.driver && !driver_described_) describe_driver(added.driver);
        return added;
    }

    /// As an NPU's, whose events may have no timestamps to give.
    GPUSCOPE_COLD bool drives_other_devices(handle driver) const {
        for (const device* each = shared_.devices; each; each = each->next) {
            if (each->driver == driver && !each->is_gpu) return true;
        }
        return false;
    }

    GPUSCOPE_COLD bool runs_kernels(const device& on, u32 ordinal) {
        constexpr u32 most = 16;
        queue_group_properties groups[most];
        u32 count = 0;
        shared_.api.get_queue_groups(on.id, &count, nullptr);
        if (count > most) count = most;
        return count &&
               shared_.log.check("zeDeviceGetCommandQueueGroupProperties",
                                 shared_.api.get_queue_groups(on.id, &count, groups)) &&
               ordinal < count && (groups[ordinal].flags & compute_group);
    }

private:
    /// Telemetry finds the device's files by it.
    GPUSCOPE_COLD text pci_address_of(handle id) {
        const settings& options = shared_.recorder.options();
        pci_properties at;
        if (!(options.telemetry || options.counters) || !shared_.api.get_pci_properties ||
            shared_.api.get_pci_properties(id, &at) != code::success)
            return {};
        return shared_.memory.format("{:04x}:{:02x}:{:02x}.{:x}",
                                     {at.domain, at.bus, at.device, at.function});
    }

    GPUSCOPE_COLD void describe_driver(handle driver) {
        driver_described_ = true;
        u32 api = 0;
        driver_properties about;
        shared_.api.get_api_version(driver, &api);
        shared_.api.get_driver_properties(driver, &about);
        shared_.log->api_version = api;
        shared_.log->driver_version = about.version;
    }

    shared_state& shared_;
    bool driver_described_ = false;
    u32 gpu_count_ = 0;
};

}  // namespace level_zero
GPUSCOPE_END_DETAIL
