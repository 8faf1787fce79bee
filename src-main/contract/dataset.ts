import { z } from 'zod'

export const Message = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.string(),
  reasoning_content: z.string().optional(),
  tool_calls: z.array(z.json()).optional(),
})
export type Message = z.infer<typeof Message>

export const ChatRow = z.object({ messages: z.array(Message), tools: z.array(z.json()).optional() })
export type ChatRow = z.infer<typeof ChatRow>

/** Which column holds each field. A column is named by its header, or by its number from 1. */
export const ColumnMap = z.partialRecord(z.enum(['system', 'prompt', 'answer']), z.union([z.string(), z.int().min(1)]))
export type ColumnMap = z.infer<typeof ColumnMap>

/** Rows count from 1, and a header is not a row. */
export const Rejection = z.object({ row: z.number(), reason: z.string() })
export type Rejection = z.infer<typeof Rejection>

export const Inspection = z.object({
  kind: z.enum(['chat']),
  rows: z.number(),
  usable: z.number(),
  rejected: z.array(Rejection),
  /** The first few usable rows. */
  preview: z.array(ChatRow),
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
  kind: Inspection.shape.kind,
  rows: z.number(),
  usable: z.number(),
  map: ColumnMap,
  created_at: z.iso.datetime(),
})
export type Dataset = z.infer<typeof Dataset>

/** A dataset that ships with the app. */
export const Sample = z.object({ name: z.string(), description: z.string(), path: z.string(), try_prompt: z.string() })
export type Sample = z.infer<typeof Sample>
