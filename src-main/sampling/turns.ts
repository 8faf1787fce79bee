/** Runs pieces of work one at a time, in order of arrival. A device computes only one graph at a time. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve()

  take<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.last.then(work)
    this.last = result.catch(() => {})
    return result
  }
}
