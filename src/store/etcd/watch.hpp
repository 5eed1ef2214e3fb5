#pragma once

#include "store/etcd/gateway.hpp"

namespace keywheel::detail::etcd {

/// RingStore::watch, for `key`.
void watch_key(Gateway& gateway, const std::string& key, const std::stop_token& stop,
               const std::function<void(const Revision&)>& changed, const ProblemHandler& problem);

}  // namespace keywheel::detail::etcd
