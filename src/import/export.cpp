#include <fmt/core.h>
#include <yaml-cpp/emitter.h>
#include <keywheel/error.hpp>
#include <keywheel/import.hpp>

#include "core/text.hpp"
#include "schemes/host_port.hpp"

namespace keywheel {
namespace {

[[noreturn]] void refuse(const Node& node, std::string_view cause) {
  throw Error(ErrorCode::invalid, fmt::format("node {}: {}", detail::quoted(node.name), cause));
}

std::string yaml_string(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << text;
  return emitter.c_str();
}

std::string twemproxy_server(const Node& node) {
  const std::string& address = node.endpoint();
  if ((node.name + address).find(' ') != std::string::npos)
    refuse(node, "twemproxy takes no space in a name or an address");
  const std::uint32_t port = detail::HostPort(address).port_number();
  if (!address.starts_with('/') && (port == 0 || port > 65535))
    refuse(node, "twemproxy needs its host:port; set its address");
  const std::string unnamed = fmt::format("{}:{}", address, node.weight);
  return node.address.empty() ? unnamed : unnamed + " " + node.name;
}

std::string twemproxy_settings(const Cluster& cluster) {
  std::string text;
  for (const auto& [name, value] : cluster.options) {
    const std::string word = to_string(value);
    if (word.empty()) continue;
    text += fmt::format("  {}: {}\n", name, name == "hash_tag" ? yaml_string(word) : word);
  }
  text += "  servers:\n";
  for (const Node& node : cluster.nodes)
    text += fmt::format("    - {}\n", yaml_string(twemproxy_server(node)));
  return text;
}

std::string nginx_servers(const Cluster& cluster) {
  std::string text;
  for (const Node& node : cluster.nodes) {
    if (node.endpoint() != node.name)
      refuse(node, "nginx places keys by a server's address, so that must be its name");
    if (node.name.find_first_of(" ;{}#\"'\\") != std::string::npos)
      refuse(node, "that is not the address of an nginx server");
    text += node.weight == 0 ? fmt::format("    server {} down;\n", node.name)
                             : fmt::format("    server {} weight={};\n", node.name, node.weight);
  }
  return text;
}

}  // namespace

std::string export_config(const Cluster& cluster) {
  const Cluster checked = normalized(cluster);
  if (checked.nodes.empty()) throw Error(ErrorCode::invalid, "nodes: there is none to export");
  if (checked.scheme == "twemproxy") return twemproxy_settings(checked);
  if (checked.scheme == "nginx") return nginx_servers(checked);
  throw Error(ErrorCode::invalid,
              fmt::format("scheme: only twemproxy and nginx have a config to export, not {}",
                          checked.scheme));
}

}  // namespace keywheel
