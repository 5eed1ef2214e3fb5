#include "move/memcached/server.hpp"

#include <cstring>
#include <thread>

#include <fmt/core.h>

#include <keywheel/error.hpp>

#include "core/text.hpp"
#include "move/key_spool.hpp"

namespace keywheel::detail::memcached {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int memcached_port = 11211;

}  // namespace

std::string_view Stats::text(std::string_view name) const noexcept {
  const auto found = fields.find(name);
  return found == fields.end() ? std::string_view() : found->second;
}

std::uint64_t Stats::number(std::string_view name) const noexcept {
  const std::string_view digits = text(name);
  std::uint64_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

std::string Stats::boot() const {
  return fmt::format("{}@{}", number("pid"), number("time") - number("uptime"));
}

Server::Server(Network& network, std::string address)
    : address_(std::move(address)),
      timeout_(network.options().timeout),
      connection_(network.connect(address_, memcached_port)) {
  // A login is a `set`, which a server that needs none would store, password and all. So ask first.
  send("mn\r\n");
  const std::string_view reply = line();
  if (reply == "MN") return;
  if (!reply.starts_with("CLIENT_ERROR")) {
    throw Error(ErrorCode::invalid, fmt::format("{}: it is not memcached 1.6 or later; it said {}",
                                                address_, detail::quoted(reply)));
  }
  log_in(network.options());
}

void Server::log_in(const ServerOptions& options) {
  if (options.user.empty()) {
    throw Error(ErrorCode::denied, address_ +
                                       ": it needs a login; set KEYWHEEL_SERVER_USER and "
                                       "KEYWHEEL_SERVER_PASSWORD");
  }
  const std::string login = options.user + ' ' + options.password;
  send(fmt::format("set login 0 0 {}\r\n{}\r\n", login.size(), login));
  if (line() != "STORED")
    throw Error(ErrorCode::denied, address_ + ": it refused the user or the password");
}

std::int64_t Server::now() {
  const std::int64_t here =
      std::chrono::duration_cast<std::chrono::seconds>(Clock::now().time_since_epoch()).count();
  if (!clock_offset_) clock_offset_ = static_cast<std::int64_t>(stats().number("time")) - here;
  return here + *clock_offset_;
}

void Server::send(const Pipeline& requests) {
  // memcached can stall on a TLS record that begins inside one request and holds another: it reads
  // part of the record, and then waits on the socket for the rest. So each write is whole requests
  // that fit one record, or a single longer one.
  constexpr std::size_t most_bytes = 16'000;
  std::size_t start = 0;
  for (std::size_t i = 0; i < requests.ends.size(); ++i) {
    if (i + 1 < requests.ends.size() && requests.ends[i + 1] - start <= most_bytes) continue;
    send(std::string_view(requests.text).substr(start, requests.ends[i] - start));
    start = requests.ends[i];
  }
}

void Server::receive_more() {
  constexpr std::size_t least_room = 65'536;
  if (start_ > 0) std::memmove(buffer_.data(), &buffer_[start_], end_ - start_);
  end_ -= start_;
  start_ = 0;
  if (buffer_.size() < end_ + least_room) buffer_.resize(2 * (end_ + least_room));
  end_ += connection_->receive(std::span(buffer_).subspan(end_));
}

std::string_view Server::line() {
  constexpr std::size_t longest = 8192;
  while (true) {
    std::string_view text = std::string_view(buffer_).substr(start_, end_ - start_);
    if (const std::size_t size = text.find('\n'); size != std::string_view::npos) {
      start_ += size + 1;
      text = text.substr(0, size);
      if (text.ends_with('\r')) text.remove_suffix(1);
      return text;
    }
    if (text.size() > longest) unexpected(text);
    receive_more();
  }
}

std::string_view Server::value(std::size_t size) {
  while (end_ - start_ < size + 2) receive_more();
  const std::string_view text = std::string_view(buffer_).substr(start_, size + 2);
  if (!text.ends_with("\r\n")) throw Error(ErrorCode::server, address_ + ": a value is malformed");
  start_ += text.size();
  return text.substr(0, size);
}

MetaReply Server::checked(std::string_view line) const {
  const std::optional<MetaReply> reply = parse_meta_reply(line);
  if (!reply) unexpected(line);
  return *reply;
}

void Server::unexpected(std::string_view line) const {
  throw Error(ErrorCode::server, address_ + ": it answered " + detail::quoted(line));
}

void Server::ask_each(std::string_view command, Words keys, std::string_view arguments,
                      const std::function<void(std::string_view, std::string_view)>& visit) {
  // memcached stops reading while its replies wait, so what is sent must fit the sockets' buffers.
  constexpr std::size_t most_bytes = 32'768;
  while (!keys.empty()) {
    Pipeline requests;
    std::size_t count = 0;
    while (count < keys.size() && requests.text.size() < most_bytes) {
      append_request(requests.text, command, keys[count++], arguments);
      requests.end_request();
    }
    send(requests);
    for (const std::string_view key : keys.first(count)) visit(key, line());
    keys = keys.subspan(count);
  }
}

Stats Server::stats(std::string_view section) {
  send(fmt::format("stats {}\r\n", section));
  Stats stats;
  for (std::string_view text = line(); text != "END"; text = line()) {
    const std::optional<Stat> stat = parse_stat(text);
    if (!stat) unexpected(text);
    stats.fields.emplace(stat->name, stat->value);
  }
  return stats;
}

std::optional<std::string> Server::get(std::string_view key) {
  std::string request;
  append_request(request, "mg", key, "v");
  send(request);
  const MetaReply reply = checked(line());
  if (reply.code != MetaReply::Code::value) return std::nullopt;
  return std::string(value(reply.size));
}

void Server::set(std::string_view key, std::string_view text) {
  std::string request;
  append_request(request, "ms", key, std::to_string(text.size()));
  send(request.append(text).append("\r\n"));
  if (const std::string_view reply = line(); checked(reply).code != MetaReply::Code::done)
    unexpected(reply);
}

std::uint64_t Server::erase(Words keys) {
  std::uint64_t count = 0;
  ask_each("md", keys, "", [&](std::string_view, std::string_view reply) {
    if (checked(reply).code == MetaReply::Code::done) ++count;
  });
  return count;
}

std::vector<std::uint64_t> Server::sizes(Words keys) {
  std::vector<std::uint64_t> sizes;
  ask_each("me", keys, "",
           [&](std::string_view, std::string_view reply) { sizes.push_back(checked(reply).size); });
  return sizes;
}

std::string_view Server::begin_listing() {
  const Clock::time_point deadline = Clock::now() + timeout_;
  while (true) {
    // Unlike `all`, `hash` misses no item that readers move about meanwhile.
    send("lru_crawler metadump hash\r\n");
    const std::string_view first = line();
    if (first == "OK") return line();
    const bool is_busy = first.starts_with("BUSY") || first.starts_with("ERROR locked");
    if (!is_busy || Clock::now() > deadline) return first;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

void Server::list(const std::function<void(Words)>& visit) {
  // A reader that falls behind makes the server's other clients wait, so nothing else is done yet.
  KeySpool spool;
  try {
    for (std::string_view text = begin_listing(); text != "END"; text = line()) {
      const std::optional<std::string> key = parse_listed_key(text);
      if (!key) {
        throw Error(ErrorCode::server, fmt::format("{}: it would not list its keys; it said {}",
                                                   address_, detail::quoted(text)));
      }
      spool.add(0, *key);
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    throw Error(error.code(), fmt::format("{}, so the listing of its keys was cut off; run the "
                                          "command again",
                                          error.what()));
  }
  constexpr std::size_t batch_keys = 1000;
  spool.for_each(batch_keys, [&](int, Words keys) { visit(keys); });
}

}  // namespace keywheel::detail::memcached
