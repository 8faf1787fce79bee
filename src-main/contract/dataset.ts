import { z } from 'zod'

export const Message = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.string(),
  reasoning_content: z.string().optional(),
  tool_calls: z.array(z.json()).optional(),
  /** 0 for a reply that is only context. */
  weight: z.literal(0).optional(),
})
export type Message = z.infer<typeof Message>

/** The name and arguments of one of a message's `tool_calls`. */
export function calledFunction(call: unknown): unknown {
  return (call as { function?: unknown }).function ?? call
}

/** A reply is trained when someone has spoken before it. An opening greeting, or one of weight 0, is only context. */
export function trainedReplies(messages: Message[]): number[] {
  const opening = messages.findIndex(({ role }) => role === 'user')
  if (opening < 0) return []
  return messages.flatMap(({ role, weight }, index) =>
    role === 'assistant' && weight !== 0 && index > opening ? [index] : [],
  )
}

export const ChatRow = z.object({ messages: z.array(Message), tools: z.array(z.json()).optional() })
export type ChatRow = z.infer<typeof ChatRow>

const Messages = z.array(Message)
const Prompted = z.object({ prompt: Messages, tools: ChatRow.shape.tools })

export const PairRow = Prompted.extend({ chosen: Messages, rejected: Messages })
export type PairRow = z.infer<typeof PairRow>

/** `label` is true for a good reply. */
export const LabelledRow = Prompted.extend({ completion: Messages, label: z.boolean() })
export type LabelledRow = z.infer<typeof LabelledRow>

export const TextRow = z.object({ text: z.string() })
export type TextRow = z.infer<typeof TextRow>

/** A problem for an agent. Its other columns are for its environment to read. */
export const TaskRow = z.object({ prompt: Messages, answer: z.string().optional() }).loose()
export type TaskRow = z.infer<typeof TaskRow>

/** A task's columns are kept apart until it is written, since they may have any name. */
export const DataRow = z.union([ChatRow, PairRow, LabelledRow, TextRow, z.object({ task: TaskRow })])
export type DataRow = z.infer<typeof DataRow>

export const DataKind = z.enum(['chat', 'pairs', 'labelled', 'text', 'tasks'])
export type DataKind = z.infer<typeof DataKind>

export function kindOf(row: DataRow): DataKind {
  if ('messages' in row) return 'chat'
  if ('task' in row) return 'tasks'
  if ('chosen' in row) return 'pairs'
  return 'label' in row ? 'labelled' : 'text'
}

/** Those of a file with one message in each row. */
const ThreadField = z.enum(['conversation', 'role', 'message', 'order'])
export const RowField = z.enum(['system', 'prompt', 'answer', 'reasoning', 'chosen', 'rejected', 'label', 'text'])
export type RowField = z.infer<typeof RowField>
export const ColumnField = z.enum([...RowField.options, ...ThreadField.options])
export type ColumnField = z.infer<typeof ColumnField>

/** By its header, or by its number from 1. */
const Column = z.union([z.string(), z.int().min(1)])

/** Which column holds each field. Several are joined by blank lines. */
export const ColumnMap = z.partialRecord(ColumnField, z.union([Column, z.array(Column).min(1).max(100)]))
export type ColumnMap = z.infer<typeof ColumnMap>

export const Cleaning = z.enum(['duplicates', 'quotes', 'emails', 'phones'])
export type Cleaning = z.infer<typeof Cleaning>

/** How data is read. The recipe describes each. */
export const Reading = z
  .object({
    more_data: z.array(z.string().min(1)),
    map: ColumnMap,
    sheet: Column,
    eval_sheet: Column,
    assistant: z.array(z.coerce.string()).min(1),
    clean: z.array(Cleaning),
    system: z.string().max(100_000),
  })
  .partial()
export type Reading = z.infer<typeof Reading>

/** Rows count from 1 in their file, and a header is not a row. `file` is there when several are read. */
export const Place = z.object({ row: z.number(), file: z.string().optional() })

export const Rejection = Place.extend({ reason: z.string() })
export type Rejection = z.infer<typeof Rejection>

export const describeRow = ({ row, file }: z.infer<typeof Place>) =>
  `Row ${row}${file === undefined ? '' : ` of ${file}`}`

/** `values` are the commonest among the first rows, up to 60. `sheets` is empty unless the file is a workbook. */
export const Columns = z.object({
  columns: z.array(z.object({ name: z.string(), examples: z.array(z.string()), values: z.array(z.string()) })),
  sheets: z.array(z.string()),
})
export type Columns = z.infer<typeof Columns>

export const Inspection = z.object({
  kind: DataKind,
  rows: z.number(),
  usable: z.number(),
  rejected: z.array(Rejection),
  /** The size of the usable rows as JSON. That of a file says little, when it is compressed or has other columns. */
  json_bytes: z.number(),
  /** How many usable rows repeat an earlier one. */
  duplicates: z.number(),
  /** How many rows the cleaning changes, and a text from each of the first few. */
  cleaned: z.object({ rows: z.number(), changes: z.array(Place.extend({ before: z.string(), after: z.string() })) }),
  /** What was assumed in reading it. */
  notes: z.array(z.string()),
  /** The first few usable rows. */
  preview: z.array(DataRow),
  /** Present when a model was named. */
  tokens: z.object({ total: z.number(), trained: z.number(), longest: z.number() }).optional(),
})
export type Inspection = z.infer<typeof Inspection>

export const Dataset = z.object({
  id: z.string(),
  name: z.string(),
  /** Whetstone's own copy of the file, or a folder of several. */
  path: z.string(),
  bytes: z.number(),
  sha256: z.string(),
  kind: DataKind,
  rows: z.number(),
  usable: z.number(),
  map: ColumnMap,
  sheet: Reading.shape.sheet,
  assistant: Reading.shape.assistant,
  created_at: z.iso.datetime(),
})
export type Dataset = z.infer<typeof Dataset>

/** A dataset that ships with the app. */
export const Sample = z.object({ name: z.string(), description: z.string(), path: z.string(), try_prompt: z.string() })
export type Sample = z.infer<typeof Sample>
