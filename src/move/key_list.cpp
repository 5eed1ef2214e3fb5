#include "move/key_list.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <mutex>

#include "formats/descriptor.hpp"
#include "hash/xxh3.hpp"

// An entry is its database, its key's length, size, expiry + 2, fades and CAS id, each seven bits
// to a byte from the lowest up; its hash, in eight bytes likewise from the lowest; and its key.
// Ledgers on the servers have this form too.
namespace keywheel::detail {
namespace {

constexpr std::size_t hash_bytes = 8;

void check(bool succeeded) {
  if (!succeeded) throw_errno("the list of keys in TMPDIR", "be kept");
}

bool take_number(std::string_view& bytes, std::uint64_t& number) noexcept {
  number = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(bytes.size(), 10); ++i) {
    number |= std::uint64_t{static_cast<unsigned char>(bytes[i]) & 0x7FU} << (7 * i);
    if ((bytes[i] & 0x80) != 0) continue;
    bytes.remove_prefix(i + 1);
    return true;
  }
  return false;
}

std::uint64_t key_hash(int database, std::string_view key) noexcept { return xxh3(key, database); }

std::uint64_t sum_of_keys(const KeyList& list) {
  std::uint64_t sum = 0;
  list.for_each([&](int database, std::span<Entry> entries) {
    for (const Entry& entry : entries) sum += key_hash(database, entry.key);
  });
  return sum;
}

/// Both hold only keys whose hashes agree in the `shift` lowest bits.
void add_difference(const KeyList& all, const KeyList& some, int shift, KeyList& result) {
  constexpr std::size_t most_in_memory = std::size_t{1} << 17;
  constexpr int part_bits = 5;
  constexpr std::size_t parts = 1 << part_bits;
  if (some.size() > most_in_memory && shift + part_bits < 64) {
    const auto split = [&](const KeyList& list) {
      std::vector<KeyList> split_up(parts, KeyList(8 * parts));
      list.for_each([&](int database, std::span<Entry> entries) {
        for (const Entry& entry : entries)
          split_up[(key_hash(database, entry.key) >> shift) % parts].add(database, entry);
      });
      return split_up;
    };
    const std::vector<KeyList> alls = split(all);
    const std::vector<KeyList> somes = split(some);
    for (std::size_t i = 0; i < parts; ++i)
      add_difference(alls[i], somes[i], shift + part_bits, result);
    return;
  }
  std::vector<std::uint64_t> hashes;
  hashes.reserve(some.size());
  some.for_each([&](int database, std::span<Entry> entries) {
    for (const Entry& entry : entries) hashes.push_back(key_hash(database, entry.key));
  });
  std::ranges::sort(hashes);
  all.for_each([&](int database, std::span<Entry> entries) {
    for (const Entry& entry : entries) {
      if (!std::ranges::binary_search(hashes, key_hash(database, entry.key)))
        result.add(database, entry);
    }
  });
}

}  // namespace

std::vector<std::string_view> keys_of(std::span<const Entry> entries) {
  std::vector<std::string_view> keys;
  keys.reserve(entries.size());
  for (const Entry& entry : entries) keys.push_back(entry.key);
  return keys;
}

bool parse_entries(std::string_view bytes, const VisitEntries& visit) {
  std::vector<Entry> entries;
  std::uint64_t last_database = 0;
  while (!bytes.empty()) {
    std::array<std::uint64_t, 6> numbers{};
    for (std::uint64_t& number : numbers) {
      if (!take_number(bytes, number)) return false;
    }
    const auto [database, length, size, expiry, fades, cas] = numbers;
    if (bytes.size() < hash_bytes || bytes.size() - hash_bytes < length) return false;
    std::uint64_t hash = 0;
    for (std::size_t i = 0; i < hash_bytes; ++i)
      hash |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
    if (database != last_database && !entries.empty()) {
      visit(static_cast<int>(last_database), entries);
      entries.clear();
    }
    last_database = database;
    entries.push_back({bytes.substr(hash_bytes, length), size, hash,
                       static_cast<std::int64_t>(expiry - 2), static_cast<std::int64_t>(fades),
                       cas});
    bytes.remove_prefix(hash_bytes + length);
  }
  if (!entries.empty()) visit(static_cast<int>(last_database), entries);
  return true;
}

