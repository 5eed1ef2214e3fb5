// A ring file as a store. The file stays a plain ring file; each published text is also kept as
// FILE.history/VERSION.json. The file's version is that of the newest of those if it has the same
// text, and otherwise the next number. So a hand edit is a new version, and a crash between the two
// writes loses nothing. A reader that may write records such a text, so that its number is not used
// again.

#include <algorithm>
#include <charconv>

#include <keywheel/limits.hpp>

#include "formats/atomic_file.hpp"
#include "store/file_watch.hpp"
#include "store/publish_rules.hpp"
#include "store/stores.hpp"

namespace keywheel::detail {
namespace {

namespace fs = std::filesystem;

/// Beside the file itself, so that every link to it finds the same one.
fs::path history_folder(const fs::path& path) {
  std::error_code unreadable;
  const fs::path target = fs::weakly_canonical(path, unreadable);
  return (unreadable ? path : target).string() + ".history";
}

std::optional<std::string> read_if_there(const fs::path& path) {
  try {
    return read_file(path, limits::file_bytes);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    return {};
  }
}

Error changed_since_read(const std::string& location) {
  return {ErrorCode::conflict, location + ": someone else has changed it since it was read"};
}

class History {
 public:
  explicit History(const fs::path& ring) : ring_(ring), folder_(history_folder(ring)) {
    std::error_code none;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_, none)) {
      const std::string name = entry.path().filename();
      std::uint64_t version = 0;
      std::from_chars(name.data(), name.data() + name.size(), version);
      if (version > 0 && entry.path() == path_of(version)) versions_.push_back(version);
    }
    std::sort(versions_.rbegin(), versions_.rend());
  }

  /// The newest first.
  [[nodiscard]] const std::vector<std::uint64_t>& versions() const noexcept { return versions_; }
  [[nodiscard]] std::uint64_t newest() const noexcept {
    return versions_.empty() ? 0 : versions_[0];
  }
  [[nodiscard]] std::optional<std::string> text_of(std::uint64_t version) const {
    return read_if_there(path_of(version));
  }
  [[nodiscard]] std::uint64_t version_of(const std::string& current_text) const {
    return newest() + (newest() > 0 && text_of(newest()) == current_text ? 0 : 1);
  }

  /// Keeps it as private as the ring file is, and drops the oldest. Throws ErrorCode::conflict if
  /// that version is recorded with another text.
  void record(const Revision& revision) const {
    std::error_code failed;
    const fs::perms mode = fs::status(ring_, failed).permissions();
    if (fs::create_directory(folder_, failed)) {
      const auto searchable = static_cast<fs::perms>((static_cast<unsigned>(mode) & 0444U) >> 2);
      fs::permissions(folder_, mode | searchable | fs::perms::owner_all, failed);
    }
    try {
      if (!text_of(revision.version))
        create_file_like(path_of(revision.version), revision.text, ring_);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict) throw;
    }
    if (text_of(revision.version) != revision.text) throw changed_since_read(ring_);
    for (std::size_t i = RingStore::history_depth; i < versions_.size(); ++i)
      fs::remove(path_of(versions_[i]), failed);
  }

 private:
  [[nodiscard]] fs::path path_of(std::uint64_t version) const {
    return folder_ / (std::to_string(version) + ".json");
  }

  fs::path ring_;
  fs::path folder_;
  std::vector<std::uint64_t> versions_;
};

class FileStore final : public RingStore {
 public:
  explicit FileStore(const fs::path& path) : location_(path), path_(fs::absolute(path)) {}

  [[nodiscard]] const std::string& location() const noexcept override { return location_; }

  std::optional<Revision> read() override {
    // Readers take no lock, so the history must be the same on both sides of the read.
    while (true) {
      const History before(path_);
      std::optional<std::string> text = read_if_there(path_);
      if (!text) return {};
      Revision revision{before.version_of(*text), std::move(*text)};
      if (History(path_).newest() != before.newest()) continue;
      try {
        if (before.newest() > 0 && revision.version > before.newest()) before.record(revision);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::conflict) continue;
      }
      return revision;
    }
  }

  std::uint64_t publish(std::string_view text, const std::optional<Revision>& expected) override {
    check_publish(*this, text, expected);
    Revision next{0, std::string(text)};
    if (!expected) {
      next.version = History(path_).version_of(next.text);
      create_file(path_, text);
    } else {
      edit_file(path_, limits::file_bytes, [&](std::string_view current) {
        const History history(path_);
        if (current != expected->text || history.version_of(expected->text) != expected->version) {
          throw changed_since_read(location_);
        }
        history.record(*expected);
        next.version = expected->version + (text == current ? 0 : 1);
        return next.text;
      });
    }
    try {
      History(path_).record(next);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // It is published, and the next publish records it.
    }
    return next.version;
  }

  std::vector<Revision> history(std::size_t most) override {
    std::vector<Revision> revisions;
    if (std::optional<Revision> current = read()) revisions.push_back(std::move(*current));
    const History history(path_);
    most = std::min(most, history_depth);
    for (const std::uint64_t version : history.versions()) {
      if (revisions.size() >= most || (!revisions.empty() && version >= revisions[0].version))
        continue;
      if (auto text = history.text_of(version)) revisions.push_back({version, std::move(*text)});
    }
    revisions.resize(std::min(most, revisions.size()));
    return revisions;
  }

  void watch(const std::stop_token& stop, const std::function<void(const Revision&)>& changed,
             const ProblemHandler& problem) override {
    FileWatch file(path_);
    std::optional<Revision> last;
    do {
      std::optional<Revision> newest;
      try {
        newest = read();
        if (!newest) throw Error(ErrorCode::not_found, location_ + ": there is no such file");
      } catch (const Error& error) {
        problem(error);
      }
      if (newest && newest != last) changed(*newest);
      last = std::move(newest);
    } while (file.wait(stop, /*retry=*/!last));
  }

  std::unique_ptr<Registration> register_client(const std::string& /*name*/,
                                                ProblemHandler /*problem*/) override {
    return nullptr;
  }
  std::optional<std::vector<ClientStatus>> clients() override { return {}; }

 private:
  std::string location_;
  fs::path path_;
};

}  // namespace

std::shared_ptr<RingStore> file_store(const fs::path& path) {
  if (path.empty()) throw Error(ErrorCode::invalid, "the store's location is empty");
  return std::make_shared<FileStore>(path);
}

bool has_history(const fs::path& path) {
  std::error_code none;
  return fs::is_directory(history_folder(path), none);
}

}  // namespace keywheel::detail
