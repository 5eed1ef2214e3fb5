#pragma once

#include <utility>

#include "client/command_table.hpp"

namespace keywheel::detail {

/// One command for one server.
struct Operation {
  /// As it goes on the wire.
  std::string_view bytes;
  Words words;
  /// At least one.
  Words keys;
  CommandTraits traits;
  /// Where its reply goes. Null once it has one.
  RedisReply* reply;
  /// A full Redis 7 refuses even reads and deletions inside MULTI, so it must be sent on its own.
  bool alone = false;
  bool retried = false;
  /// For this round only: its key's target is full, so it reads the frozen copy.
  bool reads_source = false;

  void settle(RedisReply&& result) noexcept { *std::exchange(reply, nullptr) = std::move(result); }
  void fail(RedisReply::Kind kind, const std::string& cause) {
    settle({.kind = kind, .text = cause});
  }
};

}  // namespace keywheel::detail
