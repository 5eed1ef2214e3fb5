#include <keywheel/ring_file.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <keywheel/error.hpp>
#include <keywheel/limits.hpp>

#include "core/pins.hpp"
#include "core/text.hpp"
#include "formats/atomic_file.hpp"
#include "formats/ring_format.hpp"
#include "formats/strict_json.hpp"

namespace keywheel {
namespace {

using Json = nlohmann::json;

// From here up, a double no longer tells neighbouring whole numbers apart.
constexpr std::uint64_t inexact_double = std::uint64_t{1} << 53;

constexpr std::array<std::string_view, 9> cluster_fields{
    "keywheel", "scheme", "options", "replicas", "backend", "databases", "data", "nodes", "guard"};
constexpr std::array<std::string_view, 4> guard_fields{"fleet", "epoch", "phase", "from"};
constexpr std::array<std::string_view, 6> node_fields{"name",    "weight", "zone",
                                                      "address", "points", "pins"};

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorCode::invalid, message); }

// Text like `user:password@host` is kept out of messages.
bool may_hold_password(std::string_view text) { return text.find('@') != std::string_view::npos; }

// A value for a message. Lists and objects are not shown, since they might hold a secret.
std::string describe(const Json& value) {
  if (value.is_structured()) {
    return value.is_array() ? "a list" : "an object";
  }
  if (!value.is_string()) {
    return value.dump();
  }
  const auto& text = value.get_ref<const std::string&>();
  return may_hold_password(text) ? "text" : detail::quoted(text);
}

void require(bool satisfied, std::string_view field, std::string_view kind, const Json& value) {
  if (!satisfied) {
    refuse(fmt::format("{} must be {}, not {}", field, kind, describe(value)));
  }
}

void check_fields(const Json& object, std::span<const std::string_view> known) {
  for (const auto& field : object.items()) {
    const std::string& name = field.key();
    if (std::find(known.begin(), known.end(), name) == known.end()) {
      const bool secret = detail::lower_case(name).find("pass") != std::string::npos;
      refuse(fmt::format(
          "unknown field {}; {}", detail::quoted(name),
          secret ? "passwords never go in a ring file" : detail::suggestion(name, known)));
    }
  }
}

const Json* find_field(const Json& object, std::string_view name) {
  const auto found = object.find(name);
  return found == object.end() ? nullptr : &*found;
}

std::optional<std::uint64_t> as_whole(const Json& value) {
  if (value.is_number_unsigned()) {
    return value.get<std::uint64_t>();
  }
  if (value.is_number()) {
    const auto number = value.get<double>();
    if (number >= 0 && number < static_cast<double>(inexact_double) &&
        number == std::floor(number)) {
      return static_cast<std::uint64_t>(number);
    }
  }
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc{} && end == text.data() + text.size()) {
      return number;
    }
  }
  return std::nullopt;
}

template <class Whole>
Whole read_whole(const Json& value, std::string_view field, Whole least, Whole most) {
  const auto number = as_whole(value);
  if (number && *number >= least && *number <= most) {
    return static_cast<Whole>(*number);
  }
  const bool too_large = number
                             ? *number > most
                             : value.is_number() && value.get<double>() > static_cast<double>(most);
  throw Error(too_large ? ErrorCode::limit : ErrorCode::invalid,
              fmt::format("{} must be a whole number from {} to {}, not {}", field, least, most,
                          describe(value)));
}

void read_text(const Json& object, std::string_view field, std::string& into) {
  if (const Json* value = find_field(object, field)) {
    require(value->is_string(), field, "text in double quotes", *value);
    into = value->get<std::string>();
  }
}

std::vector<std::uint64_t> read_points(const Json& list) {
  require(list.is_array(), "points", "a list of whole numbers", list);
  if (list.empty()) {
    refuse("points is empty; leave it out for hashed points, or set the weight to 0 for none");
  }
  std::vector<std::uint64_t> points;
  points.reserve(list.size());
  for (const Json& point : list) {
    points.push_back(read_whole<std::uint64_t>(point, "each of points", 0, UINT64_MAX));
  }
  return points;
}

std::vector<int> read_databases(const Json& list) {
  require(list.is_array(), "databases", "a list of whole numbers, such as [0]", list);
  if (list.empty()) {
    refuse("databases is empty; list the ring's own, or leave it out for all of them");
  }
  std::vector<int> databases;
  for (const Json& database : list) {
    databases.push_back(static_cast<int>(
        read_whole<std::uint32_t>(database, "each of databases", 0, limits::database)));
  }
  return databases;
}

Node read_node(const Json& object, std::size_t position) {
  Node node;
  try {
    require(object.is_object(), "each node", R"(an object such as {"name": "cache-1"})", object);
    read_text(object, "name", node.name);
    check_fields(object, node_fields);
    if (!object.contains("name")) {
      refuse(R"(the field "name" is missing)");
    }
    read_text(object, "zone", node.zone);
    read_text(object, "address", node.address);
    if (const Json* weight = find_field(object, "weight")) {
      node.weight = read_whole<std::uint32_t>(*weight, "weight", 0, limits::weight);
    }
    if (const Json* points = find_field(object, "points")) {
      node.points = read_points(*points);
    }
    std::string pins;
    read_text(object, "pins", pins);
    node.pins = detail::parse_pins(pins);
  } catch (const Error& error) {
    const bool nameless = node.name.empty() || may_hold_password(node.name);
    throw error.within(nameless ? fmt::format("nodes[{}]", position)
                                : "node " + detail::quoted(node.name));
  }
  return node;
}

