#include "schemes/layout.hpp"

namespace keywheel::detail {
namespace {

class EmptyLayout final : public LayoutOf<EmptyLayout> {
 public:
  EmptyLayout(KeyHash key_hash, const Roster& roster)
      : LayoutOf(key_hash, roster.with_members({})) {}

  [[nodiscard]] NodeId owner(std::uint64_t /*hash*/) const noexcept override { return no_node; }
  void walk(const Probe& /*probe*/, CandidateFilter& /*filter*/) const noexcept override {}

  [[nodiscard]] std::optional<std::uint64_t> last_hash() const noexcept override {
    return key_hash().function().last;
  }
  [[nodiscard]] std::uint64_t cell_end(std::uint64_t /*hash*/) const noexcept override {
    return key_hash().function().last;
  }
};

}  // namespace

std::unique_ptr<Layout> empty_layout(KeyHash key_hash, const Roster& roster) {
  return std::make_unique<EmptyLayout>(key_hash, roster);
}

}  // namespace keywheel::detail
