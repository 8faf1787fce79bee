/** `/v1/completions`: continues text, with no chat template, system prompt or constraint. */
import { z } from 'zod'
import { MAX_TOP_LOGPROBS, type TokenLogprob } from '../../contract/workers/completer'
import type { Job } from './completers'
import { type Choice, type Endpoint, samplingOf } from './endpoint'
import { invalidValue } from './errors'
import { commonFields, fields, listOr, MAX_CHOICES, onlyNeutral, parseRequest, unusedFields } from './fields'

/** OpenAI's default for this endpoint. */
const DEFAULT_MAX_TOKENS = 16

const TextRequest = fields({
  ...commonFields,
  prompt: listOr(z.array(z.string('A prompt must be text, and token ids are not supported')).min(1).max(MAX_CHOICES)),
  logprobs: z.int().min(0).max(MAX_TOP_LOGPROBS).optional(),
  echo: z.boolean().default(false),
  best_of: z.int().optional(),
  suffix: onlyNeutral(''),
})
type TextRequest = z.output<typeof TextRequest>

function parse(body: unknown): TextRequest {
  const request = parseRequest(TextRequest, body)
  const { n, best_of = n, echo, logprobs, prompt } = request
  if (best_of !== n) throw invalidValue('best_of', '"best_of" is not supported. Leave it out, or make it equal "n".')
  if (echo && logprobs !== undefined)
    throw invalidValue('echo', '"echo" is not supported with "logprobs", since a prompt\'s tokens are not scored.')
  if (prompt.length * n > MAX_CHOICES)
    throw invalidValue('n', `"n" times the number of prompts is more than ${MAX_CHOICES}. Send several requests.`)
  return request
}

/** A token that is not whole characters is written as its bytes, as OpenAI does, so that it stays a distinct key. */
function tokenName({ token, bytes }: Pick<TokenLogprob, 'token' | 'bytes'>): string {
  if (Buffer.from(token).equals(Buffer.from(bytes))) return token
  return `bytes:${bytes.map((byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('')}`
}

/** Counts the characters that begin in some UTF-8, which are the bytes that do not continue one. */
const countCharacters = (bytes: Iterable<number>) => [...bytes].filter((byte) => (byte & 0xc0) !== 0x80).length

/** Returns a function that lays out a reply's successive tokens. Their offsets count from the start of the prompt. */
export function logprobsAfter(prompt: string) {
  let offset: number | undefined
  const advance = ({ bytes }: TokenLogprob) => {
    const start = offset ?? countCharacters(Buffer.from(prompt))
    offset = start + countCharacters(bytes)
    return start
  }
  const withAlternatives = (entry: TokenLogprob) =>
    Object.fromEntries([...entry.top_logprobs, entry].map((each) => [tokenName(each), each.logprob]))
  return (entries: TokenLogprob[] | undefined) =>
    entries
      ? {
          tokens: entries.map(tokenName),
          token_logprobs: entries.map(({ logprob }) => logprob),
          top_logprobs: entries.map(withAlternatives),
          text_offset: entries.map(advance),
        }
      : null
}

function choiceFor(job: Job, prompt: string, echo: boolean): Choice {
  const layOut = logprobsAfter(prompt)
  const piece = (text: string, logprobs?: TokenLogprob[], finish_reason: string | null = null) => ({
    text,
    logprobs: layOut(logprobs),
    finish_reason,
  })
  return {
    job,
    whole: ({ text, logprobs, finish_reason }) => piece(echo ? prompt + text : text, logprobs, finish_reason),
    opening: () => (echo ? [piece(prompt)] : []),
    part: ({ text, logprobs }) => [piece(text, logprobs)],
    closing: ({ finish_reason }) => [piece('', undefined, finish_reason)],
  }
}

export const textEndpoint: Endpoint<TextRequest> = {
  names: { id: 'cmpl-', whole: 'text_completion', chunk: 'text_completion' },
  parse,
  unused: unusedFields,
  choices(request) {
    const { max_tokens = DEFAULT_MAX_TOKENS, logprobs, echo } = request
    return request.prompt.flatMap((text) =>
      samplingOf(request, 1).map((sampling) =>
        choiceFor({ ...sampling, prompt: { text }, max_tokens, logprobs }, text, echo),
      ),
    )
  },
}
