/** Checks the fields of a request. Each one is honoured, refused by name, or named as unused. */
import { z } from 'zod'
import { MAX_STOP_LENGTH, MAX_STOP_STRINGS } from '../../contract/workers/completer'
import { ApiError, quoted } from './errors'

/** The most replies that one request may ask for. */
export const MAX_CHOICES = 128

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** As with OpenAI, a field that is null counts as absent. */
export function withoutNulls<Schema extends z.ZodType>(schema: Schema) {
  const present = (value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null)) : value
  return z.preprocess(present, schema)
}

/** An object that has no other fields than these. */
export const fields = <Shape extends z.ZodRawShape>(shape: Shape) => withoutNulls(z.strictObject(shape))

/** A field that cannot be honoured. It may only be absent, or hold a value that asks for nothing. */
export function unsupported(advice: string, ...neutral: unknown[]) {
  const allowed = neutral.map((value) => JSON.stringify(value))
  const isNeutral = (value: unknown) => allowed.includes(JSON.stringify(value))
  return z
    .unknown()
    .refine(isNeutral, { message: advice, params: { isUnsupported: true } })
    .optional()
}

export const onlyNeutral = (...neutral: unknown[]) =>
  unsupported(`Leave it out${neutral.length > 0 ? `, or give ${JSON.stringify(neutral[0])}` : ''}.`, ...neutral)

/** A list, of which a single text is short for a list of one. */
export const listOr = <List extends z.ZodType>(list: List, wrap: (text: string) => unknown = (text) => text) =>
  z.preprocess((value) => (typeof value === 'string' ? [wrap(value)] : value), list)

/** Fields that tag a request for OpenAI's own records, and never change a reply. */
const tags = {
  user: z.string().optional(),
  safety_identifier: z.string().optional(),
  prompt_cache_key: z.string().optional(),
  metadata: z.record(z.string(), z.string()).optional(),
}

export const unusedFields = (request: object) => Object.keys(tags).filter((name) => name in request)

/** The fields that both kinds of completion take. */
export const commonFields = {
  ...tags,
  model: z.string(),
  max_tokens: z.int().min(1).optional(),
  temperature: z.number().min(0).max(2).optional(),
  top_p: z.number().min(0).max(1).optional(),
  // Clients send any 64-bit integer, which need not be a safe one.
  seed: z.number().refine(Number.isInteger, 'Expected a whole number').optional(),
  stop: listOr(z.array(z.string().min(1).max(MAX_STOP_LENGTH)).max(MAX_STOP_STRINGS)).default([]),
  n: z.int().min(1).max(MAX_CHOICES).default(1),
  stream: z.boolean().default(false),
  stream_options: fields({ include_usage: z.boolean().optional(), include_obfuscation: onlyNeutral(false) }).optional(),
  frequency_penalty: onlyNeutral(0),
  presence_penalty: onlyNeutral(0),
  logit_bias: onlyNeutral({}),
}
export type CommonFields = z.output<z.ZodObject<typeof commonFields>>

function errorFor(issue: z.core.$ZodIssue): ApiError {
  const isUnknown = issue.code === 'unrecognized_keys'
  const param = z.core.toDotPath(isUnknown ? [...issue.path, issue.keys[0]!.slice(0, 100)] : issue.path)
  const refuse = (code: string, problem: string) => new ApiError(400, code, `${quoted(param)} ${problem}`, param)
  if (isUnknown) return refuse('unknown_parameter', 'is not a field that this server knows. Leave it out.')
  if (param === '') return new ApiError(400, 'invalid_type', 'The body of the request must be a JSON object.')
  if (issue.code === 'custom' && issue.params?.isUnsupported)
    return refuse('unsupported_parameter', `is not supported. ${issue.message}`)
  if (issue.code === 'invalid_type' && issue.input === undefined)
    return refuse('missing_required_parameter', 'is required.')
  return refuse(issue.code === 'invalid_type' ? 'invalid_type' : 'invalid_value', `is not valid. ${issue.message}.`)
}

/** Parses a request, or throws the error for the first field at fault. */
export function parseRequest<Schema extends z.ZodType>(schema: Schema, body: unknown): z.output<Schema> {
  const parsed = schema.safeParse(body, { reportInput: true })
  if (parsed.success) return parsed.data
  throw errorFor(parsed.error.issues[0]!)
}
