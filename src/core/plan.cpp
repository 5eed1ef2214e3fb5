#include <keywheel/plan.hpp>

#include <keywheel/error.hpp>

#include "core/plan_tally.hpp"

namespace keywheel {

Plan plan(const Placement& before, const Placement& after) {
  const detail::Layout& old_layout = before.layout();
  const detail::Layout& new_layout = after.layout();
  detail::PlanTally tally(before, after);
  if (detail::share_cells(old_layout, new_layout)) {
    detail::for_each_common_cell(
        old_layout, new_layout,
        [&](std::uint64_t first, std::uint64_t last) { tally.add_cell(first, last); });
    return tally.result(Basis::exact);
  }

  std::vector<MovedKey> moved;
  detail::for_each_sample_batch(old_layout.lookup_steps() + new_layout.lookup_steps(),
                                [&](auto keys) {
                                  moved.clear();
                                  tally.add_keys(keys, moved);
                                });
  Plan estimate = tally.result(Basis::estimated);
  // A side's own balance can be exact even where the comparison is not.
  if (old_layout.has_cells()) estimate.before = stats(before);
  if (new_layout.has_cells()) estimate.after = stats(after);
  return estimate;
}

void for_each_moved_range(const Placement& before, const Placement& after,
                          const std::function<void(const MovedRange&)>& visit) {
  if (!detail::share_cells(before.layout(), after.layout())) {
    throw Error(ErrorCode::invalid,
                "there are no ranges to list: the two sides do not divide up the same key hash; "
                "list your own keys instead");
  }
  const detail::NodeMatch match(before.cluster(), after.cluster());
  std::optional<MovedRange> pending;
  detail::for_each_common_cell(
      before.layout(), after.layout(), [&](std::uint64_t first, std::uint64_t last) {
        const MovedRange next{first, last, before.locate_hash(first), after.locate_hash(first)};
        if (pending && pending->from == next.from && pending->to == next.to) {
          pending->last = last;
          return;
        }
        if (pending) visit(*pending);
        pending = match(next.from) == next.to ? std::nullopt : std::optional(next);
      });
  if (pending) visit(*pending);
}

struct PlanCounter::State {
  detail::PlanTally tally;
  std::vector<MovedKey> moved{};
};

PlanCounter::PlanCounter(const Placement& before, const Placement& after)
    : state_(std::make_unique<State>(State{detail::PlanTally(before, after)})) {}
PlanCounter::PlanCounter(PlanCounter&&) noexcept = default;
PlanCounter& PlanCounter::operator=(PlanCounter&&) noexcept = default;
PlanCounter::~PlanCounter() = default;

std::span<const MovedKey> PlanCounter::add(std::span<const std::string_view> keys) {
  state_->moved.clear();
  detail::for_each_batch(keys, [&](std::span<const std::string_view> batch, std::size_t) {
    state_->tally.add_keys(batch, state_->moved);
  });
  return state_->moved;
}

Plan PlanCounter::result() const { return state_->tally.result(Basis::counted); }

}  // namespace keywheel
