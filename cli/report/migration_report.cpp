#include "report/migration_report.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "io/records.hpp"
#include "report/advice.hpp"
#include "report/figures.hpp"
#include "report/json_text.hpp"
#include "report/table.hpp"

namespace keywheel::cli {
namespace {

constexpr auto left = Table::Align::left;

/// Messages from a server need not be UTF-8.
std::string json_of(const std::string& text) {
  return json_string(text).value_or(json_string(detail::quoted(text)).value_or("null"));
}

/// Writes `,"name":[...]`, with `write(item)` for each item.
template <class Item, class Write>
void write_list(Output& out, std::string_view name, const std::vector<Item>& items,
                const Write& write) {
  out.write(fmt::format(R"(,"{}":[)", name));
  for (const Item& item : items) {
    out.write(&item == items.data() ? "" : ",");
    write(item);
  }
  out.write("]");
}

/// The rest of an object that has been opened.
void write_findings_json(Output& out, const MigrationSummary& summary) {
  const auto write_problem = [&](const KeyProblem& problem) {
    write_key(out, problem.key, Format::json);
    out.write(fmt::format(R"(,"server":{},"database":{},"cause":{}}})", json_of(problem.server),
                          problem.database, json_of(problem.cause)));
  };
  out.write(fmt::format(R"("complete":{},"failed":{},"strays":{},"seconds":{:.3f})",
                        summary.complete, summary.failed, summary.strays, summary.seconds));
  write_list(out, "dropped_examples", summary.dropped_examples, write_problem);
  write_list(out, "failed_examples", summary.failed_examples, write_problem);
  write_list(out, "stray_examples", summary.stray_examples, write_problem);
  write_list(out, "notes", summary.notes,
             [&](const std::string& note) { out.write(json_of(note)); });
  out.write("}\n");
}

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
    out.write(fmt::format(
        R"({{"copied":{},"copied_bytes":{},"deleted":{},"discarded":{},"dropped":{},)",
        summary.copied, summary.copied_bytes, summary.deleted, summary.discarded, summary.dropped));
    write_findings_json(out, summary);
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
    out.write(fmt::format(R"({{"keys":{},"refused":{})", survey.keys, survey.refused));
    write_list(out, "flows", survey.flows, [&](const MoveSurvey::Flow& flow) {
      out.write(fmt::format(R"({{"from":{},"to":{},"keys":{},"bytes":{}}})", json_of(flow.from),
                            json_of(flow.to), flow.keys, flow.bytes));
    });
    write_list(out, "biggest", survey.biggest, [&](const MoveSurvey::BigKey& big) {
      write_key(out, big.key, Format::json);
      out.write(fmt::format(R"(,"database":{},"from":{},"bytes":{}}})", big.database,
                            json_of(big.from), big.bytes));
    });
    out.write(",");
    write_findings_json(out, survey.summary);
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

std::string health_json(const FleetHealth& health) {
  nlohmann::ordered_json servers = nlohmann::ordered_json::array();
  for (const FleetHealth::Server& server : health.servers) {
    servers.push_back({{"address", server.address},
                       {"reachable", server.reachable},
                       {"replica", server.is_replica},
                       {"epoch", server.epoch},
                       {"keys", server.keys},
                       {"used_bytes", server.used_bytes},
                       {"limit_bytes", server.limit_bytes}});
  }
  return nlohmann::ordered_json{{"clients_work", health.clients_work},
                                {"servers", servers},
                                {"problems", health.problems},
                                {"advice", advice(health.ways).erase(0, 1)}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace keywheel::cli
