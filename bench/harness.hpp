#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <keywheel/cluster.hpp>

namespace bench {

using Job = std::function<void()>;

/// Runs the jobs in turn, round after round, so that a noisy moment hits all of them alike.
/// Returns each one's median time in nanoseconds, divided by `items`. Each timed run follows an
/// untimed one, which brings its tables back into the cache.
[[nodiscard]] std::vector<double> race(const std::vector<Job>& jobs, double items, int rounds = 15);

[[nodiscard]] double median(std::vector<double> samples);

/// Keeps the compiler from dropping the work behind `value`.
template <class Value>
void keep(const Value& value) {
  asm volatile("" : : "r,m"(value) : "memory");
}

/// Distinct keys, end to end in one buffer as they would be in a file or a request.
class Keys {
 public:
  static constexpr std::size_t usual_count = 262'144;

  Keys(std::string name, std::size_t shortest, std::size_t longest,
       std::size_t count = usual_count);
  /// Named for their lengths.
  Keys(std::size_t shortest, std::size_t longest, std::size_t count = usual_count);
  /// The lines of a file, and named for it.
  explicit Keys(const std::filesystem::path& file);
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<std::string_view>& views() const { return views_; }
  [[nodiscard]] double count() const { return static_cast<double>(views_.size()); }

  /// A job that stores `lookup(key)` for every key.
  template <class Lookup>
  [[nodiscard]] Job each(Lookup lookup) const {
    return [this, lookup] {
      keywheel::NodeId* out = owners_.data();
      for (const std::string_view key : views_) *out++ = static_cast<keywheel::NodeId>(lookup(key));
      keep(out);
    };
  }
  template <class Placement>
  [[nodiscard]] Job one_by_one(const Placement& placement) const {
    return each([&placement](std::string_view key) { return placement.locate(key); });
  }
  /// A job that looks up all keys in one call.
  template <class Placement>
  [[nodiscard]] Job all(const Placement& placement) const {
    return [this, &placement] { placement.locate_many(views_, owners_); };
  }

 private:
  std::string name_;
  std::string text_;
  std::vector<std::string_view> views_;
  mutable std::vector<keywheel::NodeId> owners_;
};

/// Of 13 bytes, and of 13 to 40.
[[nodiscard]] const Keys& fixed_keys();
[[nodiscard]] const Keys& mixed_keys();

/// Nodes of equal weight, named like servers.
[[nodiscard]] keywheel::Cluster cluster_of(std::size_t nodes, std::string scheme,
                                           keywheel::Options options = {});

// Results are printed as Markdown tables.

void table(std::string_view title, const std::vector<std::string>& columns);
void row(const std::vector<std::string>& cells);
/// Three significant digits.
[[nodiscard]] std::string figure(double value);
/// A ratio, marked if it is on the wrong side of its target.
[[nodiscard]] std::string at_least(double ratio, double target);
[[nodiscard]] std::string at_most(double ratio, double target);

/// Makes `run` available by name. Define one at namespace scope.
struct Suite {
  Suite(std::string_view name, void (*run)());
};

}  // namespace bench
