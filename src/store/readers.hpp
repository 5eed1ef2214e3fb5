#pragma once

#include <keywheel/store.hpp>

namespace keywheel::detail {

/// Throws ErrorCode::invalid if `text` is in a newer format than `current`, which it is to replace,
/// and a listed client cannot read that format. A store that lists clients calls it for every
/// publish; a dry run calls it to foresee that refusal.
///
/// Once a format is in the store, later rings in it pass, so that a client which turns up late
/// cannot hold a migration halfway.
void check_readers(RingStore& store, std::string_view text, const std::optional<Revision>& current);

}  // namespace keywheel::detail
