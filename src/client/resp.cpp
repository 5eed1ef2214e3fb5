#include "client/resp.hpp"

#include <new>
#include <utility>

#include <hiredis/hiredis.h>

#include <keywheel/error.hpp>

namespace keywheel::detail {
namespace {

using Kind = RedisReply::Kind;

/// Fills in the reply that a task is for. Arrays grow as their items come, so a length that is a
/// lie costs nothing; the only open item is the last, whose address is good until the next is
/// added.
template <class Fill>
void* build(const redisReadTask* task, Kind kind, const Fill& fill) noexcept {
  try {
    RedisReply& reply = task->parent == nullptr
                            ? *static_cast<RedisReply*>(task->privdata)
                            : static_cast<RedisReply*>(task->parent->obj)->items.emplace_back();
    reply.kind = kind;
    fill(reply);
    return &reply;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

redisReplyObjectFunctions* builders() {
  static redisReplyObjectFunctions functions = [] {
    redisReplyObjectFunctions made{};
    made.createString = [](const redisReadTask* task, char* text, std::size_t size) {
      const Kind kind = task->type == REDIS_REPLY_ERROR    ? Kind::error
                        : task->type == REDIS_REPLY_STATUS ? Kind::status
                                                           : Kind::string;
      return build(task, kind, [&](RedisReply& reply) { reply.text.assign(text, size); });
    };
    made.createArray = [](const redisReadTask* task, auto size) {
      return build(task, Kind::array, [&](RedisReply& reply) {
        reply.items.reserve(std::min<std::size_t>(size, 4096));
      });
    };
    made.createInteger = [](const redisReadTask* task, long long value) {
      return build(task, Kind::integer, [&](RedisReply& reply) { reply.integer = value; });
    };
    made.createNil = [](const redisReadTask* task) {
      return build(task, Kind::nil, [](RedisReply&) {});
    };
    made.freeObject = [](void*) {};
    return made;
  }();
  return &functions;
}

}  // namespace

ReplyReader::ReplyReader() : reader_(redisReaderCreateWithFunctions(builders())) {
  if (reader_ == nullptr) throw std::bad_alloc();
  reader_->privdata = &building_;
}

ReplyReader::~ReplyReader() { redisReaderFree(reader_); }

void ReplyReader::feed(std::string_view bytes) {
  redisReaderFeed(reader_, bytes.data(), bytes.size());
}

std::optional<RedisReply> ReplyReader::next() {
  void* whole = nullptr;
  if (redisReaderGetReply(reader_, &whole) != REDIS_OK) {
    throw Error(ErrorCode::unavailable,
                std::string("its reply is not from Redis or Valkey: ") + reader_->errstr);
  }
  if (whole == nullptr) return {};
  return std::exchange(building_, {});
}

}  // namespace keywheel::detail
