#pragma once

#include <string>

#include <keywheel/follower.hpp>

#include "module.hpp"

namespace keywheel::python {

/// The bytes of a field of one of the Python package's settings objects.
[[nodiscard]] inline std::string field(nb::handle settings, const char* name) {
  const auto bytes = nb::cast<nb::bytes>(settings.attr(name));
  return {bytes.c_str(), bytes.size()};
}

/// A keywheel._stores.Source, in a form that can be used without the GIL. No Python code is ever
/// called from a follower's threads, so they cannot hold up the interpreter's exit.
struct Source {
  explicit Source(nb::handle source) : location(field(source, "location")) {
    if (is_remote(location)) options = StoreOptions::from_environment();
    if (options.ca_file.empty()) options.ca_file = field(source, "system_ca_file");
    following.cache_file = field(source, "cache_file");
    following.client_name = field(source, "client_name");
    following.registered = nb::cast<bool>(source.attr("registered"));
  }

  [[nodiscard]] std::shared_ptr<RingStore> open() const { return open_store(location, options); }

  std::string location;
  StoreOptions options;
  FollowOptions following;
};

}  // namespace keywheel::python
