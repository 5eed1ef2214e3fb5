#include "move/record.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "hash/xxh3.hpp"

namespace keywheel::detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WriteCount, period, writes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Record, move, server, nodes, boot, evictions, traffic, count,
                                   whole, frozen, has_gaps, ledger, ledger_parts, ledger_is_whole,
                                   witness, current, next, fingerprint, ring)

namespace {

constexpr std::array<std::string_view, 3> stage_names{"copying", "copied", "finishing"};
constexpr std::uint64_t stages = 4;

/// "MOVE STAGE BOOT WRITES WITNESS".
std::optional<Record> parse_format_1(std::string move, std::istringstream& words) {
  Record record{.move = std::move(move)};
  std::string stage;
  std::uint64_t writes = 0;
  if (!(words >> stage >> record.boot >> writes)) return std::nullopt;
  const auto index = std::ranges::find(stage_names, stage) - stage_names.begin();
  if (index == std::ssize(stage_names)) return std::nullopt;
  record.stage = static_cast<Record::Stage>(index);
  std::getline(words >> std::ws, record.witness);
  return record;
}

std::string ring_text(const Placement& ring) {
  std::set<std::string> nodes;
  for (const Node& node : ring.cluster().nodes)
    nodes.insert(node.name + '\n' + node.endpoint() + '\n');
  std::string text = ring.fingerprint() + '\n';
  for (const std::string& node : nodes) text += node;
  return text;
}

}  // namespace

std::optional<Record> Record::parse(std::string_view text) {
  std::istringstream words{std::string(text)};
  std::string first;
  words >> first;
  if (first != "2") return parse_format_1(std::move(first), words);
  std::uint64_t order = 0;
  if (!(words >> order) || order % stages >= stage_names.size()) return std::nullopt;
  try {
    Record record = nlohmann::json::parse(words).get<Record>();
    record.serial = order / stages;
    record.stage = static_cast<Stage>(order % stages);
    return record;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::string Record::text() const {
  return fmt::format(
      "2 {} {}", order(),
      nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::string ring_id(const Placement& ring) { return fmt::format("{:016x}", xxh3(ring_text(ring))); }

std::string move_id(const Change& change) {
  return fmt::format("{:016x}", xxh3(ring_text(change.from()) + ring_text(change.to())));
}

}  // namespace keywheel::detail
