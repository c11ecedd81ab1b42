// The functions of <gpuscope/gpuscope.h> that steer the run and read its report.
#include <gpuscope/gpuscope.h>

#include <cstdlib>
#include <cstring>
#include <gpuscope/detail/platform/guard.hpp>

#include "../library.hpp"

using namespace gpuscope::detail;

extern "C" {

GPUSCOPE_EXPORT void gpuscope_declare_work(double bytes, double flops) {
    gpuscope::declare_work(bytes, flops);
}

GPUSCOPE_EXPORT int gpuscope_enabled(void) { return gpuscope::enabled() ? 1 : 0; }
GPUSCOPE_EXPORT void gpuscope_pause(void) { gpuscope::pause(); }
GPUSCOPE_EXPORT void gpuscope_resume(void) { gpuscope::resume(); }
GPUSCOPE_EXPORT void gpuscope_reset(void) { gpuscope::reset(); }
GPUSCOPE_EXPORT void gpuscope_finish(void) { gpuscope::finish(); }

GPUSCOPE_EXPORT char* gpuscope_snapshot_json(void) {
    const auto* const runtime = os::running_table();
    gpuscope::abi::shared_report* const report = runtime ? runtime->snapshot() : nullptr;
    if (!report) return nullptr;
    const saved_errors saved;
    auto* const json = static_cast<char*>(std::calloc(report->json_size + 1, 1));
    if (json) std::memcpy(json, report->json, report->json_size);
    report->release(report);
    return json;
}

GPUSCOPE_EXPORT void gpuscope_free(char* json) { std::free(json); }

}  // extern "C"
