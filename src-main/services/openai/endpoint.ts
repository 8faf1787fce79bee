/** What the two kinds of completion share: writing a request's replies, and sending them whole or as a stream. */
import { randomBytes } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import type { CallOptions } from '../../contract/protocol'
import type { CompletionDelta } from '../../contract/workers/completer'
import type { Job, Written } from './completers'
import { invalidValue } from './errors'
import type { Exchange } from './exchange'
import type { CommonFields } from './fields'
import type { Received, SentPicture } from './pictures'
import type { ServedModel } from './served-model'

/** One reply of a response, and how it is written in its endpoint's format. The results lack only their `index`. */
export interface Choice {
  job: Job
  whole(completion: Written): object
  /** The chunks of a stream that come before the reply, with each part of it, and after it. */
  opening(): object[]
  part(delta: CompletionDelta): object[]
  closing(completion: Written): object[]
}

export interface Endpoint<Request extends CommonFields> {
  names: { id: string; whole: string; chunk: string }
  parse(body: unknown): Request
  /** The parts of a request that are accepted and have no effect. It throws for one that must not be passed over. */
  unused(request: Request): string[]
  pictures?(request: Request): SentPicture[]
  /** Gives `n` choices for each prompt, in order. */
  choices(request: Request, served: ServedModel, pictures?: Received): Choice[]
}

export const randomId = (prefix: string) => prefix + randomBytes(12).toString('hex')

/** The sampling settings of each of a prompt's `n` replies. A seeded reply's seed follows that of the one before. */
export function samplingOf(request: CommonFields, defaultTemperature: number) {
  const { n, seed, temperature = defaultTemperature, top_p, stop, stream, stream_options } = request
  if (stream_options && !stream) throw invalidValue('stream_options', '"stream_options" needs "stream" to be true.')
  return Array.from({ length: n }, (_, index) => ({
    ...{ temperature, top_p, stop, stream },
    seed: seed === undefined ? undefined : (seed % 2 ** 52) + index,
  }))
}

/** A prompt counts once, however many replies it has. */
function usageOf(completions: Written[], n: number) {
  const total = (counts: number[]) => counts.reduce((sum, count) => sum + count, 0)
  const prompts = completions.filter((_, index) => index % n === 0)
  const prompt_tokens = total(prompts.map((completion) => completion.prompt_tokens))
  const completion_tokens = total(completions.map((completion) => completion.completion_tokens))
  return { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens }
}

interface Answering {
  exchange: Exchange
  request: CommonFields
  names: Endpoint<CommonFields>['names']
  model: string
  choices: Choice[]
  complete: (job: Job, options: CallOptions<CompletionDelta>) => Promise<Written>
}

/** Writes the replies together and sends them. If one fails, the response closes, which cancels the others. */
export async function answer({ exchange, request, names, model, choices, complete }: Answering): Promise<void> {
  const head = { id: randomId(names.id), created: Math.floor(Date.now() / 1000), model }
  const signal = exchange.closed
  setMaxListeners(0, signal)

  if (!request.stream) {
    const completions = await Promise.all(choices.map(({ job }) => complete(job, { signal })))
    const written = choices.map((choice, index) => ({ index, ...choice.whole(completions[index]!) }))
    return exchange.sendJson({ ...head, object: names.whole, choices: written, usage: usageOf(completions, request.n) })
  }

  const hasUsage = request.stream_options?.include_usage
  const chunk = { ...head, object: names.chunk, ...(hasUsage && { usage: null }) }
  const completions = await Promise.all(
    choices.map(async (choice, index) => {
      // The opening waits for the first part, so that a refused prompt still gets an error's status.
      const opening = choice.opening()
      const send = (parts: object[]) => {
        for (const part of [...opening.splice(0), ...parts])
          exchange.sendEvent({ ...chunk, choices: [{ index, ...part }] })
      }
      const completion = await complete(choice.job, { signal, onUpdate: (delta) => send(choice.part(delta)) })
      send(choice.closing(completion))
      return completion
    }),
  )
  if (hasUsage) exchange.sendEvent({ ...chunk, choices: [], usage: usageOf(completions, request.n) })
  exchange.endEvents()
}
