#include <algorithm>
#include <charconv>

#include "args/script_line.hpp"
#include "commands/what_if.hpp"
#include "core/text.hpp"
#include "import/config_text.hpp"
#include "target.hpp"

namespace keywheel::fuzz {
namespace {

// A count or a weight that the shell accepts, and would take long over.
bool is_slow(const std::string& word) {
  std::uint64_t number = 0;
  std::from_chars(word.data(), word.data() + word.size(), number);
  return number > 20 && number <= 100'000'000;
}

// Small tables, of schemes that differ in the edits and keys that they refuse.
Cluster cluster_for(char choice) {
  switch (choice) {
    case 'g':
      return {.scheme = "guava"};
    case 'j':
      return {.scheme = "jump"};
    default:
      return {.scheme = "ring", .options = {{"points", std::int64_t{2}}}};
  }
}

}  // namespace

// The last byte also chooses the scheme.
void run(std::string_view input) {
  cli::WhatIf session{cluster_for(input.empty() ? '\n' : input.back())};
  // A refusal is slow under the sanitizers, so the first ends the script.
  may_refuse([&] {
    while (!input.empty() && !session.finished()) {
      const std::vector<std::string> words = cli::script_words(detail::take_until(input, '\n'));
      if (words.empty() || std::any_of(words.begin(), words.end(), is_slow)) continue;
      const std::string answer = session.answer(words);
      require(answer.empty() || answer.ends_with('\n'));
      for (std::string_view rest = answer; !rest.empty();) {
        require(detail::is_printable_utf8(detail::take_until(rest, '\n')));
      }
    }
  });
}

}  // namespace keywheel::fuzz
