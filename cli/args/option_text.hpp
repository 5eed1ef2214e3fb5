#pragma once

#include <string>

#include <keywheel/cluster.hpp>

namespace keywheel::cli {

/// "hash=md5, points=160", or "-" if there are none.
[[nodiscard]] std::string options_text(const Options& options);

}  // namespace keywheel::cli
