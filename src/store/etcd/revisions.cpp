#include "store/etcd/revisions.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "store/etcd/unique_id.hpp"

namespace keywheel::detail::etcd {
namespace {

constexpr std::size_t version_digits = 20;
// Few enough that a reply stays within its size limit.
constexpr std::size_t copies_per_request = 4;

std::optional<Revision> only(std::vector<Entry>& entries) {
  if (entries.empty()) return std::nullopt;
  return std::move(entries[0].revision);
}

/// The version that `key` names, or 0 if it is not a copy in `folder`.
std::uint64_t copied_version(std::string_view key, std::string_view folder) {
  if (key.size() != folder.size() + version_digits) return 0;
  std::uint64_t version = 0;
  const char* last = key.data() + key.size();
  return std::from_chars(last - version_digits, last, version).ptr == last ? version : 0;
}

Error conflict(std::uint64_t expected, std::uint64_t found) {
  if (expected == 0) {
    return {ErrorCode::conflict, fmt::format("a ring exists already, at version {}", found)};
  }
  if (found == 0) return {ErrorCode::conflict, fmt::format("version {} was deleted", expected)};
  if (found == expected) {
    return {ErrorCode::conflict,
            fmt::format("someone else published: version {} is now another ring, so etcd was "
                        "restored or rebuilt",
                        found)};
  }
  return {ErrorCode::conflict,
          fmt::format("someone else published: the version is {}, not {}", found, expected)};
}

}  // namespace

/// The store at one instant.
struct Revisions::Survey {
  std::uint64_t cluster_revision = 0;
  std::optional<Revision> newest{};
  /// The versions that have copies, the oldest first.
  std::vector<std::uint64_t> copies{};

  [[nodiscard]] std::uint64_t version() const { return newest ? newest->version : 0; }
};

std::optional<Revision> Revisions::read() {
  Budget budget(gateway_.options().timeout);
  return only(gateway_.run({.then = {Get{.key = key_}}}, budget).results[0]);
}

// Copies go in requests of their own: beside the swap, one would halve the largest ring.
std::uint64_t Revisions::publish(std::string_view text, const std::optional<Revision>& expected) {
  Budget budget(gateway_.options().timeout);
  Survey before = survey(budget);
  // The text too, as a cluster that is restored from a snapshot gives out its revisions again.
  if (before.newest != expected) throw conflict(expected ? expected->version : 0, before.version());
  keep_outgoing(before, budget);
  const auto version = swap(text, before, budget);
  keep_and_prune(version, text, before, budget);
  return version;
}

std::vector<Revision> Revisions::history(std::size_t most) {
  most = std::min(most, RingStore::history_depth);
  Budget budget(gateway_.options().timeout);
  Survey now = survey(budget);
  std::erase(now.copies, now.version());
  std::vector<Revision> found;
  if (now.newest && most > 0) found.push_back(std::move(*now.newest));

  while (found.size() < most && !now.copies.empty()) {
    Transaction page;
    std::vector<std::uint64_t> versions;
    while (versions.size() < std::min(copies_per_request, most - found.size()) &&
           !now.copies.empty()) {
      versions.push_back(now.copies.back());
      page.then.emplace_back(Get{.key = copy_key(versions.back())});
      now.copies.pop_back();
    }
    auto outcome = gateway_.run(page, budget);
    for (std::size_t i = 0; i < versions.size(); ++i) {
      if (auto copy = only(outcome.results[i])) {
        found.push_back({.version = versions[i], .text = std::move(copy->text)});
      }
    }
  }
  return found;
}

std::string Revisions::copy_key(std::uint64_t version) const {
  return fmt::format("{}/history/{:0{}}", key_, version, version_digits);
}

std::string Revisions::receipt_prefix(std::uint64_t revision) const {
  return fmt::format("{}/receipts/{:0{}}-", key_, revision, version_digits);
}

Revisions::Survey Revisions::survey(Budget& budget) {
  const std::string folder = key_ + "/history/";
  auto outcome = gateway_.run({.then = {Get{.key = key_}, get_folder(folder, true)}}, budget);
  Survey now{.cluster_revision = outcome.revision, .newest = only(outcome.results[0])};
  for (const Entry& entry : outcome.results[1]) {
    if (const auto version = copied_version(entry.key, folder)) now.copies.push_back(version);
  }
  return now;
}

// It has no copy yet if it was put by hand, or if its publisher stopped short.
void Revisions::keep_outgoing(Survey& before, Budget& budget) {
  const auto version = before.version();
  if (version == 0 || std::binary_search(before.copies.begin(), before.copies.end(), version)) {
    return;
  }
  try {
    gateway_.run({.conditions = {{.key = copy_key(version)}},
                  .then = {Put{.key = copy_key(version), .value = before.newest->text}}},
                 budget);
    before.copies.push_back(version);
  } catch (const Error& error) {
    // A text put by hand may fit only under the shorter key. It must still be replaceable.
    if (error.code() != ErrorCode::limit) throw;
  }
}

// Reading the key cannot settle a lost reply: the write may land after the read, and the text
// found may be someone else's. Sending the same transaction again does. Either it succeeds, and
// the lost one no longer can, or it reads the receipt, whose own version is that of the publish.
std::uint64_t Revisions::swap(std::string_view text, const Survey& before, Budget& budget) {
  const std::string receipt = receipt_prefix(before.cluster_revision) + unique_id();
  const Transaction transaction{
      .conditions = {{.key = key_, .version = before.version()}, {.key = receipt}},
      .then = {Put{.key = key_, .value = text}, Put{.key = receipt}},
      .otherwise = {Get{.key = receipt}, Get{.key = key_, .keys_only = true},
                    Get{.key = copy_key(0),
                        .end = copy_key(before.cluster_revision + 1),
                        .keys_only = true}}};

  Outcome outcome;
  try {
    outcome = gateway_.run(transaction, budget);
  } catch (const Error& error) {
    if (!budget.in_doubt || error.code() == ErrorCode::limit) throw;
    budget = Budget(gateway_.options().timeout);
    budget.patient = true;
    try {
      outcome = gateway_.run(transaction, budget);
    } catch (const Error& again) {
      throw Error(ErrorCode::outcome_unknown,
                  fmt::format("the ring may or may not have been published; read the store to "
                              "find out ({})",
                              again.what()));
    }
    budget.in_doubt = true;
  }

  if (outcome.succeeded) return outcome.revision;
  if (const auto ours = only(outcome.results[0])) return ours->version;
  // A receipt is pruned only once every copy older than it has been.
  if (budget.in_doubt && before.newest && outcome.results[2].empty()) {
    throw Error(ErrorCode::outcome_unknown,
                "the ring may or may not have been published: the reply was lost, and the "
                "history no longer goes back that far");
  }
  throw conflict(before.version(), only(outcome.results[1]).value_or(Revision{}).version);
}

// Copying at once keeps this revision even if the key is next overwritten or deleted by hand.
void Revisions::keep_and_prune(std::uint64_t version, std::string_view text, const Survey& before,
                               Budget& budget) {
  Transaction transaction{.then = {Put{.key = copy_key(version), .value = text}}};
  if (before.copies.size() >= RingStore::history_depth) {
    const auto oldest = before.copies[before.copies.size() - (RingStore::history_depth - 1)];
    transaction.then.emplace_back(Delete{.key = copy_key(0), .end = copy_key(oldest)});
    transaction.then.emplace_back(Delete{.key = receipt_prefix(0), .end = receipt_prefix(oldest)});
  }
  try {
    gateway_.run(transaction, budget);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next publish makes up for it.
  }
}

}  // namespace keywheel::detail::etcd
