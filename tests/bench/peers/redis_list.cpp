// Usage: redis_list PORT COUNT. Enqueues, takes and completes that many 16-byte messages, and prints the seconds.
// It has one producer and four consumers, and each sends 100 commands at a time.
#include <hiredis/hiredis.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr long pipeline = 100;
constexpr int consumers = 4;

using Redis = std::unique_ptr<redisContext, decltype(&redisFree)>;
using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "redis_list: %s\n", otherwise);
  std::_Exit(1);
}

Redis connect_to(int port) {
  Redis redis(redisConnect("127.0.0.1", port), redisFree);
  require(redis && redis->err == 0, "can't connect");
  return redis;
}

Reply next_reply(const Redis& redis) {
  void* raw = nullptr;
  require(redisGetReply(redis.get(), &raw) == REDIS_OK, redis->errstr);
  Reply reply(static_cast<redisReply*>(raw), freeReplyObject);
  require(reply->type != REDIS_REPLY_ERROR, reply->str);
  return reply;
}

void produce(int port, long count) {
  const Redis redis = connect_to(port);
  for (long first = 0; first < count; first += pipeline) {
    const long end = std::min(first + pipeline, count);
    for (long number = first; number < end; ++number) redisAppendCommand(redis.get(), "LPUSH queue %016ld", number);
    for (long number = first; number < end; ++number) next_reply(redis);
  }
}

/// A taken message stays in this consumer's own list until it is complete, so that a crash would lose none.
void consume(int port, int own_list, std::atomic<long>& left) {
  const Redis redis = connect_to(port);
  while (left > 0) {
    for (long sent = 0; sent < pipeline; ++sent) redisAppendCommand(redis.get(), "RPOPLPUSH queue taken%d", own_list);
    std::vector<Reply> taken;
    for (long read = 0; read < pipeline; ++read) {
      if (Reply reply = next_reply(redis); reply->type == REDIS_REPLY_STRING) taken.push_back(std::move(reply));
    }
    for (const Reply& message : taken) {
      redisAppendCommand(redis.get(), "LREM taken%d -1 %b", own_list, message->str, message->len);
    }
    for (std::size_t read = 0; read < taken.size(); ++read) require(next_reply(redis)->integer == 1, "lost a message");
    left -= std::ssize(taken);
    if (taken.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 3, "usage: redis_list PORT COUNT");
  const int port = std::atoi(argv[1]);
  const long count = std::atol(argv[2]);
  std::atomic<long> left = count;
  const auto began = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads;
    threads.reserve(consumers);
    for (int each = 0; each < consumers; ++each) threads.emplace_back(consume, port, each, std::ref(left));
    produce(port, count);
  }
  std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}
