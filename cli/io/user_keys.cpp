#include "io/user_keys.hpp"

#include <keywheel/migration.hpp>

namespace keywheel::cli {
namespace {

void read_file_keys(const Arguments& args, bool show_progress, const AddKeys& add) {
  KeyReader reader{args, {.skip_blank_lines = true, .show_progress = show_progress}};
  KeyBatch batch = reader.next();
  if (batch.keys.empty()) {
    throw Error(ErrorCode::invalid, reader.name() + ": there are no keys to count");
  }
  using namespace std::string_view_literals;
  const bool holds_separator = batch.keys[0].find_first_of("\n\r\0"sv) != std::string_view::npos;
  std::uint64_t count = 0;
  while (!batch.keys.empty() && add(batch.keys)) {
    count += batch.keys.size();
    batch = reader.next();
  }
  if (count == 1 && batch.keys.empty() && holds_separator) {
    throw Error(ErrorCode::invalid, reader.name() +
                                        ": it reads as one key that holds line ends or NULs; use "
                                        "-0 if, and only if, keys end with NUL");
  }
}

void read_live_keys(const Cluster& servers, bool show_progress, const AddKeys& add) {
  Progress progress;
  MigrationOptions options{.servers = ServerOptions::from_environment()};
  if (show_progress) {
    options.on_progress = [&](const MigrationProgress& now) {
      progress.update_step(now.step, now.done, now.total);
    };
  }
  std::uint64_t count = 0;
  bool wanted = true;
  for_each_live_key(servers, options, [&](std::span<const std::string_view> keys) {
    count += keys.size();
    wanted = wanted && add(keys);
  });
  if (count == 0) {
    throw Error(ErrorCode::invalid, "the servers hold no keys to count");
  }
}

}  // namespace

bool has_user_keys(const Arguments& args, std::string_view needed_by) {
  args.forbid_together("--keys", "--live");
  args.require_with("-0", "--keys");
  if (!args.has("--live")) {
    args.require_with(needed_by, "--keys");
  }
  return args.has("--keys") || args.has("--live");
}

void count_keys(const Arguments& args, const Cluster& servers, bool show_progress,
                const AddKeys& add) {
  if (args.has("--live")) {
    read_live_keys(servers, show_progress, add);
  } else {
    read_file_keys(args, show_progress, add);
  }
}

}  // namespace keywheel::cli
