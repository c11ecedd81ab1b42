// A source of one device's readings.
#pragma once

#include "../backend/reason_draft.hpp"
#include "../core/backend_state.hpp"

GPUSCOPE_BEGIN_DETAIL

constexpr const char* without_telemetry =
    "energy, clocks, temperature and throttling are not known";

/// This one reads nothing. All are used by one thread at a time, and never destroyed.
class sensor {
public:
    /// Fills in the values of `reading`, which are empty.
    virtual void read(const device_identity& /*device*/) {}

    /// Only the first problem is kept.
    GPUSCOPE_COLD void note_problem(const char* code, text cause, text evidence, text remedy) {
        if (reading.problem) return;
        reason_draft draft(memory_, without_telemetry);
        draft.see(evidence);
        reading.problem = draft.conclude(code, cause, remedy);
    }

    device_reading reading;
    /// It gives the quantities that a scope can have.
    bool has_activity = false;

protected:
    /// Gives the quantities from `first` to `last` a cause, unless they have one.
    GPUSCOPE_COLD void note_lack(size_t first, size_t last, text cause) {
        for (; first <= last; ++first) {
            if (reading.lacks[first].empty()) reading.lacks[first] = cause;
        }
    }

    arena memory_;
};

GPUSCOPE_END_DETAIL
