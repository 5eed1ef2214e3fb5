#pragma once

#include <functional>

#include <keywheel/cluster.hpp>

#include "io/key_reader.hpp"

// The keys that a report counts: from a file, or from the servers.
namespace keywheel::cli {

inline constexpr Option live_option{"--live", "",
                                    "Use the keys that are on the ring's servers now"};

/// Whether keys_option or live_option was given. Throws UsageError if both were, or if neither was
/// and `needed_by` was.
[[nodiscard]] bool has_user_keys(const Arguments& args, std::string_view needed_by);

using AddKeys = std::function<bool(std::span<const std::string_view>)>;

/// Feeds a report those keys, without a file's blank lines, until `add` returns false.
/// Throws Error if there are none: a report on no keys would pass any check.
void count_keys(const Arguments& args, const Cluster& servers, bool show_progress,
                const AddKeys& add);

}  // namespace keywheel::cli
