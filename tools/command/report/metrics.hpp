// Reports as Prometheus' metrics. docs/watch.md lists them.
#pragma once

#include <map>
#include <vector>

#include "../io/reader/report_reader.hpp"

namespace gpuscope::command {

constexpr std::size_t max_series = 10'000;

struct metric {
    /// That of a counter ends in `_total`.
    const char* name;
    const char* help;
    /// The label under which the series past the limit are summed; null if they are left out.
    const char* overflow_label = nullptr;

    bool is_counter() const;
};

/// As `,name="value"`. Any bytes are safe in `value`.
std::string label(const char* name, text value);

/// The series of one report, or of the reports that one process writes in turn.
class metric_set {
public:
    /// `labels` go on every series.
    explicit metric_set(std::string labels) : labels_(std::move(labels)) {}

    /// Series with the same labels are joined. Past the limit, those of least `weight` give way.
    void add(const metric& kind, const std::string& labels, maybe<double> value, double weight = 0);

    /// For a gauge without labels of its own.
    void replace(const metric& kind, double value);

    /// Takes the place of `earlier`. Only a reset makes a counter fall: estimates and calibrated
    /// clocks waver, and Prometheus takes the least fall for a restart from zero.
    void continue_from(const metric_set& earlier, bool was_reset);

    /// Where another set has the same labels; the first keeps number 1, which adds none.
    void set_namesake(std::size_t number) { namesake_ = number; }
    bool was_written() const { return was_written_; }
    std::size_t namesake() const { return namesake_; }
    const std::string& labels() const { return labels_; }

    /// With at most `max_series` for a metric. It notes what it has written, so that the sum of the
    /// series that gave way never falls.
    friend std::string in_text_format(const std::vector<metric_set*>& sets);

private:
    struct series {
        double value = 0, weight = 0;
        /// The part of `value` that has been written, under its own labels or in the overflow.
        double written = 0;
    };

    struct family {
        const metric* kind = nullptr;
        std::map<std::string, series> by_labels;
        maybe<double> overflow;

        std::size_t size() const { return by_labels.size() + overflow.has_value(); }
        void write(std::string& out, const std::string& common_labels, std::size_t room);
    };

    std::string labels_;
    std::size_t namesake_ = 1;
    bool was_written_ = false;
    std::map<std::string_view, family> families_;
};

std::string in_text_format(const std::vector<metric_set*>& sets);

metric_set metrics_of(const report_values& report);

/// Each report under its own labels.
std::string reports_as_metrics(const std::vector<loaded_report>& reports);

}  // namespace gpuscope::command
