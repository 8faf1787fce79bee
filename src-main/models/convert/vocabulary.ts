/** What both kinds of tokenizer share: the schema of tokenizer.json, and the vocabulary as GGUF stores it. */
import { z } from 'zod'
import type { Metadata } from './plan'

/** The numbers are the same in GGUF and in SentencePiece. */
export const TokenType = { normal: 1, unknown: 2, control: 3, userDefined: 4, unused: 5, byte: 6 } as const

export interface Token {
  text: string
  type: number
  /** SentencePiece only: of two possible merges, the one that makes the higher score comes first. */
  score?: number
}

export interface Vocabulary {
  /** The tokens by id. Some ids may be missing. */
  tokens: Map<number, Token>
  /** The special tokens that are written as ordinary text when a reply is decoded. */
  visible?: readonly string[]
  /** The GGUF keys that say how text is split into tokens. */
  metadata: Metadata
}

export const TokenId = z.int().min(0)

export const AddedToken = z.object({
  content: z.string().min(1),
  special: z.boolean().default(false),
  lstrip: z.boolean().default(false),
  rstrip: z.boolean().default(false),
})
export type AddedToken = z.infer<typeof AddedToken>

const Step = z.looseObject({ type: z.string() })
export type Step = z.infer<typeof Step>

/** In tokenizer.json a stage is null, one step, or a `Sequence` of steps. This schema reads all three as a list. */
const stage = (listKey: string) =>
  Step.nullish()
    .transform((step): unknown => (step?.type === 'Sequence' ? step[listKey] : step ? [step] : []))
    .pipe(z.array(Step))

export const TokenizerFile = z.object({
  added_tokens: z.array(AddedToken.extend({ id: TokenId })).default([]),
  normalizer: stage('normalizers'),
  pre_tokenizer: stage('pretokenizers'),
  post_processor: stage('processors'),
  model: z.looseObject({ type: z.string().default('BPE'), byte_fallback: z.boolean().nullish() }),
})
export type TokenizerFile = z.infer<typeof TokenizerFile>

export const BpeModel = z.object({
  vocab: z.record(z.string(), TokenId),
  /** Older files write "left right", newer ones a pair. */
  merges: z.array(z.union([z.string().transform((pair) => pair.split(' ')), z.array(z.string()).length(2)])),
  unk_token: z.string().nullish(),
  ignore_merges: z.boolean().nullish(),
  continuing_subword_prefix: z.string().nullish(),
  end_of_word_suffix: z.string().nullish(),
})

/** True when each step has the fields of its pattern. A field whose pattern is a list may hold any item of it. */
export function stepsMatch(steps: Step[], patterns: Record<string, unknown>[]): boolean {
  const same = (found: unknown, wanted: unknown): boolean => {
    if (Array.isArray(wanted)) return wanted.includes(found)
    if (typeof wanted !== 'object' || !wanted) return found === wanted
    const fields = (found ?? {}) as Record<string, unknown>
    return Object.entries(wanted).every(([key, value]) => same(fields[key], value))
  }
  return steps.length === patterns.length && steps.every((step, index) => same(step, patterns[index]))
}

export function describeSteps(steps: Step[]): string {
  return steps.map(({ type }) => type).join(', then ') || 'none'
}
