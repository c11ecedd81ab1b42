// Plain text within 100 columns: lines, wrapped paragraphs and tables. Whatever passes
// through here is made printable.
#pragma once

#include <initializer_list>
#include <string>

#include "../../report/units.hpp"

GPUSCOPE_BEGIN_DETAIL

class page : public units {
public:
    static constexpr size_t columns = 100;

    explicit page(std::string& out) : units(own_memory_), out_(out) {}

    GPUSCOPE_COLD void blank_line() {
        if (!out_.empty() && slice(string_view(out_), out_.size() - 2) != "\n\n") out_ += '\n';
    }

    /// `label` starts the first line, and later lines are indented as far. A word that is longer
    /// than a line stays whole, so that paths can be copied.
    GPUSCOPE_COLD void paragraph(text label, text body) {
        const size_t indent = label.empty() ? 2 : width_of(label);
        out_ += label.view();
        size_t used = width_of(label);
        bool line_is_empty = true;
        text rest = printable(memory, body);
        for (size_t gap; (gap = rest.view().find_first_not_of(' ')) != npos;) {
            const text word = next_field(rest, " ");
            if (!line_is_empty && used + gap + width_of(word) > columns) {
                format_to(out_, "\n{:{}}{}", {"", indent, word});
                used = indent + width_of(word);
            } else {
                out_.append(gap, ' ').append(word.view());
                used += gap + width_of(word);
            }
            line_is_empty = false;
        }
        out_ += '\n';
    }

    GPUSCOPE_COLD void line(const char* pattern, format_args args = {}) {
        paragraph({}, format(pattern, args));
    }

private:
    friend class table;

    arena own_memory_;
    std::string& out_;
};

/// Cells are added row by row, headings first.
class table {
public:
    static constexpr size_t max_columns = 12;
    static constexpr size_t gap = 2;

    /// `layout` has a letter for each column: l or r for its alignment, or - to leave it out.
    table(page& target, text layout) : page_(target), layout_(layout) {}

    GPUSCOPE_COLD void row(std::initializer_list<text> cells) {
        for (const text cell : cells) page_.memory.append(cells_, printable(page_.memory, cell));
    }

    /// The room that the other columns leave for this one.
    GPUSCOPE_COLD size_t room_for(size_t column) const {
        size_t used = 0;
        for (size_t other = 0; other < layout_.size(); ++other) {
            if (other != column && is_shown(other)) used += width_of_column(other) + gap;
        }
        return used + 12 < page::columns ? page::columns - used : 12;
    }

    text& cell(size_t row, size_t column) { return cells_.items[row * layout_.size() + column]; }

    /// The first column gives way if the rows are too wide. With `cuts_nothing`, a cell that is too
    /// long for it gets a line of its own.
    GPUSCOPE_COLD void print(bool cuts_nothing = false) {
        const size_t room = room_for(0);
        if (!cuts_nothing) cut_first_column(room);
        size_t widths[max_columns] = {};
        for (size_t column = 0; column < layout_.size(); ++column)
            widths[column] = width_of_column(column);
        widths[0] = smaller(widths[0], room);

        page_.blank_line();
        std::string& out = page_.out_;
        for (size_t at = 0; at < cells_.size(); ++at) {
            const size_t column = at % layout_.size();
            if (!column && width_of(cells_[at]) > room) {
                format_to(out, "{}\n{:{}}", {cells_[at], "", room});
            } else if (is_shown(column)) {
                const size_t padding = widths[column] - width_of(cells_[at]);
                const bool right = layout_.data()[column] == 'r';
                out.append((column ? gap : 0) + (right ? padding : 0), ' ')
                    .append(cells_[at].view());
                out.append(right ? 0 : padding, ' ');
            }
            if (column + 1 < layout_.size()) continue;
            out.resize(out.find_last_not_of(' ') + 1);
            out += '\n';
        }
    }

private:
    bool is_shown(size_t column) const { return layout_.data()[column] != '-'; }

    GPUSCOPE_COLD void cut_first_column(size_t room) {
        constexpr size_t most_compared = 200;
        growing_list<text> names;
        for (size_t at = 0; at < cells_.size() && names.size() < most_compared;
             at += layout_.size())
            page_.memory.append(names, trim(cells_[at], " "));
        for (size_t at = 0; at < cells_.size(); at += layout_.size()) {
            if (width_of(cells_[at]) <= room) continue;
            const text name = trim(cells_[at], " ");
            const size_t indent =
                name.empty()
                    ? 0
                    : smaller(static_cast<size_t>(name.data() - cells_[at].data()), room / 2);
            cells_.items[at] = page_.format(
                "{}{}",
                {slice(cells_[at], 0, indent), cut_name(page_.memory, name, room - indent, names)});
        }
    }

    GPUSCOPE_COLD size_t width_of_column(size_t column) const {
        size_t widest = 0;
        for (size_t at = column; at < cells_.size(); at += layout_.size()) {
            if (width_of(cells_[at]) > widest) widest = width_of(cells_[at]);
        }
        return widest;
    }

    page& page_;
    text layout_;
    growing_list<text> cells_;
};

GPUSCOPE_END_DETAIL
