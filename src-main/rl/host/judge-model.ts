/** A second model, which judges episodes and drafts tasks: a local one, or one at an OpenAI-compatible address. */
import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { isAddress } from '../../contract/mcp'
import type { JudgeRequest } from '../../contract/workers/environment'
import { samplerFiles } from '../../contract/workers/trainer'
import { type Json, parseJson } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import type { Context } from '../../runtime/context'
import { withTimeout } from '../../runtime/watchdog'
import { SamplerProcess } from './sampler-process'

interface AskOptions {
  signal: AbortSignal
  /** Seeds a sampled answer, so that different numbers give different answers. Without it, decoding is greedy. */
  variation?: number
}

export interface JudgeModel extends AsyncDisposable {
  readonly pids: number[]
  /** Returns the parsed answer, or null if it is not JSON. */
  ask(question: JudgeRequest, options: AskOptions): Promise<Json>
}

const SAMPLING_TEMPERATURE = 0.9
const MAX_ANSWER_TOKENS = 384
const CONTEXT_TOKENS = 8192
const REMOTE = { seconds: 120, tries: 3 }

const Completion = z.object({
  choices: z.tuple([z.object({ message: z.object({ content: z.string().nullable() }) })], z.unknown()),
})

/**
 * Extracts the JSON object from a reply. Not every server enforces the schema, and some models wrap the object in prose
 * or a code fence.
 */
function extractJson(text: string): Json {
  const answer = text.split('</think>').at(-1)!
  const value = attempt(() => parseJson(answer.slice(answer.indexOf('{'), answer.lastIndexOf('}') + 1), 'It'))
  return value instanceof RowProblem ? null : value
}

function remoteJudge(address: string, model: string | undefined): JudgeModel {
  if (!URL.canParse(address))
    throw new WhetstoneError('bad_recipe', `${address} is not an address.`, 'Write it like http://localhost:11434/v1.')
  const url = `${address.replace(/\/*(chat\/completions)?$/, '')}/chat/completions`
  const key = process.env.WHETSTONE_JUDGE_KEY
  const headers = { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) }
  const failure = (fault: string) =>
    new WhetstoneError(
      'network',
      `The model at ${url} ${fault}.`,
      'Check the address, the name of the model and WHETSTONE_JUDGE_KEY.',
    )

  async function ask(
    { messages, schema }: JudgeRequest,
    { signal, variation }: AskOptions,
    tries = REMOTE.tries,
  ): Promise<Json> {
    const response_format = { type: 'json_schema', json_schema: { name: 'answer', schema } }
    const body = JSON.stringify({
      model,
      messages,
      response_format,
      temperature: variation === undefined ? 0 : SAMPLING_TEMPERATURE,
    })
    const { status, text } = await withTimeout(REMOTE.seconds, 'It', async (timeout) => {
      // A redirect would send the API key and the episode to an address that the user never named.
      const response = await fetch(url, {
        method: 'POST',
        headers,
        body,
        redirect: 'error',
        signal: AbortSignal.any([signal, timeout]),
      })
      return { status: response.status, text: await response.text() }
    }).catch((error: Error) => ({ status: 0, text: ((error.cause as Error | undefined) ?? error).message }))
    signal.throwIfAborted()

    if (status === 200) {
      // Escape `</think>` in the response body, so that it is only stripped from the message's content, further down.
      const content = Completion.safeParse(extractJson(text.replaceAll('</think>', '<\\/think>'))).data?.choices[0]
        .message.content
      if (content === undefined) throw failure('did not answer as an OpenAI-compatible server does')
      return extractJson(content ?? '')
    }
    const isTransient = status === 0 || status === 429 || status >= 500
    if (!isTransient || tries === 1)
      throw failure(status === 0 ? `could not be reached: ${text}` : `answered with status ${status}`)
    await sleep(1000 * (REMOTE.tries - tries + 1), undefined, { signal })
    return ask({ messages, schema }, { signal, variation }, tries - 1)
  }
  return { pids: [], ask, [Symbol.asyncDispose]: () => Promise.resolve() }
}

async function localJudge(context: Context, name: string, signal: AbortSignal): Promise<JudgeModel> {
  const { model, trained } = await context.resolveTarget(name, signal)
  const sampler = new SamplerProcess(context.supervisor)
  const max_new_tokens = Math.min(MAX_ANSWER_TOKENS, model.context_length >> 3)
  const settings = {
    ...samplerFiles(model.path, trained),
    max_length: CONTEXT_TOKENS,
    max_new_tokens,
    grammar: true,
    clearCache: true,
  }
  let queue: Promise<unknown> = Promise.resolve()

  async function answer({ messages, schema }: JudgeRequest, { signal, variation }: AskOptions): Promise<Json> {
    sampler.useThreads(context.supervisor.threads)
    const situations = [{ messages, actionSchema: schema, draw: `advice ${variation}` }]
    const [action] = await sampler.act(
      { ...settings, situations, temperature: variation === undefined ? 0 : SAMPLING_TEMPERATURE },
      signal,
    )
    if (!('refused' in action!)) return extractJson(action!.text)
    const fault = action.tooLong ? 'It is too long for its context.' : action.refused
    throw new WhetstoneError(
      'environment_failed',
      `${model.name} could not read the question. ${fault}`,
      'Choose another model.',
    )
  }
  return {
    get pids() {
      return sampler.pids
    },
    ask(question, options) {
      const run = () => answer(question, options)
      return (queue = queue.then(run, run))
    },
    [Symbol.asyncDispose]: () => sampler[Symbol.asyncDispose](),
  }
}

/**
 * `name` is a local model's name, or an HTTP address that `approvedServers` has passed. `model` is the model to request
 * from an address.
 */
export async function openJudgeModel(
  context: Context,
  name: string,
  model: string | undefined,
  signal: AbortSignal,
): Promise<JudgeModel> {
  return isAddress(name) ? remoteJudge(name, model) : localJudge(context, name, signal)
}
