#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keywheel::detail {

/// A key, and what is known of its value on some server.
struct Entry {
  /// What `expiry` holds in place of a time.
  static constexpr std::int64_t forever = -1;
  static constexpr std::int64_t absent = -2;

  [[nodiscard]] bool exists() const noexcept { return expiry != absent; }
  /// A memcached item that was invalidated, or only holds a place. It is never copied.
  [[nodiscard]] bool is_void() const noexcept { return exists() && hash == 0; }

  std::string_view key{};
  /// The memory that it takes; 0 until it is measured.
  std::uint64_t size = 0;
  std::uint64_t hash = 0;
  /// Unix milliseconds.
  std::int64_t expiry = absent;
  /// For a hash whose fields can expire, when the first does. From then on only the upper half of
  /// `hash`, which covers the other fields, stays the same. 0 for any other value.
  std::int64_t fades = 0;
  /// memcached's CAS id.
  std::uint64_t cas = 0;
};

/// Keys of one database. The keys' bytes last only for the call.
using VisitEntries = std::function<void(int database, std::span<Entry> entries)>;

[[nodiscard]] std::vector<std::string_view> keys_of(std::span<const Entry> entries);

/// Visits the entries in `bytes`, which is any run of a KeyList's blocks. Returns false, perhaps
/// after some visits, if it is not.
bool parse_entries(std::string_view bytes, const VisitEntries& visit);

/// Entries in a temporary file, so that memory does not grow with their number. Copies share the
/// file. Calls throw Error.
class KeyList {
 public:
  /// For one of `lists` that one thread fills at the same time.
  explicit KeyList(std::size_t lists = 1);

  void add(int database, const Entry& entry);
  /// Takes in another's entries without reading them, and frees the memory that both were using.
  void append(KeyList other);
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

  /// Visits the entries; or with `shares`, only that one of as many parts.
  void for_each(const VisitEntries& visit, std::size_t share = 0, std::size_t shares = 1) const;
  void for_each_block(const std::function<void(std::string_view)>& visit, std::size_t share = 0,
                      std::size_t shares = 1) const;

 private:
  class File;
  struct Block {
    std::uint64_t offset;
    std::size_t size;
  };

  void flush();

  std::shared_ptr<File> file_;
  std::size_t block_bytes_;
  std::vector<Block> blocks_;
  std::string unwritten_;
  std::uint64_t size_ = 0;
};

/// The entries of `all` whose keys are not in `some`.
[[nodiscard]] KeyList difference(const KeyList& all, const KeyList& some);

/// Keys by the server that holds them, and then by the other server that has to do with them.
using KeyLists = std::map<std::string, KeyList>;
using Flows = std::map<std::string, KeyLists>;

/// The same lists, by the other server first.
[[nodiscard]] Flows reversed(const Flows& flows);

[[nodiscard]] std::uint64_t count_keys(const KeyLists& lists);
[[nodiscard]] std::uint64_t count_keys(const Flows& flows);

}  // namespace keywheel::detail
