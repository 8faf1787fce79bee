/** Why one row cannot be used. The rest of its file still can. */
export class RowProblem extends Error {
  override readonly name = 'RowProblem'
}

/** The result of `work`, or the problem that it found with the row. */
export function attempt<Result>(work: () => Result): Result | RowProblem {
  try {
    return work()
  } catch (error) {
    if (error instanceof RowProblem) return error
    throw error
  }
}

/** Text from a file, made short enough for a message. */
export function quoted(text: string): string {
  return `"${text.length > 40 ? `${text.slice(0, 40)}…` : text}"`.replace(/\p{Cc}+/gu, ' ')
}
