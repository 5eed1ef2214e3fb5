#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <keywheel/cluster.hpp>

namespace keywheel {

/// The newest format of ring file that this release reads. It reads every earlier one too.
inline constexpr std::uint32_t newest_format = 2;

/// The oldest format that can hold this cluster, which is the one that it is written in.
[[nodiscard]] std::uint32_t format_of(const Cluster& cluster) noexcept;

// All of these throw Error, naming the file, the field and the cause. Clusters that they return are
// normalized, and those that they write are checked first.

/// Reads the JSON text of a ring file.
[[nodiscard]] Cluster parse_cluster(std::string_view text);
/// The text of a ring file, one node a line, with the scheme and its options spelled out.
[[nodiscard]] std::string format_cluster(const Cluster& cluster);

[[nodiscard]] Cluster read_cluster(const std::filesystem::path& path);

/// Creates or replaces the file, atomically and durably: a reader sees the old file or the new one,
/// whole. A replaced file keeps its permissions, and a symbolic link keeps pointing at it.
void write_cluster(const std::filesystem::path& path, const Cluster& cluster);
/// Like write_cluster, but fails with ErrorCode::conflict if the file exists.
void create_cluster(const std::filesystem::path& path, const Cluster& cluster);

/// Reads, edits and writes under a lock that other writers wait for, so that no edit is lost.
/// If `edit` throws or leaves the cluster invalid, the file stays as it was.
void edit_cluster(const std::filesystem::path& path, const std::function<void(Cluster&)>& edit);

}  // namespace keywheel
