import { z } from 'zod'

export const Message = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.string(),
  reasoning_content: z.string().optional(),
  tool_calls: z.array(z.json()).optional(),
})
export type Message = z.infer<typeof Message>

/** The name and arguments of one of a message's `tool_calls`. */
export function calledFunction(call: unknown): unknown {
  return (call as { function?: unknown }).function ?? call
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

export const ColumnField = z.enum(['system', 'prompt', 'answer', 'chosen', 'rejected', 'label', 'text'])
export type ColumnField = z.infer<typeof ColumnField>

/** Which column holds each field. A column is named by its header, or by its number from 1. */
export const ColumnMap = z.partialRecord(ColumnField, z.union([z.string(), z.int().min(1)]))
export type ColumnMap = z.infer<typeof ColumnMap>

/** Rows count from 1, and a header is not a row. */
export const Rejection = z.object({ row: z.number(), reason: z.string() })
export type Rejection = z.infer<typeof Rejection>

export const Inspection = z.object({
  kind: DataKind,
  rows: z.number(),
  usable: z.number(),
  rejected: z.array(Rejection),
  /** The first few usable rows. */
  preview: z.array(DataRow),
  /** Present when a model was named. */
  tokens: z.object({ total: z.number(), trained: z.number(), longest: z.number() }).optional(),
})
export type Inspection = z.infer<typeof Inspection>

export const Dataset = z.object({
  id: z.string(),
  name: z.string(),
  /** Whetstone's own copy of the file. */
  path: z.string(),
  bytes: z.number(),
  sha256: z.string(),
  kind: DataKind,
  rows: z.number(),
  usable: z.number(),
  map: ColumnMap,
  created_at: z.iso.datetime(),
})
export type Dataset = z.infer<typeof Dataset>

/** A dataset that ships with the app. */
export const Sample = z.object({ name: z.string(), description: z.string(), path: z.string(), try_prompt: z.string() })
export type Sample = z.infer<typeof Sample>
