#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What DUMP gives and RESTORE takes: a type, a value in RDB's encoding, a version and a checksum.
namespace keywheel::detail {

/// The payload of an empty string, with the two bytes of `version`.
[[nodiscard]] std::string empty_payload(std::string_view version);

// Two kinds of value whose payloads change with no write.
[[nodiscard]] bool may_have_timed_fields(std::string_view payload) noexcept;
[[nodiscard]] bool may_be_hyperloglog(std::string_view payload) noexcept;

/// A hash that is the same in any order of a set's members or a hash's fields, since even reads
/// can reorder a hash table. Any bytes are accepted.
[[nodiscard]] std::uint64_t payload_hash(std::string_view payload) noexcept;

}  // namespace keywheel::detail
