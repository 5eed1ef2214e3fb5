#include <keywheel/report_json.hpp>

#include <nlohmann/json.hpp>

namespace keywheel {
namespace {

using Json = nlohmann::ordered_json;

template <class Item, class Convert>
Json list(const std::vector<Item>& items, const Convert& convert) {
  Json array = Json::array();
  for (const Item& item : items) {
    array.push_back(convert(item));
  }
  return array;
}

Json load_object(const Load& load) {
  return {{"name", load.name},         {"weight", load.weight},
          {"share", load.share},       {"fair_share", load.fair_share},
          {"to_fair", load.to_fair()}, {"keys", load.keys}};
}

Json stats_object(const Stats& stats) {
  return {{"basis", to_string(stats.basis)},
          {"keys", stats.keys},
          {"replicas", stats.replicas},
          {"peak_to_fair", stats.peak_to_fair},
          {"nodes", list(stats.nodes, load_object)},
          {"zones", list(stats.zones, load_object)}};
}

Json node_name(const Stats& side, NodeId id) {
  return id == no_node ? Json(nullptr) : Json(side.nodes.at(id).name);
}

}  // namespace

std::string to_json(const Stats& stats) { return stats_object(stats).dump(); }

std::string to_json(const Plan& plan) {
  const auto move_object = [&](const Move& move) -> Json {
    return {{"from", node_name(plan.before, move.from)},
            {"to", node_name(plan.after, move.to)},
            {"share", move.share},
            {"keys", move.keys}};
  };
  const auto copy_object = [](const CopyChange& change) -> Json {
    return {{"node", change.node}, {"gained", change.gained}, {"lost", change.lost}};
  };
  const auto address_object = [](const AddressChange& change) -> Json {
    return {{"node", change.node}, {"from", change.from}, {"to", change.to}};
  };
  const Json by_server{{"moved_keys", plan.by_server.moved_keys},
                       {"moved", plan.by_server.moved},
                       {"minimum", plan.by_server.minimum},
                       {"copies_moved", plan.by_server.copies_moved},
                       {"assumes_tags", plan.by_server.assumes_tags}};
  const Json object{{"basis", to_string(plan.basis)},
                    {"keys", plan.keys},
                    {"moved_keys", plan.moved_keys},
                    {"moved", plan.moved},
                    {"minimum", plan.minimum},
                    {"between_unchanged", plan.between_unchanged},
                    {"copies_moved", plan.copies_moved},
                    {"by_server", by_server},
                    {"moves", list(plan.moves, move_object)},
                    {"copies", list(plan.copies, copy_object)},
                    {"address_changes", list(plan.address_changes, address_object)},
                    {"before", stats_object(plan.before)},
                    {"after", stats_object(plan.after)}};
  return object.dump();
}

}  // namespace keywheel
