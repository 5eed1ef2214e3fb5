#include "args/option_text.hpp"

#include <fmt/core.h>

#include "report/json_text.hpp"

namespace keywheel::cli {

std::string options_text(const Options& options) {
  std::string text;
  for (const auto& [name, value] : options) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, to_string(value));
  }
  return text.empty() ? "-" : text;
}

std::string options_json(const Options& options) {
  std::string fields;
  for (const auto& [name, value] : options) {
    const std::string text = to_string(value);
    fields += fmt::format(
        R"({}"{}":{})", fields.empty() ? "" : ",", name,
        std::holds_alternative<std::string>(value) ? json_string(text).value_or("null") : text);
  }
  return "{" + fields + "}";
}

}  // namespace keywheel::cli