OptionValue read_option(const std::string& name, const Json& value) {
  if (value.is_boolean()) {
    return value.get<bool>();
  }
  if (value.is_string()) {
    return value.get<std::string>();
  }
  require(value.is_number(), "option " + detail::quoted(name), "a number, text, true or false",
          value);
  if (const auto number = as_whole(value); number && *number <= INT64_MAX) {
    return static_cast<std::int64_t>(*number);
  }
  // Only the scheme knows the option's range, so let it judge the number as it was written.
  return value.dump();
}

// Comes before the other fields, which a newer format may have changed. A version that is too low
// for the fields is let through: someone has added one by hand, and what it means is plain.
void check_version(const Json& root) {
  const Json* field = find_field(root, "keywheel");
  if (field == nullptr) {
    refuse(R"(the field "keywheel" is missing; a ring file begins {"keywheel": 1, ...)");
  }
  const std::uint64_t version = as_whole(*field).value_or(0);
  require(version > 0, "keywheel", "the format version, 1 or 2", *field);
  if (version > newest_format) {
    refuse(
        fmt::format("the file has format version {}, and this release reads up to version {}; "
                    "upgrade keywheel",
                    version, newest_format));
  }
}

std::string json_text(const std::string& text) { return Json(text).dump(); }

std::string format_options(const Options& options) {
  std::vector<std::string> fields;
  for (const auto& [name, value] : options) {
    const bool is_text = std::holds_alternative<std::string>(value);
    fields.push_back(json_text(name) + ": " +
                     (is_text ? json_text(to_string(value)) : to_string(value)));
  }
  return fmt::format("{{{}}}", fmt::join(fields, ", "));
}

std::string format_node(const Node& node) {
  std::string text =
      fmt::format(R"({{"name": {}, "weight": {})", json_text(node.name), node.weight);
  if (!node.zone.empty()) {
    text += R"(, "zone": )" + json_text(node.zone);
  }
  if (!node.address.empty()) {
    text += R"(, "address": )" + json_text(node.address);
  }
  std::string_view separator = R"(, "points": [)";
  for (const std::uint64_t point : node.points) {
    // In quotes, a large point survives tools that read every number as a double.
    text += fmt::format("{0}{1}{2}{1}", separator, point < inexact_double ? "" : "\"", point);
    separator = ", ";
  }
  text += node.points.empty() ? "" : "]";
  if (!node.pins.empty()) {
    text += R"(, "pins": )" + json_text(detail::format_pins(node.pins));
  }
  return text + "}";
}

void check_size(std::string_view text) {
  if (text.size() > limits::file_bytes) {
    throw Error(ErrorCode::limit, fmt::format("the ring file takes {} bytes, over the limit of {}",
                                              text.size(), limits::file_bytes));
  }
}

