#include "migration_report.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "figures.hpp"
#include "json_text.hpp"
#include "records.hpp"
#include "table.hpp"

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

void write_findings(Output& out, const MigrationSummary& summary) {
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

}  // namespace

void print_summary(Output& out, const MigrationSummary& summary, ReportStyle style) {
  if (style.json) {
    out.write(fmt::format(R"({{"copied":{},"copied_bytes":{},"deleted":{},)", summary.copied,
                          summary.copied_bytes, summary.deleted));
    write_findings_json(out, summary);
    return;
  }
  out.write(fmt::format("{}: copied {} ({}) and deleted {} in {:.1f} s.\n",
                        summary.complete ? "Done" : "Not done", count_of(summary.copied, "key"),
                        count_of(summary.copied_bytes, "byte"), with_commas(summary.deleted),
                        summary.seconds));
  write_findings(out, summary);
}

void print_survey(Output& out, const MoveSurvey& survey, ReportStyle style) {
  if (style.json) {
    out.write(fmt::format(R"({{"keys":{})", survey.keys));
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
  write_findings(out, survey.summary);
  flows.print(out, style.max_rows);
  biggest.print(out, style.max_rows);
}

}  // namespace keywheel::cli
