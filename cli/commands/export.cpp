#include <keywheel/error.hpp>
#include <keywheel/import.hpp>

#include "commands/commands.hpp"
#include "io/output.hpp"
#include "io/rings.hpp"

namespace keywheel::cli {
namespace {

Exit run(const Arguments& args, Output& out) {
  const Cluster cluster = read_ring(args.value("RING"));
  try {
    out.write(export_config(cluster));
  } catch (const Error& error) {
    throw Error(error.code(), args.value("RING") + ": " + error.what());
  }
  return Exit::done;
}

}  // namespace

Command export_command() {
  return {
      .name = "export",
      .summary = "Print the lines that make twemproxy or nginx place keys as a ring does",
      .positionals = {ring_argument},
      .options = {},
      .examples = {"export new.json"},
      .run = run,
  };
}

}  // namespace keywheel::cli
