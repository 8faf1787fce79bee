/** The scripted author of the code under review, who knows what the code should do but nothing about its bug. */

const stemsOf = (text: string) =>
  new Set(
    text
      .toLowerCase()
      .match(/[a-z]{4,}/g)
      ?.map((word) => word.slice(0, 5)),
  )

/** Replies with the fact that has the most words in common with the agent's question or comment. */
export function authorsReply(said: string, facts: readonly string[], kind: 'question' | 'comment'): string {
  const words = stemsOf(said)
  const ranked = facts.map((fact) => ({ fact, shared: [...stemsOf(fact)].filter((word) => words.has(word)).length }))
  const best = ranked.sort((one, other) => other.shared - one.shared)[0]
  if (kind === 'comment') return `The author says: Thanks. ${best?.shared ? best.fact : 'Please send a fix.'}`
  return `The author says: ${best?.shared ? best.fact : `I am not sure. ${best?.fact ?? ''}`.trim()}`
}
