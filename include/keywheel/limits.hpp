#pragma once

#include <cstddef>
#include <cstdint>

/// Input past one of these is refused with ErrorCode::limit, before memory is set aside for it.
namespace keywheel::limits {

inline constexpr std::size_t nodes = 65'535;
inline constexpr std::uint32_t weight = 1'000'000;
/// Copies that a cluster keeps. A lookup may ask for a longer list.
inline constexpr std::uint32_t replicas = 16;
/// The number of a Redis database. Redis counts its databases in an int.
inline constexpr int database = 2'147'483'646;
/// Bytes in a node's name, zone or address.
inline constexpr std::size_t name_bytes = 1024;
/// Points on a ring, over all nodes.
inline constexpr std::size_t points = std::size_t{1} << 24;
/// Slots in a table.
inline constexpr std::size_t slots = std::size_t{1} << 24;
/// Slots or points, times the cluster's replicas.
inline constexpr std::size_t table_entries = std::size_t{1} << 26;
/// The factor of BoundedLoads.
inline constexpr double load_factor = 1'000'000;
/// Bytes in a ring file.
inline constexpr std::size_t file_bytes = std::size_t{64} << 20;

}  // namespace keywheel::limits
