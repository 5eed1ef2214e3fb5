#include "move/marker.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include <fmt/core.h>

#include "hash/xxh3.hpp"

namespace keywheel::detail {
namespace {

constexpr std::array<std::string_view, 3> stage_names{"copying", "copied", "finishing"};

}  // namespace

std::optional<Marker> Marker::parse(std::string_view text) {
  std::istringstream words{std::string(text)};
  Marker marker;
  std::string stage;
  if (!(words >> marker.move >> stage >> marker.count.boot >> marker.count.writes))
    return std::nullopt;
  const auto index = std::ranges::find(stage_names, stage) - stage_names.begin();
  if (index == std::ssize(stage_names)) return std::nullopt;
  marker.stage = static_cast<Stage>(index);
  std::getline(words >> std::ws, marker.witness);
  return marker;
}

std::string Marker::text() const {
  return fmt::format("{} {} {} {} {}", move, stage_names.at(static_cast<std::size_t>(stage)),
                     count.boot, count.writes, witness);
}

std::string move_id(const Change& change) {
  std::string text;
  for (const Placement* ring : {&change.from(), &change.to()}) {
    std::set<std::string> nodes;
    for (const Node& node : ring->cluster().nodes)
      nodes.insert(node.name + '\n' + node.endpoint() + '\n');
    text += ring->fingerprint() + '\n';
    for (const std::string& node : nodes) text += node;
  }
  return fmt::format("{:016x}", xxh3(text));
}

}  // namespace keywheel::detail
