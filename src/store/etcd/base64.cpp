#include "store/etcd/base64.hpp"

#include <openssl/evp.h>

#include <keywheel/error.hpp>

namespace keywheel::detail::etcd {
namespace {

// OpenSSL counts in int.
constexpr std::size_t most_bytes = std::size_t{1} << 30;

}  // namespace

std::string to_base64(std::string_view bytes) {
  if (bytes.size() > most_bytes) throw Error(ErrorCode::limit, "the ring is too large for etcd");
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  if (text.empty()) return std::string();
  if (text.size() % 4 != 0 || text.size() > most_bytes) return std::nullopt;
  const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
  if (text.find('=') < text.size() - padding) return std::nullopt;

  std::string bytes(text.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()),
                                   static_cast<int>(text.size()));
  if (size < static_cast<int>(bytes.size()) - padding) return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

}  // namespace keywheel::detail::etcd
