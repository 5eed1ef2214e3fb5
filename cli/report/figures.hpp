#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Figures as people read them.
namespace keywheel::cli {

/// "12.50%". Only 0 is shown as "0.00%".
[[nodiscard]] std::string percent(double fraction);
/// "1,234,567".
[[nodiscard]] std::string with_commas(std::uint64_t number);
/// "1 node", "2,000 nodes".
[[nodiscard]] std::string count_of(std::uint64_t number, std::string_view noun);
/// Block characters that fill `fraction` of `columns` terminal columns.
[[nodiscard]] std::string bar(double fraction, int columns);

}  // namespace keywheel::cli
