#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "formats/encoding.hpp"
#include "import/config_text.hpp"
#include "io/key_reader.hpp"
#include "io/output.hpp"
#include "target.hpp"

// In place of the command's own, whose warnings would fill the log.
void keywheel::cli::write_to_stderr(std::string_view /*text*/) {}
void keywheel::cli::complain(std::string_view /*message*/) {}

namespace keywheel::fuzz {
namespace {

// Makes standard input give `text` in a few reads: a packet socket never joins two writes.
void feed_standard_input(std::string_view text) {
  std::array<int, 2> ends{};
  require(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
  const detail::Descriptor reader{ends[0]};
  const detail::Descriptor writer{ends[1]};
  require(::dup2(reader.get(), STDIN_FILENO) == STDIN_FILENO);
  for (std::size_t bytes = 1 + (text.size() % 7); !text.empty(); bytes *= 2) {
    const std::string_view piece = text.substr(0, bytes);
    require(detail::write_all(writer.get(), piece));
    text.remove_prefix(piece.size());
  }
}

std::vector<std::string> expected_keys(std::string_view text, bool nul, bool skip_blank) {
  std::vector<std::string> keys;
  while (!text.empty() && (nul || text != detail::utf8_mark)) {
    std::string_view key = nul ? detail::take_until(text, '\0') : detail::take_line(text);
    if (!nul && key.starts_with(detail::utf8_mark)) key.remove_prefix(detail::utf8_mark.size());
    if (nul || !skip_blank || !key.empty()) keys.emplace_back(key);
  }
  return keys;
}

}  // namespace

// The first byte holds the settings. Whatever is accepted must give the keys of a plain split.
void run(std::string_view input) {
  if (input.empty()) return;
  const bool nul = (input[0] & 1) != 0;
  const bool skip_blank = (input[0] & 2) != 0;
  // Nothing reads the socket until all is written, so the text must fit in its buffer.
  const std::string_view text = input.substr(1, 32 << 10);
  feed_standard_input(text);

  cli::Arguments args;
  if (nul) args.add("-0", "");
  may_refuse([&] {
    cli::KeyReader reader{args, {.skip_blank_lines = skip_blank, .show_progress = false}};
    std::vector<std::string> keys;
    for (cli::KeyBatch batch = reader.next(); !batch.keys.empty(); batch = reader.next()) {
      keys.insert(keys.end(), batch.keys.begin(), batch.keys.end());
    }
    require(keys == expected_keys(text, nul, skip_blank));
  });
}

}  // namespace keywheel::fuzz
