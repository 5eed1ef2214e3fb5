#include "net/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <keywheel/error.hpp>

namespace keywheel::detail {
namespace {

using Path = std::filesystem::path;

TlsContext make_context(const SSL_METHOD* method, const Path& certificate_file,
                        const Path& key_file, const Path& ca_file) {
  TlsContext owner(SSL_CTX_new(method), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  if (context == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Both protocols count their bytes, so a stream that is cut short shows anyway.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context, 1);
  // Or it would ask the terminal for the password of a key.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  const auto check = [](const Path& file, const std::string& use, int result) {
    if (result != 1)
      throw Error(ErrorCode::invalid,
                  file.string() + ": TLS cannot use it as " + use + ": " + take_tls_error());
  };
  ERR_clear_error();
  if (!ca_file.empty())
    check(ca_file, "a PEM file of authorities", SSL_CTX_load_verify_file(context, ca_file.c_str()));
  if (!certificate_file.empty())
    check(certificate_file, "a PEM certificate",
          SSL_CTX_use_certificate_chain_file(context, certificate_file.c_str()));
  if (!key_file.empty())
    check(key_file, "a PEM private key with no passphrase",
          SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM));
  if (!key_file.empty() && !certificate_file.empty())
    check(key_file, "the certificate's key", SSL_CTX_check_private_key(context));
  return owner;
}

}  // namespace

std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "TLS failed";
}

TlsContext tls_to_servers(const ServerOptions& options) {
  if (!options.tls && options.ca_file.empty() && options.certificate_file.empty() &&
      options.key_file.empty())
    return nullptr;
  TlsContext context = make_context(TLS_client_method(), options.certificate_file, options.key_file,
                                    options.ca_file);
  if (options.ca_file.empty()) SSL_CTX_set_default_verify_paths(context.get());
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  return context;
}

TlsContext tls_for_clients(const Path& certificate_file, const Path& key_file,
                           const Path& ca_file) {
  TlsContext context = make_context(TLS_server_method(), certificate_file, key_file, ca_file);
  if (!ca_file.empty())
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without one, a client that resumes a session with its certificate is refused.
  constexpr unsigned char session_context = 1;
  SSL_CTX_set_session_id_context(context.get(), &session_context, 1);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  return context;
}

}  // namespace keywheel::detail
