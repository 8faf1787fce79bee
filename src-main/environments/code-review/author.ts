/** The scripted author of the code under review, who knows what it is meant to do and nothing of its bug. */

const wordsOf = (text: string) =>
  new Set(
    text
      .toLowerCase()
      .match(/[a-z]{4,}/g)
      ?.map((word) => word.slice(0, 5)),
  )

/** The fact that shares the most words with what was said. */
export function authorsReply(said: string, facts: readonly string[], kind: 'question' | 'comment'): string {
  const words = wordsOf(said)
  const ranked = facts.map((fact) => ({ fact, shared: [...wordsOf(fact)].filter((word) => words.has(word)).length }))
  const best = ranked.sort((one, other) => other.shared - one.shared)[0]
  if (kind === 'comment') return `The author says: Thanks. ${best?.shared ? best.fact : 'Please send a fix.'}`
  return `The author says: ${best?.shared ? best.fact : `I am not sure. ${best?.fact ?? ''}`.trim()}`
}
