#pragma once

#include "client/change.hpp"
#include "move/memcached/server.hpp"
#include "move/run.hpp"

namespace keywheel::detail::memcached {

/// Adds one source's items to their targets, with their flags and expiry, and reports to the Run.
/// It holds one item, and a few kilobytes for each target, at a time.
class Copier {
 public:
  /// Told of the `set` commands that a target has counted.
  using OnWrites = std::function<void(const std::string& target, std::uint64_t count)>;

  Copier(Run& run, const Change& change, Server& source, Servers& targets, OnWrites on_writes)
      : run_(run),
        change_(change),
        source_(source),
        targets_(targets),
        on_writes_(std::move(on_writes)) {}

  void copy(Words keys);
  [[nodiscard]] std::uint64_t highest_cas() const noexcept { return highest_cas_; }

 private:
  struct Batch {
    /// Those not sent yet.
    Pipeline requests;
    std::size_t sends = 0;
    std::int64_t now = 0;
    /// Each key, and the size of its value.
    std::vector<std::pair<std::string_view, std::uint64_t>> items;
  };

  void add(std::string_view key, const MetaReply& item);
  void send(const std::string& target, Batch& batch);
  void flush();
  void read_replies(Server& target, const Batch& batch);

  Run& run_;
  const Change& change_;
  Server& source_;
  Servers& targets_;
  OnWrites on_writes_;
  std::map<std::string, Batch> batches_;
  std::uint64_t highest_cas_ = 0;
};

}  // namespace keywheel::detail::memcached
