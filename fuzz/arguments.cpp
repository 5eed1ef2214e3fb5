#include "args/node_arguments.hpp"
#include "store/etcd/address.hpp"
#include "target.hpp"

namespace keywheel::fuzz {
namespace {

Cluster cluster_of(std::string_view word) {
  cli::Arguments args;
  args.add("NODE", std::string(word));
  const Node node = cli::node_arguments(args).at(0).applied_to({});
  return normalized({.scheme = "ring", .nodes = {node}});
}

// An address that is accepted must spell the URL again.
void check_address(std::string_view url) {
  const detail::etcd::Address address = detail::etcd::parse_address(url);
  std::string spelled;
  for (const std::string& endpoint : address.endpoints) {
    spelled += (spelled.empty() ? "://" : ",") + endpoint;
  }
  require(!spelled.empty() && url.substr(url.find("://")) == spelled + address.key);
}

}  // namespace

void run(std::string_view input) {
  check_cluster([&] { return cluster_of(input); });
  may_refuse([&] { check_address(input); });
}

}  // namespace keywheel::fuzz
