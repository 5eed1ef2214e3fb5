#include "store/etcd/messages.hpp"

#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include "store/etcd/base64.hpp"

namespace keywheel::detail::etcd {
namespace {

using Json = nlohmann::json;

Json encode(const Get& get) {
  return {{"request_range",
           {{"key", to_base64(get.key)},
            {"range_end", to_base64(get.end)},
            {"keys_only", get.keys_only}}}};
}

Json encode(const Put& put) {
  return {{"request_put",
           {{"key", to_base64(put.key)},
            {"value", to_base64(put.value)},
            {"lease", std::to_string(put.lease)}}}};
}

Json encode(const Delete& range) {
  return {{"request_delete_range",
           {{"key", to_base64(range.key)}, {"range_end", to_base64(range.end)}}}};
}

Json encode_all(const std::vector<Operation>& operations) {
  Json list = Json::array();
  for (const auto& operation : operations) {
    list.push_back(std::visit([](const auto& one) { return encode(one); }, operation));
  }
  return list;
}

[[noreturn]] void malformed() {
  throw Error(ErrorCode::unavailable, "the reply is not one that etcd's JSON gateway would send");
}

Json parse_object(std::string_view text) {
  const auto shallow = [](int depth, Json::parse_event_t, Json&) {
    if (depth > 16) malformed();
    return true;
  };
  Json value = Json::parse(text, shallow, false);
  if (!value.is_object()) malformed();
  return value;
}

// The gateway leaves out any field that is zero, false or empty, so these read absence as that.

const Json& field(const Json& object, const char* name) {
  static const Json absent;
  const auto found = object.find(name);
  return found == object.end() ? absent : *found;
}

const Json& list(const Json& object, const char* name) {
  const Json& value = field(object, name);
  if (!value.is_null() && !value.is_array()) malformed();
  return value;
}

bool flag(const Json& object, const char* name) {
  const Json& value = field(object, name);
  if (value.is_null()) return false;
  if (!value.is_boolean()) malformed();
  return value.get<bool>();
}

std::string_view text(const Json& object, const char* name) {
  const Json& value = field(object, name);
  if (value.is_null()) return {};
  if (!value.is_string()) malformed();
  return value.get_ref<const std::string&>();
}

std::string bytes(const Json& object, const char* name) {
  auto decoded = from_base64(text(object, name));
  if (!decoded) malformed();
  return std::move(*decoded);
}

std::uint64_t number(const Json& object, const char* name) {
  const Json& value = field(object, name);
  if (value.is_null()) return 0;
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  const auto digits = text(object, name);
  std::uint64_t parsed = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), parsed);
  if (error != std::errc{} || end != digits.data() + digits.size()) malformed();
  return parsed;
}

std::uint64_t positive(const Json& object, const char* name) {
  const auto value = number(object, name);
  if (value == 0) malformed();
  return value;
}

Revision revision_of(const Json& pair) {
  return {.version = positive(pair, "mod_revision"), .text = bytes(pair, "value")};
}

bool is_printable(char c) { return c >= ' ' && c <= '~'; }

std::string excerpt(std::string_view message) {
  std::string line(message.substr(0, std::min<std::size_t>(message.find('\n'), 200)));
  std::replace_if(line.begin(), line.end(), [](char c) { return !is_printable(c); }, '?');
  return line;
}

// etcd's own client also tells errors apart by their text: one status code covers several.
Refusal::Kind classify(long http_status, std::string_view message) {
  using enum Refusal::Kind;
  static constexpr std::pair<std::string_view, Refusal::Kind> known[] = {
      {"invalid auth token", stale_token},
      {"user name is empty", stale_token},
      {"revision of auth store is old", stale_token},
      {"authentication failed", wrong_password},
      {"authentication is not enabled", authentication_off},
      {"CommonName", forbidden},
      {"request is too large", too_large},
      {"larger than max", too_large},
      {"database space exceeded", out_of_space},
      {"lease not found", lease_gone},
      {"no leader", not_ready},
      {"too many requests", not_ready},
  };
  for (const auto& [words, kind] : known) {
    if (message.find(words) != std::string_view::npos) return kind;
  }
  if (http_status == 401) return stale_token;
  if (http_status == 403) return forbidden;
  if (http_status == 404) return no_gateway;
  if (http_status == 413) return too_large;
  const bool cut_short = http_status == 200 || http_status == 408 || http_status >= 499;
  return cut_short ? unsure : other;
}

// A stream wraps its error in an object; other calls give a string.
std::string error_message(const Json& reply) {
  const Json& error = field(reply, "error");
  if (error.is_object()) return excerpt(text(error, "message"));
  return excerpt(text(reply, error.is_null() ? "message" : "error"));
}

}  // namespace

