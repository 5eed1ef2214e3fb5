#pragma once

// A ring's revisions in etcd. Numbers in keys have 20 digits, so that they sort.
//
//   <key>                                   The newest text. Its version is its mod_revision.
//   <key>/history/<version>                 A copy, which compaction does not touch.
//   <key>/receipts/<revision>-<random id>   Empty. Written in one step with a publish, it tells
//                                           the publisher that the publish was its own.

#include "store/etcd/gateway.hpp"

namespace keywheel::detail::etcd {

/// RingStore's read, publish and history, for one key.
class Revisions {
 public:
  Revisions(Gateway& gateway, std::string key) : gateway_(gateway), key_(std::move(key)) {}

  [[nodiscard]] std::optional<Revision> read();
  /// `expected` is empty if the key must be absent.
  std::uint64_t publish(std::string_view text, const std::optional<Revision>& expected);
  [[nodiscard]] std::vector<Revision> history(std::size_t most);

 private:
  struct Survey;

  [[nodiscard]] std::string copy_key(std::uint64_t version) const;
  [[nodiscard]] std::string receipt_prefix(std::uint64_t revision) const;
  Survey survey(Budget& budget);
  void keep_outgoing(Survey& before, Budget& budget);
  std::uint64_t swap(std::string_view text, const Survey& before, Budget& budget);
  void keep_and_prune(std::uint64_t version, std::string_view text, const Survey& before,
                      Budget& budget);

  Gateway& gateway_;
  std::string key_;
};

}  // namespace keywheel::detail::etcd
