// How each device fared: a strip for each quantity over the run, shaded where it was throttled.
#include <cmath>
#include <gpuscope/detail/output/text/status.hpp>

#include "../../merge/device_health.hpp"
#include "../../merge/processes.hpp"
#include "sections.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

struct quantity {
    const char *name, *unit;
    maybe<double> telemetry_sample::*sampled;
    /// The scale reaches from 0 at least to `usual_top`, or to this figure where it was read.
    double usual_top;
    maybe<double> device_telemetry::*limit;
};

constexpr quantity quantities[] = {
    {"Power", " W", &telemetry_sample::power_watts, 1, &device_telemetry::power_limit_watts},
    {"Clock", " MHz", &telemetry_sample::clock_mhz, 1, &device_telemetry::rated_clock_mhz},
    {"Temperature", " C", &telemetry_sample::temperature_c, 100, nullptr},
    {"SMs in use", "%", &telemetry_sample::sm_active_percent, 100, nullptr},
    {"Memory traffic", "%", &telemetry_sample::memory_percent, 100, nullptr}};

class chart {
public:
    chart(markup& page, const device_telemetry& read) : page_(page), read_(read) {
        for (const telemetry_sample& sample : read.samples) {
            from_ns_ = std::min(from_ns_, start_of(sample));
            to_ns_ = std::max(to_ns_, sample.end_ns);
        }
    }

    void draw() {
        if (from_ns_ >= to_ns_) return;
        page_.add("<div class='chart'>");
        for (const quantity& each : quantities) add_strip(each);
        page_.add("<p class='axis'><span>{}</span><span>{}</span><span>{}</span></p></div>",
                  {from_ns_ ? page_.duration(from_ns_) : "start",
                   page_.duration(from_ns_ + (to_ns_ - from_ns_) / 2), page_.duration(to_ns_)});
    }

private:
    static i64 start_of(const telemetry_sample& sample) {
        return std::max<i64>(sample.end_ns - sample.covered_ns, 0);
    }

    /// In a box of 1000 by 100.
    double x_of(i64 ns) const { return 1000 * fraction(ns - from_ns_, to_ns_ - from_ns_); }

    void add_strip(const quantity& shown) {
        maybe<double> least, most;
        for (const telemetry_sample& sample : read_.samples) {
            const maybe<double> value = sample.*shown.sampled;
            if (!value) continue;
            least = std::min(least.value_or(*value), *value);
            most = std::max(most.value_or(*value), *value);
        }
        if (!most) return;
        const double top =
            std::max({*most, shown.usual_top, shown.limit ? (read_.*shown.limit).or_zero() : 0});
        page_.add(
            "<p><b>{0}</b> <span>{1}{2:.0f}{3}</span></p>"
            "<svg viewBox='0 0 1000 100' preserveAspectRatio='none' role='img' "
            "aria-label='{0} over the run'>",
            {shown.name,
             std::round(*least) < std::round(*most) ? page_.format("{:.0f} to ", {*least}) : text(),
             *most, shown.unit});
        // Each sample is a level over its own stretch, so time that was not read stays blank.
        std::string line;
        double reached = -2;
        for (const telemetry_sample& sample : read_.samples) {
            const maybe<double> value = sample.*shown.sampled;
            if (!value) continue;
            const double left = x_of(start_of(sample)), right = x_of(sample.end_ns);
            format_to(
                line, "{}{:.1f} {:.1f}H{:.1f}",
                {left - reached < 1 ? "L" : "M", left, 100 - 100 * fraction(*value, top), right});
            reached = right;
            add_stretch(sample, page_.format("{:.0f}{}", {*value, shown.unit}));
        }
        page_.add("<path d='{}'/></svg><small>{:.0f}{}</small>", {line, top, shown.unit});
    }

    void add_stretch(const telemetry_sample& sample, text value) {
        const double left = x_of(start_of(sample)), throttled = sample.throttled_percent.or_zero();
        page_.add(
            "<rect x='{:.1f}' width='{:.1f}' height='100' fill-opacity='{:.2f}'>"
            "<title>{}: {}{}</title></rect>",
            {left, x_of(sample.end_ns) - left, 0.3 * fraction(throttled, 100.0),
             page_.duration(sample.end_ns), value,
             throttled > 0 ? page_.format(", throttled {:.0f}% of the time", {throttled})
                           : text()});
    }

    markup& page_;
    const device_telemetry& read_;
    i64 from_ns_ = INT64_MAX, to_ns_ = 0;
};

void add_device(markup& page, const device_row& device, text owner) {
    const device_telemetry& read = *device.telemetry;
    page.add("<div class='split'><p><b>GPU {}{}</b> <span>{}</span></p>",
             {device.id, owner, describe_telemetry(page, device)});
    chart(page, read).draw();
    if (read.verdict) {
        page.add("<p class='limits'>As a whole: {} ({}); {}</p>",
                 {describe_limit(read.verdict->limit),
                  page.memory.join(read.verdict->evidence, ", "), read.verdict->advice});
    }
    for (const absent_values& absent : read.absent)
        page.absence(
            page.format("No {}: {}.", {page.memory.join(absent.keys, ", "), absent.cause}));
    page.add("</div>");
}

}  // namespace

void add_telemetry(markup& page, const page_data& data) {
    constexpr size_t most_devices = 16;
    const report_values& report = data.report;
    const std::vector<const device_row*> devices = devices_with_telemetry(report);
    if (devices.empty()) return;
    const process_names names(page.memory, report.processes);
    page.section(
        "telemetry", "Telemetry",
        page.format("Of each GPU as a whole, whoever used it. Scales begin at 0, and shading "
                    "shows when it was throttled. {}",
                    {is_merged(report) ? describe_energy(page.memory, report) : text()}));
    for (size_t i = 0; i < devices.size() && i < most_devices; ++i) {
        add_device(page, *devices[i],
                   is_merged(report)
                       ? page.format(", {}", {names.of(devices[i]->process.or_zero())})
                       : text());
    }
    if (devices.size() > most_devices) {
        page.absence(page.format("{} more GPUs are not drawn; gpuscope report --all lists them.",
                                 {devices.size() - most_devices}));
    }
    page.end_section();
}

}  // namespace gpuscope::command
