#include "index/replicas.hpp"

#include <keywheel/limits.hpp>

namespace keywheel::detail {

Shortlists::Shortlists(const Roster& roster) noexcept : roster_(roster) {
  for (std::size_t round = 0, left = roster.depth(); left > 0; ++round) {
    const std::size_t taken = std::min(left, roster.round_size(round));
    least_round_sum_ += round * taken;
    left -= taken;
  }
}

std::size_t Shortlists::round_of(List list, std::size_t at) const noexcept {
  std::size_t round = 0;
  for (std::size_t i = 0; i < at; ++i) {
    round += roster_.zone(list[i]) == roster_.zone(list[at]) ? 1 : 0;
  }
  return round;
}

void Shortlists::insert(List list, std::size_t at, PackedNode node) const noexcept {
  std::array<PackedNode, limits::replicas + 1> longer;
  for (std::size_t i = 0; i < list.size(); ++i) longer[i < at ? i : i + 1] = list[i];
  longer[at] = node;

  std::size_t dropped = list.size();
  if (list.back() != no_packed_node) {
    for (std::size_t i = 1, latest = 0; i <= list.size(); ++i) {
      const std::size_t round = round_of(longer, i);
      dropped = round >= latest ? i : dropped;
      latest = std::max(latest, round);
    }
  }
  for (std::size_t i = 0; i < list.size(); ++i) list[i] = longer[i < dropped ? i : i + 1];
}

bool Shortlists::is_final(List list) const noexcept {
  if (list.back() == no_packed_node) return false;
  std::size_t sum = 0;
  for (std::size_t i = 1; i < list.size(); ++i) sum += round_of(list, i);
  return sum == least_round_sum_;
}

void Shortlists::finish(List list) const noexcept {
  if (least_round_sum_ == 0) return;
  std::array<std::size_t, limits::replicas> rounds;
  for (std::size_t i = 0; i < list.size(); ++i) rounds[i] = round_of(list, i);
  for (std::size_t i = 1; i < list.size(); ++i) {
    for (std::size_t at = i; at > 0 && rounds[at - 1] > rounds[at]; --at) {
      std::swap(rounds[at - 1], rounds[at]);
      std::swap(list[at - 1], list[at]);
    }
  }
}

}  // namespace keywheel::detail