template <class Step>
auto naming(const std::filesystem::path& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

Cluster read_ring(const Json& root);

Guard read_guard(const Json& object) {
  require(object.is_object(), "it", "an object", object);
  check_fields(object, guard_fields);
  Guard guard;
  read_text(object, "fleet", guard.fleet);
  guard.epoch =
      read_whole<std::uint64_t>(object.value("epoch", Json()), "epoch", 1, inexact_double);
  std::string phase;
  read_text(object, "phase", phase);
  guard.phase = detail::phase_named(phase);
  if (const Json* from = find_field(object, "from")) {
    guard.from = std::make_shared<const Cluster>(read_ring(*from));
  }
  return guard;
}

Cluster read_ring(const Json& root) {
  require(root.is_object(), "a ring file", R"(an object such as {"keywheel": 1, "nodes": []})",
          root);
  check_version(root);
  check_fields(root, cluster_fields);

  Cluster cluster;
  read_text(root, "scheme", cluster.scheme);
  read_text(root, "backend", cluster.backend);
  if (const Json* databases = find_field(root, "databases")) {
    cluster.databases = read_databases(*databases);
  }
  std::string data{to_string(cluster.data)};
  read_text(root, "data", data);
  cluster.data = parse_data(data);
  if (const Json* replicas = find_field(root, "replicas")) {
    cluster.replicas = read_whole<std::uint32_t>(*replicas, "replicas", 1, limits::replicas);
  }
  if (const Json* options = find_field(root, "options")) {
    require(options->is_object(), "options", "an object", *options);
    for (const auto& option : options->items()) {
      cluster.options.emplace(option.key(), read_option(option.key(), option.value()));
    }
  }
  const Json* nodes = find_field(root, "nodes");
  if (nodes == nullptr) {
    refuse(R"(the field "nodes" is missing; for no nodes, write "nodes": [])");
  }
  require(nodes->is_array(), "nodes", "a list", *nodes);
  cluster.nodes.reserve(nodes->size());
  for (const Json& node : *nodes) {
    cluster.nodes.push_back(read_node(node, cluster.nodes.size()));
  }
  try {
    if (const Json* guard = find_field(root, "guard")) {
      cluster.guard = read_guard(*guard);
    }
  } catch (const Error& error) {
    throw error.within("guard");
  }
  return cluster;
}

std::string format_ring(const Cluster& normal) {
  std::string text = fmt::format(
      "{{\n  \"keywheel\": {},\n  \"scheme\": {},\n  \"options\": {},\n  \"replicas\": {},\n",
      format_of(normal), json_text(normal.scheme), format_options(normal.options), normal.replicas);
  if (!normal.backend.empty()) {
    text += fmt::format("  \"backend\": {},\n", json_text(normal.backend));
  }
  if (!normal.databases.empty()) {
    text += fmt::format("  \"databases\": [{}],\n", fmt::join(normal.databases, ", "));
  }
  if (normal.data != Data::durable) {
    text += fmt::format("  \"data\": \"{}\",\n", to_string(normal.data));
  }
  text += "  \"nodes\": [";
  std::string_view separator = "\n    ";
  for (const Node& node : normal.nodes) {
    text.append(separator).append(format_node(node));
    separator = ",\n    ";
  }
  text += normal.nodes.empty() ? "]" : "\n  ]";
  if (const std::optional<Guard>& guard = normal.guard) {
    text += fmt::format(",\n  \"guard\": {{\"fleet\": \"{}\", \"epoch\": {}, \"phase\": \"{}\"{}}}",
                        guard->fleet, guard->epoch, to_string(guard->phase),
                        guard->from ? ", \"from\": " + format_ring(*guard->from) : "");
  }
  return text + "\n}";
}

// YAML and most other configs begin with a word, a dash or a comment.
bool is_another_format(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos || text.find("\"keywheel\"") != std::string_view::npos) {
    return false;
  }
  const char first = text[start];
  return first == '#' || first == '-' || (first >= 'a' && first <= 'z') ||
         (first >= 'A' && first <= 'Z');
}

std::uint64_t format_in(const Json& ring) {
  const Json* version = find_field(ring, "keywheel");
  const Json* guard = find_field(ring, "guard");
  const Json* from = guard != nullptr ? find_field(*guard, "from") : nullptr;
  const Json* nodes = find_field(ring, "nodes");
  const bool has_pins =
      nodes != nullptr && std::any_of(nodes->begin(), nodes->end(),
                                      [](const Json& node) { return node.contains("pins"); });
  return std::max<std::uint64_t>(
      {ring.contains("databases") || ring.contains("data") || has_pins ? 2U : 1U,
       version != nullptr ? as_whole(*version).value_or(1) : 1,
       from != nullptr ? format_in(*from) : 1});
}

}  // namespace

Phase detail::phase_named(std::string_view name) {
  for (const Phase phase :
       {Phase::stable, Phase::move, Phase::clean, Phase::revert, Phase::revert_clean}) {
    if (to_string(phase) == name) return phase;
  }
  refuse("phase: " + quoted(name) + " is unknown");
}

std::uint64_t detail::format_to_read(std::string_view text) {
  try {
    return format_in(parse_ring_json(text));
  } catch (const Error&) {
    return 1;
  }
}

std::uint32_t format_of(const Cluster& cluster) noexcept {
  if (!cluster.databases.empty() || cluster.data != Data::durable || cluster.has_pins()) {
    return 2;
  }
  return cluster.guard && cluster.guard->from ? format_of(*cluster.guard->from) : 1;
}

Cluster parse_cluster(std::string_view text) {
  check_size(text);
  if (is_another_format(text)) {
    refuse(
        "this is not a ring file, which is a JSON object; `keywheel import` makes one from a "
        "config or a list of servers");
  }
  return normalized(read_ring(detail::parse_ring_json(text)));
}

std::string format_cluster(const Cluster& cluster) {
  std::string text = format_ring(normalized(cluster)) + "\n";
  check_size(text);
  return text;
}

Cluster read_cluster(const std::filesystem::path& path) {
  const std::string text = detail::read_file(path, limits::file_bytes);
  return naming(path, [&] { return parse_cluster(text); });
}

void write_cluster(const std::filesystem::path& path, const Cluster& cluster) {
  detail::write_file(path, naming(path, [&] { return format_cluster(cluster); }));
}

void create_cluster(const std::filesystem::path& path, const Cluster& cluster) {
  detail::create_file(path, naming(path, [&] { return format_cluster(cluster); }));
}

void edit_cluster(const std::filesystem::path& path, const std::function<void(Cluster&)>& edit) {
  detail::edit_file(path, limits::file_bytes, [&](std::string_view text) {
    return naming(path, [&] {
      Cluster cluster = parse_cluster(text);
      edit(cluster);
      return format_cluster(cluster);
    });
  });
}

}  // namespace keywheel
