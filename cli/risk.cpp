#include "risk.hpp"

#include <fmt/core.h>
#include <keywheel/error.hpp>

#include "figures.hpp"

namespace keywheel::cli {

void refuse_risky(const Arguments& args, const Plan& plan) {
  if (args.has(force_option.name)) {
    return;
  }
  if (plan.after.peak_to_fair == 0) {
    throw Error(ErrorCode::invalid,
                "the ring has no usable node, so no key would have an owner; --force publishes it "
                "all the same");
  }
  if (plan.moved > 0.05 && plan.moved > 2 * plan.minimum) {
    throw Error(ErrorCode::invalid, fmt::format("the ring moves {} of keys, more than twice the {} "
                                                "that it must; --force publishes it all the same",
                                                percent(plan.moved), percent(plan.minimum)));
  }
}

}  // namespace keywheel::cli
