#include "move/key_spool.hpp"

#include <fcntl.h>

#include <filesystem>
#include <vector>

#include "formats/descriptor.hpp"

namespace keywheel::detail {
namespace {

struct Heading {
  std::int32_t database;
  std::uint32_t size;
};

void check(bool succeeded) {
  if (!succeeded) throw_errno("the list of keys in TMPDIR", "be kept");
}

std::FILE* nameless_file() {
  std::string name = std::filesystem::temp_directory_path() / "keywheel-XXXXXX";
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  check(descriptor >= 0 && ::unlink(name.c_str()) == 0);
  return ::fdopen(descriptor, "w+");
}

}  // namespace

KeySpool::KeySpool() : file_(nameless_file(), std::fclose) { check(file_ != nullptr); }

void KeySpool::add(int database, std::string_view key) {
  const Heading heading{database, static_cast<std::uint32_t>(key.size())};
  check(std::fwrite(&heading, sizeof heading, 1, file_.get()) == 1 &&
        (key.empty() || std::fwrite(key.data(), key.size(), 1, file_.get()) == 1));
  ++size_;
}

void KeySpool::for_each(std::size_t most,
                        const std::function<void(int, std::span<const std::string_view>)>& visit) {
  check(std::fseek(file_.get(), 0, SEEK_SET) == 0);
  std::vector<std::string> keys;
  int database = 0;
  const auto flush = [&] {
    if (!keys.empty()) visit(database, std::vector<std::string_view>(keys.begin(), keys.end()));
    keys.clear();
  };
  for (std::uint64_t i = 0; i < size_; ++i) {
    Heading heading{};
    check(std::fread(&heading, sizeof heading, 1, file_.get()) == 1);
    if (heading.database != database || keys.size() == most) flush();
    database = heading.database;
    std::string& key = keys.emplace_back(heading.size, '\0');
    check(std::fread(key.data(), 1, key.size(), file_.get()) == key.size());
  }
  flush();
}

}  // namespace keywheel::detail
