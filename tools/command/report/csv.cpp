#include "views.hpp"

#include <gpuscope/detail/report/kernel_families.hpp>
#include <gpuscope/detail/report/units.hpp>
#include <map>

#include "../io/reader/lists.hpp"
#include "../merge/processes.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

constexpr auto integers = abi::field_type::integer, reals = abi::field_type::real;

/// Spreadsheets skip leading blanks, and some take the full-width forms of the signs too.
bool looks_like_formula(text value) {
    value = trim(value, " ");
    if (value.empty()) return false;
    u32 first = decode_utf8(value).value;
    if (first > 0xff00 && first < 0xff5f) first -= 0xfee0;
    return first == '=' || first == '+' || first == '-' || first == '@';
}

class csv_writer {
public:
    csv_writer& heading(text names) {
        out += names.view();
        return *this;
    }

    /// Always quoted, since the separator is a semicolon in some locales.
    csv_writer& words(text raw) {
        const text value = printable(memory, raw);
        begin_cell();
        if (value.empty()) return *this;
        out += looks_like_formula(value) ? "\"'" : "\"";
        for (const char c : value.view()) out.append(c == '"' ? 2 : 1, c);
        out += '"';
        return *this;
    }

    csv_writer& number(maybe<i64> value) {
        begin_cell();
        if (value) format_to(out, "{}", {*value});
        return *this;
    }

    csv_writer& real(maybe<double> value) {
        begin_cell();
        if (value) format_to(out, "{}", {*value});
        return *this;
    }

    /// The fields of that type that the row's table marks for CSV; with a null `row`, their keys.
    template <class Row>
    csv_writer& figures(const Row* row, abi::field_type type) {
        for (const abi::field& field : row_type_of<Row>) {
            if (!follows(field, rule::in_csv) || field.type != type) continue;
            const list<char> value = row ? values_of(field, row) : list<char>();
            if (!row) {
                heading(",").heading(field.key);
            } else if (type == abi::field_type::integer) {
                number(value.empty() ? maybe<i64>() : as<i64>(value.items));
            } else {
                real(value.empty() ? maybe<double>() : as<double>(value.items));
            }
        }
        return *this;
    }

    void end_row() {
        out += '\n';
        row_is_empty_ = true;
    }

    arena memory;
    std::string out;

private:
    void begin_cell() {
        if (!row_is_empty_) out += ',';
        row_is_empty_ = false;
    }

    bool row_is_empty_ = true;
};

text note_on(arena& memory, const kernel_row& kernel) {
    if (!kernel.total_ns) return "no execution was timed";
    if (kernel.timed_count >= kernel.count) return {};
    return memory.format("times rest on {} of {} executions", {kernel.timed_count, kernel.count});
}

text note_on(arena& memory, const scope_row& scope, text missing_data) {
    growing_list<text> parts;
    if (scope.path.empty()) memory.append(parts, "work outside every scope has no host time");
    if (scope.inferred)
        memory.append(parts, "inferred: work of other threads, which has no calls or host time");
    if (scope.numbered) memory.append(parts, "the sum of names that differ in a number or an id");
    if (scope.open) memory.append(parts, "{} still open, timed up to the report", {scope.open});
    if (!missing_data.empty()) {
        memory.append(parts, "GPU figures are absent or lower bounds: {}", {missing_data});
    } else if (scope.timed_count && scope.kernel_count.or_zero() > *scope.timed_count) {
        memory.append(parts, "{} of {} kernels were timed",
                      {*scope.timed_count, *scope.kernel_count});
    }
    if (scope.kernel_count && !scope.idle_ns) memory.append(parts, "idle time was not explained");
    return memory.join(parts, "; ");
}

void add_spread(csv_writer& csv, const maybe<spread>& times, const process_names& names) {
    for (const auto figure : {&spread::min_ns, &spread::median_ns, &spread::max_ns})
        csv.number(times ? (*times).*figure : maybe<i64>());
    csv.words(times && times->max_ns > times->min_ns ? names.of(times->slowest_process) : text());
}

}  // namespace

std::string kernels_as_csv(const report_values& report) {
    csv_writer csv;
    csv.heading("name,device,device_name,rank");
    csv.figures<kernel_row>(nullptr, integers).figures<kernel_row>(nullptr, reals);
    csv.heading(",mostly_in,estimated_occupancy_percent,limit,symbol,family_by_name,note")
        .end_row();
    std::map<i64, const device_row*> devices;
    for (const device_row& device : report.devices) devices[device.id] = &device;
    for (const kernel_row& kernel : report.kernels) {
        const device_row& device = *devices.at(kernel.device);
        const auto occupancy =
            kernel.shapes.empty() ? maybe<occupancy_estimate>() : kernel.shapes.front().occupancy;
        csv.words(kernel.name).number(device.id).words(device.name);
        csv.number(report.processes[static_cast<size_t>(device.process.or_zero())].rank);
        csv.figures(&kernel, integers).figures(&kernel, reals);
        csv.words(kernel.scopes.empty() ? text()
                  : is_in_many_scopes(kernel)
                      ? "(many scopes)"
                      : units(csv.memory).scope_path(kernel.scopes.front().path));
        csv.real(occupancy ? occupancy->percent : maybe<double>());
        csv.words(limit_of(kernel)).words(kernel.symbol).words(family_of(csv.memory, kernel.name));
        csv.words(note_on(csv.memory, kernel)).end_row();
    }
    return std::move(csv.out);
}

std::string scopes_as_csv(const report_values& report) {
    csv_writer csv;
    csv.heading("path,depth,file,line");
    csv.figures<scope_row>(nullptr, integers).heading(",inclusive_kernel_ns");
    csv.figures<scope_row>(nullptr, reals);
    if (is_merged(report)) {
        csv.heading(
            ",host_min_ns,host_median_ns,host_max_ns,host_slowest"
            ",kernel_min_ns,kernel_median_ns,kernel_max_ns,kernel_slowest");
    }
    csv.heading(",note").end_row();

    const process_names names(csv.memory, report.processes);
    const text missing_data = missing_gpu_data(csv.memory, report);
    const list<scope_total> totals = roll_up(csv.memory, report.scopes);
    for (size_t i = 0; i < totals.size(); ++i) {
        const scope_row& scope = report.scopes[i];
        csv.words(units(csv.memory).scope_path(scope.path))
            .number(static_cast<i64>(scope.path.size()));
        csv.words(scope.file).number(scope.file.empty() ? maybe<i64>() : scope.line);
        csv.figures(&scope, integers).number(totals[i].kernel_time()).figures(&scope, reals);
        if (is_merged(report)) {
            add_spread(csv, scope.host_spread, names);
            add_spread(csv, scope.kernel_spread, names);
        }
        csv.words(note_on(csv.memory, scope, missing_data)).end_row();
    }
    return std::move(csv.out);
}

}  // namespace gpuscope::command