Get get_folder(const std::string& folder, bool keys_only) {
  Get get{.key = folder, .end = folder, .keys_only = keys_only};
  ++get.end.back();
  return get;
}

std::string transaction_request(const Transaction& transaction) {
  Json conditions = Json::array();
  for (const auto& condition : transaction.conditions) {
    conditions.push_back({{"key", to_base64(condition.key)},
                          {"target", "MOD"},
                          {"result", "EQUAL"},
                          {"mod_revision", std::to_string(condition.version)}});
  }
  return Json{{"compare", std::move(conditions)},
              {"success", encode_all(transaction.then)},
              {"failure", encode_all(transaction.otherwise)}}
      .dump();
}

std::string login_request(const std::string& user, const std::string& password) {
  try {
    return Json{{"name", user}, {"password", password}}.dump();
  } catch (const Json::type_error&) {
    // Its message would quote a byte of the password.
    throw Error(ErrorCode::invalid, "the user and the password must be UTF-8");
  }
}

std::string watch_request(const std::string& key, std::uint64_t from_revision) {
  return Json{{"create_request",
               {{"key", to_base64(key)}, {"start_revision", std::to_string(from_revision)}}}}
      .dump();
}

std::string grant_request(std::chrono::seconds lifetime) {
  return Json{{"TTL", std::to_string(lifetime.count())}}.dump();
}

std::string lease_request(std::uint64_t lease) {
  return Json{{"ID", std::to_string(lease)}}.dump();
}

std::string client_record(const ClientStatus& client) {
  return Json{{"name", client.name},
              {"version", client.version},
              {"fingerprint", client.fingerprint},
              {"format", client.format}}
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<Refusal> parse_refusal(long http_status, std::string_view body) {
  // Spares a large, good reply from being parsed twice.
  if (http_status == 200 && body.find("\"error\"") == std::string_view::npos) return std::nullopt;
  std::string message;
  try {
    message = error_message(parse_object(body));
  } catch (const Error&) {
    message = "HTTP " + std::to_string(http_status) + " " + excerpt(body);
  }
  if (message.empty()) message = "HTTP " + std::to_string(http_status);
  return Refusal{.kind = classify(http_status, message), .message = message};
}

Outcome parse_outcome(std::string_view body, const Transaction& asked) {
  const Json reply = parse_object(body);
  Outcome outcome{.revision = positive(field(reply, "header"), "revision"),
                  .succeeded = flag(reply, "succeeded")};
  for (const Json& response : list(reply, "responses")) {
    auto& entries = outcome.results.emplace_back();
    for (const Json& pair : list(field(response, "response_range"), "kvs")) {
      entries.push_back({.key = bytes(pair, "key"), .revision = revision_of(pair)});
    }
  }
  if (!outcome.succeeded && asked.conditions.empty()) malformed();
  if (outcome.results.size() != (outcome.succeeded ? asked.then : asked.otherwise).size()) {
    malformed();
  }
  return outcome;
}

std::string parse_token(std::string_view body) {
  std::string token(text(parse_object(body), "token"));
  if (token.empty() || !std::all_of(token.begin(), token.end(), is_printable)) malformed();
  return token;
}

WatchNotice parse_watch_notice(std::string_view line) {
  const Json reply = parse_object(line);
  if (reply.contains("error")) return {.ended = error_message(reply)};
  const Json& result = field(reply, "result");
  if (!result.is_object()) malformed();
  if (flag(result, "canceled")) {
    if (number(result, "compact_revision") != 0) return {.ended = "its revision was compacted"};
    return {.ended = excerpt(text(result, "cancel_reason"))};
  }
  WatchNotice notice{.created = flag(result, "created")};
  if (const Json& events = list(result, "events"); !events.empty()) {
    const Json& last = events.back();
    notice.change = text(last, "type") == "DELETE" ? Revision{} : revision_of(field(last, "kv"));
  }
  return notice;
}

std::uint64_t parse_grant(std::string_view body) { return positive(parse_object(body), "ID"); }

bool parse_renewal(std::string_view body) {
  const Json reply = parse_object(body);
  const Json& result = field(reply, "result");
  if (!result.is_object()) malformed();
  return number(result, "TTL") != 0;
}

std::optional<ClientStatus> parse_client_record(std::string_view record) {
  try {
    const Json client = parse_object(record);
    return ClientStatus{.name = std::string(text(client, "name")),
                        .version = positive(client, "version"),
                        .fingerprint = std::string(text(client, "fingerprint")),
                        // A client that names no format reads only the first.
                        .format = std::max<std::uint64_t>(number(client, "format"), 1)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace keywheel::detail::etcd
