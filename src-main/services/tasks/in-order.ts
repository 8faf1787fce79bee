/**
 * Maps `items` with up to `limit` calls of `work` in flight, and yields the results in the items' order. The signal that
 * `work` gets is aborted when `signal` is, and when the reader leaves early.
 */
export async function* mapInOrder<Item, Result>(
  items: Iterable<Item> | AsyncIterable<Item>,
  limit: number,
  work: (item: Item, signal: AbortSignal) => Promise<Result>,
  signal?: AbortSignal,
): AsyncGenerator<Result> {
  const pending: { result: Promise<Result>; controller: AbortController }[] = []
  const abort = () => pending.forEach(({ controller }) => controller.abort(signal?.reason))
  async function oldest(): Promise<Result> {
    const result = await pending[0]!.result.finally(() => signal?.throwIfAborted())
    pending.shift()
    return result
  }

  signal?.addEventListener('abort', abort)
  try {
    for await (const item of items) {
      signal?.throwIfAborted()
      const controller = new AbortController()
      const result = work(item, controller.signal)
      // A failure is thrown when its turn comes, and until then must not count as unhandled.
      result.catch(() => {})
      if (pending.push({ result, controller }) >= limit) yield await oldest()
    }
    while (pending.length > 0) yield await oldest()
  } finally {
    signal?.removeEventListener('abort', abort)
    abort()
  }
}
