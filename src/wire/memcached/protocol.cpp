#include "wire/memcached/protocol.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "store/etcd/base64.hpp"

namespace keywheel::detail::memcached {
namespace {

std::string_view take_word(std::string_view& line) noexcept {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

template <class Number>
bool read_number(std::string_view text, Number& number, int base = 10) noexcept {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc() && end == text.data() + text.size();
}

bool read_flags(std::string_view line, MetaReply& reply) noexcept {
  while (!line.empty()) {
    const std::string_view word = take_word(line);
    if (word.starts_with('f') && !read_number(word.substr(1), reply.flags)) return false;
    if (word.starts_with('t') && !read_number(word.substr(1), reply.time_left)) return false;
    if (word.starts_with('c') && !read_number(word.substr(1), reply.cas)) return false;
    if (word.starts_with('s') && !read_number(word.substr(1), reply.size)) return false;
    reply.stale = reply.stale || word == "X";
    reply.has_won = reply.has_won || word == "W";
    reply.being_recached = reply.being_recached || word == "W" || word == "Z";
  }
  return true;
}

bool is_plain(std::string_view key) noexcept {
  return std::ranges::none_of(
      key, [](char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\0'; });
}

}  // namespace

bool can_name(std::string_view key) noexcept {
  constexpr std::size_t most_encoded_bytes = 186;
  return key.size() <= most_encoded_bytes || is_plain(key);
}

void append_request(std::string& out, std::string_view command, std::string_view key,
                    std::string_view arguments) {
  // Base64 fits only 186 bytes of key, so it is kept for bytes that would break the line.
  const bool plain = is_plain(key);
  out.append(command) += ' ';
  plain ? out.append(key) : out.append(etcd::to_base64(key));
  if (!arguments.empty()) (out += ' ').append(arguments);
  out.append(plain ? "\r\n" : " b\r\n");
}

std::optional<MetaReply> parse_meta_reply(std::string_view line) noexcept {
  constexpr std::uint64_t most_value_bytes = std::uint64_t{1} << 30;
  const std::string_view code = take_word(line);
  MetaReply reply;
  if (code == "VA") {
    reply.code = MetaReply::Code::value;
    if (!read_number(take_word(line), reply.size) || reply.size > most_value_bytes)
      return std::nullopt;
  } else if (code == "EN" || code == "NF") {
    reply.code = MetaReply::Code::missing;
  } else if (code == "NS" || code == "EX") {
    reply.code = MetaReply::Code::not_stored;
  } else if (code != "HD") {
    return std::nullopt;
  }
  return read_flags(line, reply) ? std::optional(reply) : std::nullopt;
}

std::optional<std::uint64_t> parse_listed_item(std::string_view line, std::string& key) {
  constexpr std::string_view key_label = "key=";
  constexpr std::string_view size_label = " size=";
  std::string_view encoded = take_word(line);
  const std::size_t place = line.rfind(size_label);
  if (!encoded.starts_with(key_label) || encoded == key_label || place == std::string_view::npos)
    return std::nullopt;
  line.remove_prefix(place + size_label.size());
  std::uint64_t size = 0;
  if (!read_number(take_word(line), size)) return std::nullopt;
  encoded.remove_prefix(key_label.size());
  key.clear();
  while (true) {
    const std::size_t escape = encoded.find('%');
    key += encoded.substr(0, escape);
    if (escape == std::string_view::npos) return size;
    unsigned char byte = 0;
    if (encoded.size() < escape + 3 || !read_number(encoded.substr(escape + 1, 2), byte, 16))
      return std::nullopt;
    key += static_cast<char>(byte);
    encoded.remove_prefix(escape + 3);
  }
}

std::optional<Stat> parse_stat(std::string_view line) noexcept {
  if (take_word(line) != "STAT") return std::nullopt;
  const std::string_view name = take_word(line);
  return Stat{name, line};
}

std::int64_t expiry_argument(std::int64_t time_left, std::int64_t now) noexcept {
  constexpr std::int64_t latest = std::numeric_limits<std::int32_t>::max();
  if (time_left < 0) return 0;
  if (time_left <= most_relative_expiry) return std::max<std::int64_t>(time_left, 1);
  return std::min(std::clamp<std::int64_t>(now, 0, latest) + std::min(time_left, latest), latest);
}

}  // namespace keywheel::detail::memcached
