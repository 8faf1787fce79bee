/**
 * Qwen3.5's RoPE deals its pairs in turn to three coordinates: time, row and column. `sections` says how many each gets.
 * A token of text has its position in all three, so this is ordinary RoPE, unless a pair is left to none of them:
 * llama.cpp does not turn such a pair at all.
 */
export function turnsEveryPair(sections: readonly number[], dimensions: number): boolean {
  const period = sections.reduce((total, count) => total + count, 0)
  const places = Array.from({ length: dimensions / 2 }, (_, pair) => pair % period)
  return places.every((place) => place < 3 * (sections[place % 3] ?? 0))
}
