// Runs each line of standard input on a guarded fleet: redis_shell STORE [DATABASE]
// Commands on one line, separated by " ; ", go as one pipeline.

#include <iostream>
#include <sstream>

#include <keywheel/redis_client.hpp>

namespace {

std::string text_of(const keywheel::RedisReply& reply) {
  using Kind = keywheel::RedisReply::Kind;
  if (reply.kind == Kind::nil) return "nil";
  if (reply.kind == Kind::integer) return std::to_string(reply.integer);
  if (reply.kind == Kind::not_run) return "NOT RUN " + reply.text;
  if (reply.kind == Kind::unknown) return "UNKNOWN " + reply.text;
  if (reply.kind != Kind::array) return reply.text;
  std::string items;
  for (const keywheel::RedisReply& item : reply.items) items += " " + text_of(item);
  return "[" + items + " ]";
}

keywheel::RedisPipeline pipeline_of(const std::string& line) {
  keywheel::RedisPipeline pipeline;
  std::istringstream stream(line + " ;");
  std::vector<std::string> words;
  for (std::string word; stream >> word;) {
    if (word != ";") {
      words.push_back(word);
      continue;
    }
    pipeline.add(std::vector<std::string_view>(words.begin(), words.end()));
    words.clear();
  }
  return pipeline;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  const keywheel::RedisFleet fleet{argv[1]};
  keywheel::RedisClient client{fleet, keywheel::ServerOptions::from_environment(),
                               argc > 2 ? std::stoi(argv[2]) : 0};
  std::cout << std::unitbuf << "ready\n";
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::string answer;
      for (const keywheel::RedisReply& reply : client.run(pipeline_of(line)))
        answer += (answer.empty() ? "" : " ; ") + text_of(reply);
      std::cout << answer + "\n";
    } catch (const keywheel::Error& error) {
      std::cout << std::string("REFUSED ") + error.what() + "\n";
    }
  }
} catch (const keywheel::Error& error) {
  std::cout << error.what() << '\n';
  return 1;
}
