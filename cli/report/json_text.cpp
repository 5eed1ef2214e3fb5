#include "report/json_text.hpp"

// nlohmann-json is slow to compile, so the code that streams records does not include it.
#include <nlohmann/json.hpp>

namespace keywheel::cli {

std::optional<std::string> json_string(std::string_view text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    return std::nullopt;
  }
}

}  // namespace keywheel::cli
