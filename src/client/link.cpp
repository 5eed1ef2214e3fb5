#include "client/link.hpp"

#include <algorithm>

#include <keywheel/error.hpp>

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

RedisReply Link::receive() {
  std::array<char, 65'536> buffer;
  while (true) {
    try {
      if (std::optional<RedisReply> reply = reader_.next()) return std::move(*reply);
    } catch (const Error& error) {
      throw error.within(server_);
    }
    reader_.feed({buffer.data(), connection_->receive(buffer)});
  }
}

RedisReply Link::checked(RedisReply reply) const {
  if (!reply.failed()) return reply;
  if (reply.text.starts_with("NOAUTH")) {
    throw Error(ErrorCode::denied, server_ + ": it needs a password; set KEYWHEEL_SERVER_PASSWORD");
  }
  throw Error(ErrorCode::server, server_ + ": " + reply.text);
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
