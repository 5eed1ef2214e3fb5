#include "io/observations.hpp"

#include <optional>
#include <unordered_map>

#include "core/text.hpp"
#include "import/config_text.hpp"
#include "io/records.hpp"

namespace keywheel::cli {
namespace {

class NodeFinder {
 public:
  explicit NodeFinder(std::span<const Node> nodes) {
    for (NodeId id = 0; id < nodes.size(); ++id) {
      if (!nodes[id].address.empty() && !ids_.emplace(nodes[id].address, id).second) {
        ids_[nodes[id].address].reset();
      }
    }
    for (NodeId id = 0; id < nodes.size(); ++id) {
      ids_[nodes[id].name] = id;
    }
    ids_["NONE"] = no_node;
  }

  NodeId operator()(std::string_view word) const {
    auto found = ids_.find(word);
    if (found == ids_.end()) {
      // Spreadsheets pad and quote their fields.
      word = detail::trimmed(word);
      const bool in_quotes = word.size() > 1 && word.starts_with('"') && word.ends_with('"');
      found = ids_.find(in_quotes ? word.substr(1, word.size() - 2) : word);
    }
    if (found == ids_.end()) {
      throw Error(ErrorCode::not_found, "no node has the name or address " + detail::quoted(word) +
                                            "; letter case and Unicode form must match too");
    }
    if (!found->second) {
      throw Error(ErrorCode::invalid,
                  "several nodes have the address " + detail::quoted(word) + "; give the name");
    }
    return *found->second;
  }

 private:
  /// Empty for an address that nodes share.
  std::unordered_map<std::string_view, std::optional<NodeId>> ids_;
};

std::string take_key(std::string_view& line) {
  std::string key;
  if (line.starts_with('"')) {
    key = take_quoted_key(line);
  } else {
    key = line.substr(0, line.find('\t'));
    line.remove_prefix(key.size());
  }
  if (!line.starts_with('\t')) {
    throw Error(ErrorCode::invalid, "expected a key, a tab and a node");
  }
  line.remove_prefix(1);
  return key;
}

}  // namespace

ObservationFile parse_observations(std::string_view text, std::span<const Node> nodes) {
  const NodeFinder find_node{nodes};
  ObservationFile seen;
  text = detail::checked_text(text);
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = detail::take_line(text);
    // A key may begin with #, but then a tab follows it.
    const bool is_comment =
        detail::trimmed(line).starts_with('#') && line.find('\t') == std::string_view::npos;
    if (is_comment || detail::trimmed(line).empty()) {
      continue;
    }
    try {
      seen.keys.push_back(take_key(line));
      seen.owners.push_back(find_node(detail::take_until(line, '\t')));
    } catch (const Error& error) {
      detail::refuse_line(number, error.what(), error.code());
    }
    if (seen.first_padded_line == 0 && detail::trimmed(seen.keys.back()) != seen.keys.back()) {
      seen.first_padded_line = number;
    }
  }
  if (seen.keys.empty()) {
    throw Error(ErrorCode::invalid, "there are no key<TAB>node lines");
  }
  return seen;
}

}  // namespace keywheel::cli
