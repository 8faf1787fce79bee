/** Thrown when one row of a dataset cannot be used. The rest of its file still can. */
export class RowProblem extends Error {
  override readonly name = 'RowProblem'
}

/** Runs `work`, and returns a `RowProblem` in place of throwing it. Other errors are thrown. */
export function attempt<Result>(work: () => Result): Result | RowProblem {
  try {
    return work()
  } catch (error) {
    if (error instanceof RowProblem) return error
    throw error
  }
}

/** Quotes text from a file for a message, shortened and without control characters. */
export function quoted(text: string): string {
  return `"${text.length > 40 ? `${text.slice(0, 40)}…` : text}"`.replace(/\p{Cc}+/gu, ' ')
}
