#pragma once

#include "client/epoch.hpp"
#include "client/operation.hpp"

namespace keywheel::detail {

/// One fenced round trip to one server, in two halves so that servers work at the same time.
///
/// Writes go in MULTI under a WATCH on the epoch, renewed in the same round trip. Reads alone are
/// followed by a GET of the epoch. An operation that is left unsettled did not run, and is to be
/// sent again.
class Exchange {
 public:
  Exchange(Links& links, const Epoch& epoch, const std::string& server, int database)
      : links_(&links), epoch_(&epoch), server_(&server), database_(database) {}

  /// Operations go in the order added. Once one has had to wait for a later exchange, the rest do
  /// too.
  void add(Operation& operation);

  void send();
  void receive();
  /// Whether the server turned out to have a newer epoch.
  [[nodiscard]] bool is_stale() const noexcept { return stale_; }

 private:
  enum class Form : std::uint8_t { reads, transaction, script };

  template <class Step>
  void attempt(const Step& step);
  void append_epoch_check(std::string& out, bool watch) const;
  /// Returns whether the server is on this epoch, as opposed to an older one.
  bool receive_epoch_check(bool watch);
  void arm();
  void receive_reads();
  void receive_transaction();

  Links* links_;
  const Epoch* epoch_;
  const std::string* server_;
  int database_;
  std::vector<Operation*> operations_;
  Form form_ = Form::reads;
  bool closed_ = false;
  /// Null unless replies are due.
  Link* link_ = nullptr;
  bool sent_ = false;
  bool stale_ = false;
};

}  // namespace keywheel::detail
