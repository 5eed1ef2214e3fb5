#include "report/table.hpp"

#include <algorithm>
#include <cstdlib>
#include <cwchar>

#include "report/figures.hpp"

namespace keywheel::cli {
namespace {

constexpr std::size_t default_rows = 20;
constexpr int bar_columns = 16;

std::size_t screen_width(const std::string& text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(std::min(wide.size(), std::mbstowcs(wide.data(), text.c_str(), wide.size())));
  std::size_t width = 0;
  for (const wchar_t character : wide) {
    // An unassigned character has width -1, and is drawn in one column.
    width += static_cast<std::size_t>(std::abs(::wcwidth(character)));
  }
  return width;
}

}  // namespace

std::size_t row_limit(const Arguments& args) {
  args.forbid_together("--top", "--all");
  if (args.has("--top")) {
    return parse_whole("--top", args.value("--top"), 1);
  }
  return args.has("--all") ? SIZE_MAX : default_rows;
}

std::string Table::line(const Row& row, const std::vector<std::size_t>& widths) const {
  std::string text;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].shown) {
      const std::string& cell = row.cells[i];
      const std::string padding(widths[i] - screen_width(cell), ' ');
      text += columns_[i].align == Align::left ? cell + padding : padding + cell;
      text += "  ";
    }
  }
  return text;
}

void Table::print(Output& out, std::size_t max_rows) {
  if (rows_.empty()) {
    return;
  }
  const std::size_t hidden = rows_.size() - std::min(rows_.size(), max_rows);
  if (hidden > 0) {
    std::stable_sort(rows_.begin(), rows_.end(),
                     [](const Row& a, const Row& b) { return a.rank > b.rank; });
  }
  std::vector<Row> shown(1);
  for (const Column& column : columns_) {
    shown[0].cells.push_back(column.heading);
  }
  shown.insert(shown.end(), rows_.begin(), rows_.end() - static_cast<std::ptrdiff_t>(hidden));

  std::vector<std::size_t> widths(columns_.size());
  double longest_bar = 0;
  for (const Row& row : shown) {
    longest_bar = std::max(longest_bar, row.bar);
    for (std::size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::max(widths[i], screen_width(row.cells.at(i)));
    }
  }

  const bool bars = longest_bar > 0 && out.is_terminal();
  out.write("\n");
  for (const Row& row : shown) {
    std::string text = line(row, widths) + (bars ? bar(row.bar / longest_bar, bar_columns) : "");
    text.erase(text.find_last_not_of(' ') + 1);
    out.write(text + "\n");
  }
  if (hidden > 0) {
    out.write("... and " + count_of(hidden, "more row") + "; --all shows every row\n");
  }
}

}  // namespace keywheel::cli
