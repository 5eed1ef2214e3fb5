#pragma once

#include "move/backend.hpp"

namespace keywheel::detail {

/// All the state of a move with the writers stopped. Each server holds one, under marker_key.
struct Marker {
  enum class Stage : std::uint8_t { copying, copied, finishing };

  /// Empty if `text` is not what text() gives.
  [[nodiscard]] static std::optional<Marker> parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  /// From move_id.
  std::string move{};
  Stage stage = Stage::copying;
  /// What the server's count is, as long as no application writes to it.
  WriteCount count{};
  /// From Fleet::copy, once a source is copied.
  std::string witness{};
};

/// One word that stands for both rings' fingerprints and addresses.
[[nodiscard]] std::string move_id(const Change& change);

}  // namespace keywheel::detail
