#pragma once

// The two ways for the load to reach a fleet.

#include <chrono>
#include <functional>
#include <memory>

#include <keywheel/store.hpp>

#include "model.hpp"

namespace proof {

/// Runs the commands as one pipeline, and returns a reply for each.
using Sender = std::function<std::vector<keywheel::RedisReply>(const std::vector<Command>&)>;

/// The store at `location`, whose watchers hear of each change up to `most` late.
[[nodiscard]] std::shared_ptr<keywheel::RingStore> late_store(const std::string& location,
                                                              std::chrono::milliseconds most,
                                                              std::uint64_t seed);

/// Through RedisClient.
[[nodiscard]] Sender guarded_sender(std::shared_ptr<keywheel::RingStore> store);
/// Straight to each key's owner in the newest ring that it has heard of, with no fence or marks.
[[nodiscard]] Sender unguarded_sender(std::shared_ptr<keywheel::RingStore> store);

}  // namespace proof
