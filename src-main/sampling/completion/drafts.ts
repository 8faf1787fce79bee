/**
 * Guesses a reply's next tokens by prompt lookup: where its last tokens have appeared before, in its own text or in an
 * earlier reply, they are likely to be followed in the same way. A guess changes no result, only the number of passes.
 */

/** How many tokens of finished replies are kept. */
const HISTORY = 2048
/** A match is followed back for at most this many tokens. */
const LONGEST_MATCH = 8
/** Stands between two replies in the history. */
const BREAK = -1
/** A break and the tokens of a picture are negative. No guess holds one. */
const isWritable = (token: number) => token >= 0

export class Drafts {
  private history: number[] = []

  /** Keeps a finished reply. `tokens` should start with the last few of its prompt, which lead to its first. */
  remember(tokens: readonly number[]): void {
    this.history = this.history.concat(tokens, BREAK).slice(-HISTORY)
  }

  /** Up to `most` tokens that may follow `tokens`. A longer match gives a longer guess, and the latest wins a tie. */
  guess(tokens: readonly number[], most: number): number[] {
    const best = { source: tokens, end: 0, length: 0 }
    for (const source of [this.history, tokens]) {
      for (let end = 1; end < source.length; end++) {
        let length = 0
        const longest = Math.min(LONGEST_MATCH, end, tokens.length)
        while (length < longest && source[end - 1 - length] === tokens[tokens.length - 1 - length]) length++
        if (length >= (best.length || 1) && isWritable(source[end]!)) Object.assign(best, { source, end, length })
      }
    }
    const following = best.source.slice(best.end, best.end + Math.min(most, 3 * best.length))
    const stop = following.findIndex((token) => !isWritable(token))
    return stop < 0 ? following : following.slice(0, stop)
  }
}
