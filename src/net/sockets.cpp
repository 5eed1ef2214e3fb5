#include "net/sockets.hpp"

#include <cstring>

#include "net/wire.hpp"

namespace keywheel::detail {
namespace {

constexpr std::size_t least_room = 32'768;
/// A buffer that one large value has grown past this is given back.
constexpr std::size_t most_kept = std::size_t{1} << 21;

}  // namespace

struct Sockets::Channel {
  std::uint32_t id = 0;
  std::shared_ptr<Wire> wire;
  bool is_writing = true;
  /// `writing` is on its way, from `written` on; `waiting` comes after it.
  std::string writing;
  std::size_t written = 0;
  std::string waiting;
  std::unique_ptr<char[]> buffer;
  std::size_t capacity = 0;
  std::size_t unused = 0;
};

Sockets::Sockets(const ServerOptions& options, int default_port, Listener& listener)
    : dialer_(std::make_unique<Dialer>(options)),
      default_port_(default_port),
      listener_(listener) {}

Sockets::~Sockets() {
  for (std::uint32_t id = 0; id < channels_.size(); ++id) close(id);
  // Their handlers hold them.
  dialer_->context->restart();
  dialer_->context->poll();
}

void Sockets::close(std::uint32_t id) {
  if (id < channels_.size() && channels_[id]) std::exchange(channels_[id], nullptr)->wire->close();
}

std::string_view Sockets::opening_step(std::uint32_t id) const noexcept {
  return id < channels_.size() && channels_[id] ? channels_[id]->wire->opening_step() : "";
}

bool Sockets::survives(Channel& channel, std::string_view action, std::error_code error) {
  if (channel.wire->is_closed()) return false;
  if (!error) return true;
  close(channel.id);
  has_told_ = true;
  listener_.lost(channel.id, channel.wire->failure(action, error));
  return false;
}

void Sockets::send(std::uint32_t id, const std::string& address, std::string& bytes) {
  if (id >= channels_.size()) channels_.resize(id + 1);
  std::shared_ptr<Channel>& channel = channels_[id];
  if (!channel) {
    channel = std::make_shared<Channel>();
    channel->id = id;
    channel->wire = std::make_shared<Wire>(*dialer_, address);
    channel->wire->open(default_port_,
                        [this, own = channel](std::string_view action, std::error_code error) {
                          if (!survives(*own, action, error)) return;
                          read(own);
                          write(own);
                        });
  }
  channel->waiting.empty() ? channel->waiting.swap(bytes) : void(channel->waiting += bytes);
  if (!channel->is_writing) write(channel);
}

void Sockets::write(const std::shared_ptr<Channel>& channel) {
  if (channel->written == channel->writing.size()) {
    channel->writing.clear();
    if (channel->writing.capacity() > most_kept) channel->writing.shrink_to_fit();
    channel->writing.swap(channel->waiting);
    channel->written = 0;
  }
  channel->is_writing = !channel->writing.empty();
  if (!channel->is_writing) return;
  channel->wire->write_some(std::string_view(channel->writing).substr(channel->written),
                            [this, channel](std::error_code error, std::size_t count) {
                              if (!survives(*channel, "send", error)) return;
                              channel->written += count;
                              if (channel->written < channel->writing.size())
                                listener_.progressed(channel->id);
                              write(channel);
                            });
}

void Sockets::read(const std::shared_ptr<Channel>& channel) {
  const std::size_t wanted = 2 * (channel->unused + least_room);
  if (channel->capacity < channel->unused + least_room ||
      channel->capacity > std::max(wanted, most_kept)) {
    auto buffer = std::make_unique_for_overwrite<char[]>(wanted);
    std::copy_n(channel->buffer.get(), channel->unused, buffer.get());
    channel->buffer = std::move(buffer);
    channel->capacity = wanted;
  }
  channel->wire->read_some(
      channel->buffer.get() + channel->unused, channel->capacity - channel->unused,
      [this, channel](std::error_code error, std::size_t count) {
        if (!survives(*channel, "get a reply", error)) return;
        has_told_ = true;
        char* bytes = channel->buffer.get();
        channel->unused += count;
        const std::size_t used = listener_.received(channel->id, {bytes, channel->unused});
        if (channel->wire->is_closed()) return;
        channel->unused -= used;
        if (used > 0) std::memmove(bytes, bytes + used, channel->unused);
        read(channel);
      });
}

void Sockets::wait(std::chrono::steady_clock::time_point deadline) {
  asio::io_context& context = *dialer_->context;
  context.restart();
  const auto stays_awake = asio::make_work_guard(context);
  for (has_told_ = false; !has_told_ && context.run_one_until(deadline) > 0;) {
  }
  context.poll();
}

}  // namespace keywheel::detail
