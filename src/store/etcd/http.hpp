#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include <curl/curl.h>

#include <keywheel/store.hpp>

namespace keywheel::detail::etcd {

using Clock = std::chrono::steady_clock;

/// One POST at a time, over connections that stay open in between. For one thread at a time.
class Http {
 public:
  enum class Progress {
    more,       ///< received() has grown.
    finished,   ///< The reply is whole.
    timed_out,  ///< Or stopped. The request is still under way.
  };

  /// Takes the TLS files from `options`.
  explicit Http(const StoreOptions& options);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  /// Abandons any earlier request. An empty `token` is not sent.
  void start(const std::string& url, std::string body, const std::string& token);
  /// Throws ErrorCode::denied if either side's certificate is at fault, and otherwise
  /// ErrorCode::unavailable.
  Progress wait(Clock::time_point deadline, const std::stop_token& stop);
  /// Closes the connection if the request is under way.
  void abandon() noexcept;

  /// The reply's body so far. The reader of a stream removes what it has used.
  [[nodiscard]] std::string& received() noexcept { return received_; }
  [[nodiscard]] long status() const noexcept;
  /// Whether any of the request may have reached the server.
  [[nodiscard]] bool sent() const noexcept { return sent_; }

 private:
  template <auto Release>
  struct Releaser {
    void operator()(auto* handle) const noexcept { Release(handle); }
  };

  static std::size_t on_data(char* data, std::size_t size, std::size_t count, void* self) noexcept;
  static int on_connected(void* self, char*, char*, int, int) noexcept;
  void add_header(const std::string& line);
  [[nodiscard]] Error failure(CURLcode code) const;
  /// Whether a new TLS connection was lost before any of the reply came.
  [[nodiscard]] bool broke_after_handshake(CURLcode code) const noexcept;

  std::string request_;
  std::string received_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  bool sent_ = false;
  bool active_ = false;
  std::unique_ptr<curl_slist, Releaser<curl_slist_free_all>> headers_;
  std::unique_ptr<CURLM, Releaser<curl_multi_cleanup>> multi_;
  std::unique_ptr<CURL, Releaser<curl_easy_cleanup>> easy_;
};

}  // namespace keywheel::detail::etcd
