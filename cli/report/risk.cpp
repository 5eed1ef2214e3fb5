#include "report/risk.hpp"

#include <fmt/core.h>
#include <keywheel/error.hpp>

#include "report/figures.hpp"

namespace keywheel::cli {

void refuse_risky(const Arguments& args, const Plan& plan) {
  if (args.has(force_option.name)) {
    return;
  }
  if (plan.after.peak_to_fair == 0) {
    throw Error(ErrorCode::invalid,
                "the ring has no usable node, so no client would take it; --force publishes it "
                "all the same");
  }
  const ServerMoves& data = plan.by_server;
  if (data.moved > 0.05 && data.moved > 2 * data.minimum) {
    throw Error(ErrorCode::invalid,
                fmt::format("the ring moves {} of keys{} to another server, more than twice the {} "
                            "that it must; --force publishes it all the same",
                            percent(data.moved), data.assumes_tags ? " that hold a hash tag" : "",
                            percent(data.minimum)));
  }
}

}  // namespace keywheel::cli
