// Spares an idle process most of its snapshots.
#pragma once

#include "../../../rows.hpp"
#include "../../base/pointer_index.hpp"

GPUSCOPE_BEGIN_DETAIL

/// It changes with whatever the program does, but not with time alone.
GPUSCOPE_COLD inline u64 digest_of_activity(const report_values& report) {
    u64 digest = 0;
    const auto add = [&digest](i64 value) { digest = mix(digest + static_cast<u64>(value) + 1); };
    for (const scope_row& row : report.scopes) {
        for (const maybe<i64> count :
             {row.calls, maybe<i64>(row.open), row.wait_count, row.kernel_count, row.copy_count,
              row.memset_count, row.allocation_count, row.compile_count, row.peak_bytes})
            add(count.or_zero());
        const double declared[] = {row.declared_bytes.or_zero(), row.declared_flops.or_zero()};
        digest += hash_bytes(reinterpret_cast<const char*>(declared), sizeof declared);
    }
    for (const error_row& row : report.errors) add(row.count);
    for (const capability_row& row : report.capabilities) {
        const text state = row.reason ? row.reason->cause : row.state;
        digest = mix(digest + hash_bytes(state.data(), state.size()));
    }
    for (const i64 count :
         {report.lost.pending, report.lost.dropped, report.reset_count.or_zero(),
          static_cast<i64>(report.notes.size()), report.processes[0].next_snapshot_ns.or_zero()})
        add(count);
    return digest;
}

class snapshot_pace {
public:
    /// Whether this snapshot is to be written. Times grow in a process that hangs too, so it is
    /// written each time that the quiet has doubled.
    GPUSCOPE_COLD bool admits(const report_values& report, i64 now) {
        bool has_telemetry = false;
        for (const device_row& device : report.devices) has_telemetry |= !!device.telemetry;
        const i64 longest_gap = has_telemetry ? 60 * second : 3600 * second;
        const i64 gap = smaller(larger(written_at_ - changed_at_, second), longest_gap);
        const u64 digest = digest_of_activity(report);
        if (digest == digest_ && now - written_at_ < gap) return false;
        if (digest != digest_) changed_at_ = now;
        digest_ = digest;
        written_at_ = now;
        return true;
    }

private:
    u64 digest_ = 0;
    i64 changed_at_ = 0, written_at_ = 0;
};

GPUSCOPE_END_DETAIL
