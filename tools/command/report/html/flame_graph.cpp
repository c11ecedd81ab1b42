// Scopes as wide as the work that was launched in them.
#include <algorithm>

#include "sections.hpp"

namespace gpuscope::command {

using namespace detail;

namespace {

class flame_graph {
public:
    flame_graph(markup& page, const page_data& data) : page_(page), data_(data) {
        for (const scope_total& total : data.scope_totals) {
            if (total.parent == npos) all_ns_ += total.kernel_ns.or_zero() + total.transfer_ns();
        }
        for (const kernel_row& kernel : data.kernels) {
            for (const kernel_scope_row& scope : kernel.scopes) {
                if (!scope.other)
                    kernels_in_[key_of(scope.path)].emplace(-scope.total_ns.or_zero(), kernel.name);
            }
        }
    }

    void draw() {
        if (!all_ns_) return page_.absence(data_.no_kernels);
        page_.add("<div class='flame'>");
        add_frame("root", "all GPU work", {}, 0, 0, all_ns_);
        const list<scope_row> scopes = data_.report.scopes;
        std::vector<i64> next_child_at(scopes.size());
        i64 next_at_top = 0;
        for (size_t i = 0; i < scopes.size(); ++i) {
            const scope_row& scope = scopes[i];
            const scope_total& total = data_.scope_totals[i];
            const i64 ns = total.kernel_ns.or_zero() + total.transfer_ns();
            i64& from = total.parent == npos ? next_at_top : next_child_at[total.parent];
            const size_t row = std::max<size_t>(scope.path.size(), 1);
            add_frame("scope", scope.path.empty() ? "(no scope)" : scope.path.back(), {}, row, from,
                      ns, describe_parts(total));
            next_child_at[i] = add_own_work(scope, row + 1, from);
            from += ns;
        }
        page_.add("<div style='height:calc({} * var(--frame))'></div></div>", {rows_});
        page_.add(
            "<ul class='legend'><li><i class='scope'></i>scope</li><li><i "
            "class='kernel'></i>kernel</li>"
            "<li><i class='transfer'></i>copies and memsets</li><li id='flame-detail'></li></ul>");
    }

private:
    /// In the words of the table of scopes.
    text describe_parts(const scope_total& total) {
        if (!total.transfer_ns()) return {};
        if (!total.kernel_ns.or_zero()) return " (transfers)";
        return page_.format(" (GPU time {}, transfers {})",
                            {page_.duration(total.kernel_ns), page_.duration(total.transfer_ns())});
    }

    /// Returns where it ends.
    i64 add_own_work(const scope_row& scope, size_t row, i64 from) {
        const i64 kernels_end = from + scope.kernel_ns.or_zero();
        for (const auto& [negated_ns, name] : kernels_in_[key_of(scope.path)]) {
            const i64 ns = std::min(-negated_ns, kernels_end - from);
            if (!add_frame("kernel", data_.names.of(name), name, row, from, ns)) break;
            from += ns;
        }
        add_frame("kernel", "other kernels", {}, row, from, kernels_end - from);
        add_frame("transfer", "copies", {}, row, kernels_end, scope.copy_ns.or_zero());
        add_frame("transfer", "memsets", {}, row, kernels_end + scope.copy_ns.or_zero(),
                  scope.memset_ns.or_zero());
        return kernels_end + scope.copy_ns.or_zero() + scope.memset_ns.or_zero();
    }

    /// Leaves out, and returns false for, what is too thin to see.
    bool add_frame(const char* style, text name, text full_name, size_t row, i64 from, i64 ns,
                   text parts = {}) {
        constexpr double thinnest = 2e-4;
        if (fraction(ns, all_ns_) < thinnest) return false;
        rows_ = std::max(rows_, row + 1);
        page_.add(
            "<button type='button' class='{}' style='--left:{:.7f};--right:{:.7f};--row:{}' "
            "title='{}, {}{}: {}'>",
            {style, fraction(from, all_ns_), fraction(from + ns, all_ns_), row, page_.duration(ns),
             page_.share(ns, all_ns_), parts, full_name.empty() ? name : full_name});
        page_.add("{} <span>{}</span></button>", {name, page_.duration(ns)});
        return true;
    }

    markup& page_;
    const page_data& data_;
    /// By scope, the longest first.
    std::map<std::string, std::multimap<i64, text>> kernels_in_;
    i64 all_ns_ = 0;
    size_t rows_ = 0;
};

}  // namespace

void add_flame_graph(markup& page, const page_data& data) {
    page.section("flame", "Kernels and transfers by scope",
                 "Width is their summed time. Click a frame to zoom, and the top one to return.");
    flame_graph(page, data).draw();
    page.end_section();
}

}  // namespace gpuscope::command
