#include "move/dormant_keys.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <keywheel/error.hpp>

#include "core/text.hpp"

namespace keywheel::detail {

void refuse_dormant_keys(Run& run, const Change& change, Backend& backend,
                         std::string_view proviso) {
  visit_dormant_keys(run, change, backend, [proviso](Fleet&, const std::string& target) {
    return [proviso, &target](int database, Words keys) {
      throw Error(ErrorCode::invalid,
                  fmt::format("{}: it holds the key {} (database {}), which it does not own yet, "
                              "and which would come to life when it does. If clients already use "
                              "the new ring, that is their data. If it is left over, "
                              "--delete-strays deletes all such keys{}",
                              target, detail::quoted(keys[0]), database, proviso));
    };
  });
}

void visit_dormant_keys(Run& run, const Change& change, Backend& backend,
                        const VisitorFor& visitor_for) {
  const std::vector<std::string> sources = change.sources();
  const std::vector<std::string> targets = change.targets();
  run.begin("check", key_count(*backend.connect(), targets));
  run.for_each(targets, [&](const std::string& target) {
    const bool is_source = std::ranges::find(sources, target) != sources.end();
    const std::unique_ptr<Fleet> fleet = backend.connect();
    const Fleet::Visit visit = visitor_for(*fleet, target);
    fleet->list(target, [&](int database, Words keys) {
      std::vector<std::string_view> dormant;
      for (const std::string_view key : keys) {
        const Change::Role role = change.role(target, key);
        if (role == Change::Role::arrives) dormant.push_back(key);
        if (role == Change::Role::stray && !is_source)
          run.stray({target, database, std::string(key)});
      }
      if (!dormant.empty()) visit(database, dormant);
      run.looked_at(keys.size());
    });
  });
}

}  // namespace keywheel::detail
