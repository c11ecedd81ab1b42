// Prometheus' text format, and the limit on series.
#include <cmath>
#include <gpuscope/detail/base/pointer_index.hpp>
#include <gpuscope/detail/base/unicode.hpp>

#include "../io/reader/lists.hpp"
#include "metrics.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

/// Below 2048 bytes, at which hosted services refuse a value.
constexpr size_t max_label_bytes = 2000;

/// Small claims are met whole, and the others share what is left.
std::vector<size_t> share_out_series(const std::vector<double>& claims) {
    std::vector<size_t> shares(claims.size());
    std::vector<size_t> order = heaviest_first(claims);
    for (size_t left = max_series; !order.empty(); order.pop_back()) {
        const size_t place = order.back();
        shares[place] = std::min(static_cast<size_t>(claims[place]), left / order.size());
        left -= shares[place];
    }
    return shares;
}

}  // namespace

bool metric::is_counter() const { return contains(name, "_total"); }

std::string label(const char* name, text value) {
    arena memory;
    std::string written;
    format_to(written, ",{}=\"", {name});
    const size_t limit = written.size() + max_label_bytes;
    text rest = value;
    while (!rest.empty() && written.size() < limit) {
        const text character = slice(rest, 0, decode_utf8(rest).size);
        rest = slice(rest, character.size());
        if (character == "\n") {
            written += "\\n";
            continue;
        }
        for (const char c : printable(memory, character).view()) {
            if (c == '\\' || c == '"') written += '\\';
            written += c;
        }
    }
    // Long names of templates may differ only at their end.
    if (!rest.empty()) format_to(written, "..{:x}", {hash_bytes(value.data(), value.size()) >> 1U});
    return written + '"';
}

void metric_set::add(const metric& kind, const std::string& labels, maybe<double> value,
                     double weight) {
    if (!value || !std::isfinite(*value)) return;
    family& all = families_[kind.name];
    all.kind = &kind;
    const auto [found, is_new] = all.by_labels.try_emplace(labels);
    series& own = found->second;
    own.value = is_new || kind.is_counter() ? own.value + *value : std::max(own.value, *value);
    own.weight += weight;
}

void metric_set::replace(const metric& kind, double value) {
    families_.erase(kind.name);
    add(kind, {}, value);
}

void metric_set::continue_from(const metric_set& earlier, bool was_reset) {
    namesake_ = earlier.namesake_;
    was_written_ = earlier.was_written_;
    if (was_reset) return;
    for (auto& [name, all] : families_) {
        const auto before = earlier.families_.find(name);
        if (before == earlier.families_.end() || !all.kind->is_counter()) continue;
        all.overflow = before->second.overflow;
        for (auto& [labels, own] : all.by_labels) {
            const auto known = before->second.by_labels.find(labels);
            if (known == before->second.by_labels.end()) continue;
            own.value = std::max(own.value, known->second.value);
            own.written = known->second.written;
        }
    }
}

void metric_set::family::write(std::string& out, const std::string& common_labels, size_t room) {
    if (!room) return;
    const auto write_series = [&](const std::string& labels, double value) {
        format_to(out, "{}{{{}}} {}\n",
                  {kind->name, slice(string_view(common_labels + labels), 1), value});
    };
    if (by_labels.size() > room && kind->overflow_label) overflow = overflow.or_zero();
    std::vector<double> weights;
    for (const auto& [labels, own] : by_labels) weights.push_back(own.weight);
    std::vector<size_t> leading = heaviest_first(weights);
    leading.resize(std::min(leading.size(), room - overflow.has_value()));
    std::vector<bool> is_listed(weights.size());
    for (const size_t place : leading) is_listed[place] = true;

    size_t place = 0;
    for (auto& [labels, own] : by_labels) {
        if (is_listed[place++]) {
            write_series(labels, own.value);
        } else if (overflow) {
            overflow = *overflow + (own.value - own.written);
        }
        own.written = own.value;
    }
    if (overflow)
        write_series(label(kind->overflow_label, "(other)") + label("overflow", "true"), *overflow);
}

std::string in_text_format(const std::vector<metric_set*>& sets) {
    std::map<string_view, std::vector<metric_set*>> holders_of;
    for (metric_set* const set : sets) {
        set->was_written_ = true;
        for (const auto& [name, all] : set->families_) holders_of[name].push_back(set);
    }
    std::string out;
    for (const auto& [name, holders] : holders_of) {
        const metric& kind = *holders[0]->families_[name].kind;
        format_to(out, "# HELP {0} {1}\n# TYPE {0} {2}\n",
                  {name, kind.help, kind.is_counter() ? "counter" : "gauge"});
        std::vector<double> claims;
        for (metric_set* const set : holders)
            claims.push_back(static_cast<double>(set->families_[name].size()));
        const std::vector<size_t> shares = share_out_series(claims);
        for (size_t i = 0; i < holders.size(); ++i) {
            metric_set& set = *holders[i];
            std::string labels = set.labels_;
            if (set.namesake_ > 1) format_to(labels, ",namesake=\"{}\"", {set.namesake_});
            set.families_[name].write(out, labels, shares[i]);
        }
    }
    return out;
}

}  // namespace gpuscope::command
