#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What DUMP gives and RESTORE takes: a type, a value in RDB's encoding, a version and a checksum.
namespace keywheel::detail {

/// The payload of a string that is under 4 GiB.
[[nodiscard]] std::string string_payload(std::string_view value);

/// A hash that is the same in any order of a set's members or a hash's fields, since even reads
/// can reorder a hash table. Any bytes are accepted.
[[nodiscard]] std::uint64_t payload_hash(std::string_view payload) noexcept;

}  // namespace keywheel::detail
