// MD5's compression function (RFC 1321), written once for plain words and for vector lanes.
//
// There is no include guard: code that uses vector instructions must be compiled once for each
// instruction set, so this file is included inside each namespace that needs it. The includer
// provides <array>, <cstdint>, <utility> and hash/md5.hpp.

/// One of the 64 steps. `Ops` has constant(), rotate_left<bits>() and settled(), which stops the
/// compiler from reordering a sum onto the critical path.
template <class Ops, std::size_t Step, class Word>
[[gnu::always_inline]] inline void md5_step(Word* state, const Word* block) {
  constexpr std::size_t round = Step / 16;
  constexpr std::array<std::size_t, 4> word_of_round{Step, 5 * Step + 1, 3 * Step + 5, 7 * Step};
  constexpr std::array<int, 16> rotations{7, 12, 17, 22, 5, 9,  14, 20,
                                          4, 11, 16, 23, 6, 10, 15, 21};
  Word& a = state[(64 - Step) % 4];
  const Word b = state[(65 - Step) % 4];
  const Word c = state[(66 - Step) % 4];
  const Word d = state[(67 - Step) % 4];
  // `b` is the previous step's result. Whatever does not need it is added first.
  const Word early = a + block[word_of_round[round] % 16] + Ops::constant(md5_sines[Step]);
  if constexpr (round == 0) {
    a = Ops::settled(early) + (d ^ (b & (c ^ d)));
  } else if constexpr (round == 1) {
    a = Ops::settled(early + (c & (d ^ Ops::constant(~0U)))) + (b & d);
  } else if constexpr (round == 2) {
    a = Ops::settled(early) + (b ^ Ops::settled(c ^ d));
  } else {
    a = Ops::settled(early) + (c ^ (b | (d ^ Ops::constant(~0U))));
  }
  a = b + Ops::template rotate_left<rotations[round * 4 + Step % 4]>(a);
}

template <class Ops, std::size_t Step, class Word, std::size_t... Chain>
[[gnu::always_inline]] inline void md5_step_each(Word* states, const Word* blocks,
                                                 std::index_sequence<Chain...> /*chains*/) {
  (md5_step<Ops, Step>(states + 4 * Chain, blocks + 16 * Chain), ...);
}

/// Folds one block into the state of each of `Chains` independent messages, step by step, so that
/// their latencies overlap. A caller that reads only the first word does not pay for the last
/// three steps, which the compiler drops.
template <class Ops, std::size_t Chains, class Word, std::size_t... Step>
[[gnu::always_inline]] inline void md5_compress(Word* states, const Word* blocks,
                                                std::index_sequence<Step...> /*steps*/) {
  std::array<Word, 4 * Chains> work;
  for (std::size_t i = 0; i < work.size(); ++i) work[i] = states[i];
  (md5_step_each<Ops, Step>(work.data(), blocks, std::make_index_sequence<Chains>{}), ...);
  for (std::size_t i = 0; i < work.size(); ++i) states[i] = states[i] + work[i];
}
