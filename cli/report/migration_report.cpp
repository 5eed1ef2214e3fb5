#include "report/migration_report.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "report/figures.hpp"
#include "report/json_reports.hpp"
#include "report/table.hpp"

namespace keywheel::cli {
namespace {

constexpr auto left = Table::Align::left;

void write_problems(Output& out, const std::vector<KeyProblem>& problems) {
  for (const KeyProblem& problem : problems) {
    const std::string cause =
        detail::is_printable_utf8(problem.cause) ? problem.cause : detail::quoted(problem.cause);
    out.write(fmt::format("  {} on {}, database {}{}{}\n", detail::quoted(problem.key),
                          problem.server, problem.database, cause.empty() ? "" : ": ", cause));
  }
}

}  // namespace

void print_findings(Output& out, const MigrationSummary& summary) {
  if (summary.discarded > 0) {
    out.write(fmt::format("Discarded, as you asked: {}.\n", count_of(summary.discarded, "key")));
  }
  if (summary.dropped > 0) {
    out.write(fmt::format("Dropped, rather than risk an old value: {}, such as:\n",
                          count_of(summary.dropped, "key")));
    write_problems(out, summary.dropped_examples);
  }
  if (summary.failed > 0) {
    out.write(fmt::format("{} failed, such as:\n", count_of(summary.failed, "key")));
    write_problems(out, summary.failed_examples);
  }
  if (summary.strays > 0) {
    out.write(fmt::format("Left alone, on a server that does not own them: {}, such as:\n",
                          count_of(summary.strays, "key")));
    write_problems(out, summary.stray_examples);
  }
  for (const std::string& note : summary.notes) {
    out.write(note + "\n");
  }
}

void print_summary(Output& out, const MigrationSummary& summary, ReportStyle style) {
  if (style.json) {
    out.write(summary_json(summary));
    return;
  }
  out.write(fmt::format("{}: copied {} ({}) and deleted {} in {:.1f} s.\n",
                        summary.complete ? "Done" : "Not done", count_of(summary.copied, "key"),
                        count_of(summary.copied_bytes, "byte"), with_commas(summary.deleted),
                        summary.seconds));
  print_findings(out, summary);
}

void print_survey(Output& out, const MoveSurvey& survey, ReportStyle style) {
  if (style.json) {
    out.write(survey_json(survey));
    return;
  }
  Table flows{{{"FROM", left}, {"TO", left}, {"KEYS"}, {"BYTES"}}};
  std::uint64_t bytes = 0;
  for (const MoveSurvey::Flow& flow : survey.flows) {
    bytes += flow.bytes;
    const auto size = static_cast<double>(flow.bytes);
    flows.add({.cells = {flow.from, flow.to, with_commas(flow.keys), with_commas(flow.bytes)},
               .bar = size,
               .rank = size});
  }
  Table biggest{{{"BIGGEST KEYS", left}, {"FROM", left}, {"DATABASE"}, {"BYTES"}}};
  for (const MoveSurvey::BigKey& big : survey.biggest) {
    biggest.add({.cells = {detail::quoted(big.key), big.from, std::to_string(big.database),
                           with_commas(big.bytes)},
                 .rank = static_cast<double>(big.bytes)});
  }
  out.write(fmt::format("Dry run: {} would move, taking {}.\n", count_of(survey.keys, "key"),
                        count_of(bytes, "byte")));
  print_findings(out, survey.summary);
  flows.print(out, style.max_rows);
  biggest.print(out, style.max_rows);
}

void print_health(Output& out, const FleetHealth& health, std::size_t max_rows) {
  Table table{
      {{"SERVER", left}, {"STATE", left}, {"EPOCH", left}, {"KEYS"}, {"BYTES USED"}, {"LIMIT"}}};
  for (const FleetHealth::Server& server : health.servers) {
    const bool is_usual = server.reachable && !server.is_replica &&
                          (server.epoch.empty() || server.epoch == "current");
    const auto figure = [&](std::uint64_t number) {
      return server.reachable ? with_commas(number) : "-";
    };
    table.add({.cells = {server.address,
                         !server.reachable   ? "unreachable"
                         : server.is_replica ? "replica"
                                             : "primary",
                         server.epoch.empty() ? "-" : server.epoch, figure(server.keys),
                         figure(server.used_bytes),
                         server.reachable && server.limit_bytes == 0 ? "none"
                                                                     : figure(server.limit_bytes)},
               .rank = is_usual ? 0.0 : 1.0});
  }
  table.print(out, max_rows);
  out.write(health.clients_work ? "\nClients can use every server.\n" : "\nClients would fail.\n");
}

}  // namespace keywheel::cli
