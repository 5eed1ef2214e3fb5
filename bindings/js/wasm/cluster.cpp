// Makes and checks clusters, for src/cluster.js. Each call replies with the cluster's fingerprint
// and then the text of its ring file.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <keywheel/ring_file.hpp>

#include "batch.hpp"
#include "boundary.hpp"
#include "core/pins.hpp"
#include "formats/ring_format.hpp"

namespace keywheel::wasm {
namespace {

/// A cluster's fields, in the order that src/cluster.js lists them. A list has its length first,
/// and a field that may be left out is a list of one or none. Numbers fit their fields.
class Fields {
 public:
  Fields(const std::uint64_t* numbers, std::vector<std::string_view> texts)
      : numbers_(numbers), texts_(std::move(texts)) {}

  std::string_view text() { return texts_[next_text_++]; }
  std::uint64_t wide() { return *numbers_++; }
  std::uint32_t number() { return static_cast<std::uint32_t>(wide()); }
  bool given() { return wide() != 0; }

 private:
  const std::uint64_t* numbers_;
  std::vector<std::string_view> texts_;
  std::size_t next_text_ = 0;
};

Node take_node(Fields& fields, std::size_t position) {
  Node node;
  node.name = fields.text();
  if (fields.given()) node.weight = fields.number();
  node.zone = fields.text();
  node.address = fields.text();
  node.points.resize(fields.number());
  for (std::uint64_t& point : node.points) point = fields.wide();
  try {
    node.pins = detail::parse_pins(fields.text());
  } catch (const Error& error) {
    throw error.within("nodes[" + std::to_string(position) + "]");
  }
  return node;
}

Cluster take_cluster(Fields& fields) {
  if (fields.given() && fields.number() > newest_format) {
    throw Error(ErrorCode::invalid,
                "keywheel: the format is newer than this release reads; upgrade keywheel");
  }
  Cluster cluster;
  if (fields.given()) cluster.scheme = fields.text();
  for (std::uint32_t left = fields.number(); left > 0; --left) {
    const std::string name(fields.text());
    cluster.options[name] = std::string(fields.text());
  }
  if (fields.given()) cluster.replicas = fields.number();
  cluster.backend = fields.text();
  cluster.databases.resize(fields.number());
  for (int& database : cluster.databases) database = static_cast<int>(fields.number());
  if (fields.given()) cluster.data = parse_data(fields.text());
  cluster.nodes.resize(fields.number());
  for (std::size_t i = 0; i < cluster.nodes.size(); ++i) cluster.nodes[i] = take_node(fields, i);
  if (fields.given()) {
    Guard guard;
    guard.fleet = fields.text();
    guard.epoch = fields.wide();
    try {
      guard.phase = detail::phase_named(fields.text());
    } catch (const Error& error) {
      throw error.within("guard");
    }
    if (fields.given()) guard.from = std::make_shared<const Cluster>(take_cluster(fields));
    cluster.guard = std::move(guard);
  }
  return cluster;
}

void reply_with(const Cluster& cluster) {
  reply().text = fingerprint(cluster) + format_cluster(cluster);
}

}  // namespace

KEYWHEEL_EXPORT void cluster_from_nodes(const std::uint64_t* numbers, const std::uint32_t* sizes,
                                        const char* bytes, std::size_t count) noexcept {
  guarded([&] {
    Fields fields(numbers, batch(sizes, bytes, count));
    reply_with(take_cluster(fields));
  });
}

KEYWHEEL_EXPORT void cluster_from_file(const char* text, std::size_t size) noexcept {
  guarded([&] { reply_with(parse_cluster({text, size})); });
}

}  // namespace keywheel::wasm