/// Has no name, and serves all the lists that are alive at one time, which may be many thousands.
class KeyList::File {
 public:
  static std::shared_ptr<File> shared() {
    static std::mutex mutex;
    static std::weak_ptr<File> current;
    const std::lock_guard lock(mutex);
    std::shared_ptr<File> file = current.lock();
    if (!file) current = file = std::make_shared<File>();
    return file;
  }

  File() {
    std::string name = std::filesystem::temp_directory_path() / "keywheel-XXXXXX";
    descriptor_ = Descriptor(::mkostemp(name.data(), O_CLOEXEC));
    check(descriptor_ && ::unlink(name.c_str()) == 0);
  }

  Block write(std::string_view bytes) {
    const Block block{end_.fetch_add(bytes.size()), bytes.size()};
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = ::pwrite(descriptor_.get(), &bytes[done], bytes.size() - done,
                                     static_cast<off_t>(block.offset + done));
      check(count > 0);
      done += count;
    }
    return block;
  }

  void read(Block block, std::string& into) const {
    into.resize(block.size);
    check(::pread(descriptor_.get(), into.data(), block.size, static_cast<off_t>(block.offset)) ==
          std::ssize(into));
  }

 private:
  Descriptor descriptor_;
  std::atomic<std::uint64_t> end_{0};
};

KeyList::KeyList(std::size_t lists)
    : block_bytes_(std::clamp<std::size_t>((1 << 19) / lists, 512, 30'000)) {}

void KeyList::add(int database, const Entry& entry) {
  std::array<char, 6 * 10 + hash_bytes> head;
  char* end = head.data();
  for (std::uint64_t number :
       {static_cast<std::uint64_t>(database), std::uint64_t{entry.key.size()}, entry.size,
        static_cast<std::uint64_t>(entry.expiry) + 2, static_cast<std::uint64_t>(entry.fades),
        entry.cas}) {
    for (; number >= 0x80; number >>= 7) *end++ = static_cast<char>(number | 0x80);
    *end++ = static_cast<char>(number);
  }
  for (std::size_t i = 0; i < hash_bytes; ++i) *end++ = static_cast<char>(entry.hash >> (8 * i));
  unwritten_.append(head.data(), static_cast<std::size_t>(end - head.data())).append(entry.key);
  ++size_;
  if (unwritten_.size() >= block_bytes_) flush();
}

void KeyList::flush() {
  if (unwritten_.empty()) return;
  if (!file_) file_ = File::shared();
  blocks_.push_back(file_->write(unwritten_));
  unwritten_.clear();
}

void KeyList::append(KeyList other) {
  flush();
  unwritten_.shrink_to_fit();
  other.flush();
  if (!file_) file_ = other.file_;
  blocks_.insert(blocks_.end(), other.blocks_.begin(), other.blocks_.end());
  size_ += other.size_;
}

void KeyList::for_each_block(const std::function<void(std::string_view)>& visit, std::size_t share,
                             std::size_t shares) const {
  std::string bytes;
  for (std::size_t i = share; i < blocks_.size(); i += shares) {
    file_->read(blocks_[i], bytes);
    visit(bytes);
  }
  if (share == 0 && !unwritten_.empty()) visit(unwritten_);
}

void KeyList::for_each(const VisitEntries& visit, std::size_t share, std::size_t shares) const {
  for_each_block([&](std::string_view bytes) { parse_entries(bytes, visit); }, share, shares);
}

KeyList difference(const KeyList& all, const KeyList& some) {
  if (some.size() == 0) return all;
  KeyList result;
  if (all.size() != some.size() || sum_of_keys(all) != sum_of_keys(some))
    add_difference(all, some, 0, result);
  return result;
}

Flows reversed(const Flows& flows) {
  Flows result;
  for (const auto& [holder, lists] : flows) {
    for (const auto& [other, keys] : lists) result[other].emplace(holder, keys);
  }
  return result;
}

std::uint64_t count_keys(const KeyLists& lists) {
  std::uint64_t count = 0;
  for (const auto& [server, list] : lists) count += list.size();
  return count;
}

std::uint64_t count_keys(const Flows& flows) {
  std::uint64_t count = 0;
  for (const auto& [server, lists] : flows) count += count_keys(lists);
  return count;
}

}  // namespace keywheel::detail
