#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <keywheel/compare.hpp>
#include <keywheel/detect.hpp>
#include <keywheel/migration.hpp>
#include <keywheel/publish.hpp>

// What the commands print for --json: each is one object, and a newline. They are together because
// nlohmann-json is slow to compile. Records that stream, one for each key or range, are not here.
namespace keywheel::cli {

[[nodiscard]] std::string comparison_json(const Comparison& comparison);
/// `keys` were observed, and the first `complete` of the ranking explain them all.
[[nodiscard]] std::string detection_json(const Detection& detection, std::size_t keys,
                                         std::size_t complete);
[[nodiscard]] std::string bounded_json(const Stats& bounded, double bound, double diverted,
                                       const Stats& unbounded);

[[nodiscard]] std::string publication_json(const Publication& publication);
[[nodiscard]] std::string history_json(std::span<const Revision> revisions);
[[nodiscard]] std::string status_json(std::uint64_t version, const std::string& fingerprint,
                                      bool agreed,
                                      const std::optional<std::vector<ClientStatus>>& clients,
                                      const std::optional<FleetHealth>& health);

[[nodiscard]] std::string summary_json(const MigrationSummary& summary);
[[nodiscard]] std::string survey_json(const MoveSurvey& survey);

}  // namespace keywheel::cli
