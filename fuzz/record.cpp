#include "move/record.hpp"
#include "move/key_list.hpp"
#include "move/witness.hpp"
#include "target.hpp"

namespace keywheel::fuzz {

void run(std::string_view input) {
  if (const auto record = detail::Record::parse(input)) {
    require(detail::Record::parse(record->text()).has_value());
  }
  detail::Witness witness = detail::Witness::like(input);
  detail::parse_entries(input, [&](int database, std::span<detail::Entry> entries) {
    for (const detail::Entry& entry : entries) {
      require(entry.key.size() < input.size());
      witness.add(database, {.key = entry.key, .hash = entry.hash, .cas = entry.cas});
    }
  });
  static_cast<void>(witness.follows_from(input, 0));
}

}  // namespace keywheel::fuzz
