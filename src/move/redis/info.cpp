#include "move/redis/info.hpp"

#include <algorithm>
#include <charconv>

namespace keywheel::detail {
namespace {

std::uint64_t leading_number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

ServerInfo::ServerInfo(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos)
      fields_.emplace(line.substr(0, colon), line.substr(colon + 1));
  }
}

std::string_view ServerInfo::text(std::string_view field) const noexcept {
  const auto found = fields_.find(field);
  return found == fields_.end() ? std::string_view() : found->second;
}

std::uint64_t ServerInfo::number(std::string_view field) const noexcept {
  return leading_number(text(field));
}

std::map<int, ServerInfo::Database> ServerInfo::databases() const {
  std::map<int, Database> databases;
  for (const auto& [name, value] : fields_) {
    const auto after = [&text = value](std::string_view label) {
      const std::size_t place = text.find(label);
      return place == std::string::npos ? 0 : leading_number(text.substr(place + label.size()));
    };
    if (name.starts_with("db") && value.starts_with("keys="))
      databases[static_cast<int>(leading_number(name.substr(2)))] = {after("keys="),
                                                                     after("expires=")};
  }
  return databases;
}

}  // namespace keywheel::detail
