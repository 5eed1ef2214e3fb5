#pragma once

// The list of clients: `<key>/clients/<name>/<random id>`, each entry under a lease of its own.

#include "store/etcd/gateway.hpp"

namespace keywheel::detail::etcd {

/// Nothing is written until the first report. The result must not outlive `gateway`.
[[nodiscard]] std::unique_ptr<Registration> lease_entry(Gateway& gateway, const std::string& key,
                                                        const std::string& name,
                                                        ProblemHandler problem);

/// In name order.
[[nodiscard]] std::vector<ClientStatus> leased_entries(Gateway& gateway, const std::string& key);

}  // namespace keywheel::detail::etcd
