#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "args/command.hpp"
#include "io/output.hpp"

namespace keywheel::cli {

inline constexpr Option top_option{"--top", "N", "Show at most N rows of each table (20)"};
inline constexpr Option all_option{"--all", "", "Show every row"};

/// The rows a table may show, from top_option and all_option.
[[nodiscard]] std::size_t row_limit(const Arguments& args);

/// Columns aligned by their width on screen.
class Table {
 public:
  enum class Align : std::uint8_t { left, right };
  struct Column {
    std::string heading;
    Align align = Align::right;
    bool shown = true;
  };
  struct Row {
    /// One for each column, shown or not.
    std::vector<std::string> cells;
    /// On a terminal, a bar shows this against the largest in the table.
    double bar = 0;
    /// A table that is too long keeps the rows of greatest rank, greatest first.
    double rank = 0;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(Row row) { rows_.push_back(std::move(row)); }
  /// Prints a blank line and the table, or nothing if it has no rows.
  void print(Output& out, std::size_t max_rows);

 private:
  [[nodiscard]] std::string line(const Row& row, const std::vector<std::size_t>& widths) const;

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

}  // namespace keywheel::cli
