/** A user's program. library.test.ts copies it into an empty project, compiles it there and runs it. */
import { open, type Recipe, WhetstoneError } from 'whetstone'

const recipe: Recipe = { model: 'tiny-llama', data: 'tickets.csv', epochs: 2, rank: 4, eval_fraction: 0.2 }

await using whetstone = await open({ home: 'home' })

/** Never called. The compiler must refuse each line, which it would not if a type had decayed to `any`. */
export async function mistakes() {
  // @ts-expect-error -- The key is misspelled.
  await whetstone.train({ ...recipe, learning_rat: 1 })
  // @ts-expect-error -- There is no such method.
  await whetstone.train({ ...recipe, method: 'magic' })
  // @ts-expect-error -- It needs a file.
  await whetstone.predict({ target: 'run-0' })
  // @ts-expect-error -- A run may have no score.
  console.log((await whetstone.train(recipe)).after.metrics)
  // @ts-expect-error -- Only some events have a loss.
  await whetstone.resume('run-0', { onEvent: (event) => console.log(event.loss) })
}

const trained = await whetstone.train(recipe)
const accuracy: number | undefined = trained.after?.metrics?.['accuracy']

const stop = new AbortController()
const cancelled = await whetstone.train(
  { ...recipe, epochs: 1000, metrics: [] },
  { signal: stop.signal, onEvent: ({ event }) => event === 'step' && stop.abort() },
)

const target = trained.run
const evaluated = await whetstone.evaluate({ target, data: 'tickets.csv' })
const predicted = await whetstone.predict({ target, data: 'new.csv', out: 'labelled.csv' })
const reply = await whetstone.chat({ target, prompt: 'Where is parcel 3?', max_tokens: 4 })
const exported = await whetstone.export({ run: target, out: 'adapter.gguf' })
const { results } = await whetstone.runs.results(target)
const code = await whetstone.resume('run-0').catch((error: unknown) => error instanceof WhetstoneError && error.code)

console.log(JSON.stringify({ trained, accuracy, cancelled, evaluated, predicted, reply, exported, results, code }))
