#include "client/link.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace keywheel::detail {
namespace {

constexpr int redis_port = 6379;

void log_in(Link& link, const ServerOptions& options) {
  if (options.password.empty() && options.user.empty()) return;
  std::string command;
  append_command(command,
                 {"AUTH", options.user.empty() ? "default" : std::string_view(options.user),
                  options.password});
  link.send(command);
  // The reply is not shown: a server that does not know AUTH repeats its arguments.
  if (link.receive().failed())
    throw Error(ErrorCode::denied, link.server() + ": it refused the user or the password");
}

}  // namespace

void Link::malformed(std::string_view cause) const {
  throw Error(ErrorCode::unavailable,
              server_ + ": its reply is not from Redis or Valkey: " + std::string(cause));
}

ReplyPart Link::receive_part() {
  using Kind = RedisReply::Kind;
  constexpr std::size_t longest_line = std::size_t{1} << 20;
  constexpr std::int64_t longest_string = std::int64_t{1} << 34;
  const std::string_view line = stream_.line(longest_line).value_or("");
  if (line.empty()) malformed("a line is empty or too long");
  const char type = line[0];
  const std::string_view rest = line.substr(1);
  if (type == '+' || type == '-') return {type == '+' ? Kind::status : Kind::error, 0, rest};
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error != std::errc() || end != rest.data() + rest.size() ||
      (type != ':' && type != '$' && type != '*')) {
    malformed(detail::quoted(line));
  }
  if (type == ':') return {Kind::integer, number};
  if (number < 0) return {};
  if (type == '*') return {Kind::array, number};
  if (number > longest_string) malformed("a string is over 16 GiB");
  const std::string_view text = stream_.bytes(static_cast<std::size_t>(number) + 2);
  if (!text.ends_with("\r\n")) malformed("a string is longer than it says");
  return {Kind::string, 0, text.substr(0, text.size() - 2)};
}

RedisReply Link::receive(int depth) {
  constexpr int most_depth = 32;
  const ReplyPart part = receive_part();
  RedisReply reply{.kind = part.kind, .text = std::string(part.text)};
  release();
  if (part.kind != RedisReply::Kind::array) {
    reply.integer = part.integer;
    return reply;
  }
  if (depth == most_depth)
    throw Error(ErrorCode::unavailable, server_ + ": its reply is nested over 32 levels deep");
  reply.items.reserve(std::min<std::size_t>(part.integer, 4096));
  for (std::int64_t i = 0; i < part.integer; ++i) reply.items.push_back(receive(depth + 1));
  return reply;
}

void Link::check_ready(std::string_view error) const {
  if (error.starts_with("BUSY ") || error.starts_with("LOADING "))
    throw Busy(server_ + ": " + std::string(error));
}

void Link::fail(std::string_view error) const {
  check_ready(error);
  if (error.starts_with("NOAUTH")) {
    throw Error(ErrorCode::denied, server_ + ": it needs a password; set KEYWHEEL_SERVER_PASSWORD");
  }
  throw Error(ErrorCode::server, server_ + ": " + std::string(error));
}

ReplyPart Link::checked_part() {
  const ReplyPart part = receive_part();
  if (part.kind == RedisReply::Kind::error) fail(part.text);
  return part;
}

RedisReply Link::checked(RedisReply reply) const {
  if (reply.failed()) fail(reply.text);
  return reply;
}

RedisReply Link::call(std::initializer_list<std::string_view> words, Words rest) {
  std::string command;
  append_command(command, words, rest);
  send(command);
  return checked(receive());
}

void Link::select(int database) {
  if (database == database_) return;
  call({"SELECT", std::to_string(database)});
  database_ = database;
}

Links::Links(const ServerOptions& options)
    : Links(options, [network = std::make_shared<Network>(options)](const std::string& server) {
        return network->connect(server, redis_port);
      }) {}

void Links::keep_only(const std::vector<std::string>& servers) {
  std::erase_if(links_, [&](const auto& link) {
    return !std::binary_search(servers.begin(), servers.end(), link.first);
  });
}

Link& Links::to(const std::string& server, int database) {
  auto found = links_.find(server);
  const bool is_new = found == links_.end();
  if (is_new) found = links_.try_emplace(server, server, connect_(server)).first;
  try {
    if (is_new) log_in(found->second, options_);
    found->second.select(database);
  } catch (const Error&) {
    links_.erase(found);
    throw;
  }
  return found->second;
}

}  // namespace keywheel::detail
