#pragma once

#include <chrono>

#include "wire/redis/command_table.hpp"

namespace keywheel::detail {

/// Only ever a value that a driver passes in.
using Time = std::chrono::steady_clock::time_point;

/// A Machine's number for a server. It counts up from 0, and is never given to another.
using ServerId = std::uint32_t;

enum class Outcome : std::uint8_t {
  /// The server answered, perhaps with an error of its own.
  answered,
  /// It certainly did not run.
  not_run,
  /// It writes, and its reply was lost. It may have happened, or may yet.
  unknown,
};

/// One request, or one key's part of a split one. Whoever submits it keeps it, and all that it
/// points to, where it is until it has finished.
struct Command {
  /// As it goes on the wire; for a part, one of SplitRequest::parts.
  std::string_view bytes{};
  /// At least one. They must share a hash.
  Words keys{};
  CommandTraits traits{};
  /// Parts of one request that wait for the same server together go as one command.
  const SplitRequest* split = nullptr;
  /// Once a command's outcome is unknown, later ones of the same sender on its keys do not run.
  std::uint64_t sender = 0;

  // The rest is the Machine's.

  std::uint64_t number = 0;
  bool was_retried = false;
  /// A full Redis 7 refuses even reads and deletions inside MULTI, so it goes in another way.
  bool goes_alone = false;
  /// Its key's target is full, so it reads the frozen copy.
  bool reads_source = false;
};

}  // namespace keywheel::detail
