/** The rows that every data file is converted to, the options for reading a file, and what is reported about one. */
import { z } from 'zod'
import { Picture, picturesIn } from './picture'
import { LabelCount, TaskKind } from './task-kind'

export const Message = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.string(),
  /** `partsOf` says where each stands in the text. */
  pictures: z.array(Picture).optional(),
  reasoning_content: z.string().optional(),
  tool_calls: z.array(z.json()).optional(),
  /** Set to 0 for an assistant message that is only context, and is masked out of the loss. */
  weight: z.literal(0).optional(),
})
export type Message = z.infer<typeof Message>

/** The name and arguments of one of a message's `tool_calls`. */
export function calledFunction(call: unknown): unknown {
  return (call as { function?: unknown }).function ?? call
}

/**
 * The indices of the assistant messages to train on. A greeting before the first user message is only context, and so
 * is a message of weight 0.
 */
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

/** A task for an agent. Any other columns are passed through for its environment to read. */
export const TaskRow = z.object({ prompt: Messages, answer: z.string().optional() }).loose()
export type TaskRow = z.infer<typeof TaskRow>

/**
 * Any row. A task is nested under `task`, since its columns may have any name and could pass for another kind of row.
 */
export const DataRow = z.union([ChatRow, PairRow, LabelledRow, TextRow, z.object({ task: TaskRow })])
export type DataRow = z.infer<typeof DataRow>

/** The pictures of any row. */
export function picturesOfRow(row: DataRow): Picture[] {
  if ('text' in row) return []
  if ('messages' in row) return picturesIn(row.messages)
  if ('task' in row) return picturesIn(row.task.prompt)
  return picturesIn([...row.prompt, ...('label' in row ? row.completion : [...row.chosen, ...row.rejected])])
}

export const DataKind = z.enum(['chat', 'pairs', 'labelled', 'text', 'tasks'])
export type DataKind = z.infer<typeof DataKind>

export function kindOf(row: DataRow): DataKind {
  if ('messages' in row) return 'chat'
  if ('task' in row) return 'tasks'
  if ('chosen' in row) return 'pairs'
  return 'label' in row ? 'labelled' : 'text'
}

/** The fields of a file that has one message in each row, such as a chat log. */
const ThreadField = z.enum(['conversation', 'role', 'message', 'order'])
/** The fields of a file that has one whole example in each row. */
export const RowField = z.enum([
  'system',
  'prompt',
  'answer',
  'reasoning',
  'chosen',
  'rejected',
  'label',
  'text',
  'options',
  'history',
  'image',
])
export type RowField = z.infer<typeof RowField>
export const ColumnField = z.enum([...RowField.options, ...ThreadField.options])
export type ColumnField = z.infer<typeof ColumnField>

/** A column, named by its header or by its number from 1. */
const Column = z.union([z.string(), z.int().min(1)])

/** Which column holds each field. When a field has several columns, their values are joined with blank lines. */
export const ColumnMap = z.partialRecord(ColumnField, z.union([Column, z.array(Column).min(1).max(100)]))
export type ColumnMap = z.infer<typeof ColumnMap>

export const Cleaning = z.enum(['duplicates', 'quotes', 'emails', 'phones'])
export type Cleaning = z.infer<typeof Cleaning>

/** How a number in the answer column refers to a row's options: by counting from 0 or 1, or not by position at all. */
export const AnswerIndex = z.enum(['from_0', 'from_1', 'none'])
export type AnswerIndex = z.infer<typeof AnswerIndex>

/** An entry of `good_labels` that makes every number from `lowest` up a good label, and the reverse. */
export const atLeast = (lowest: number | string) => `>=${lowest}`
export function thresholdIn(label: string): number | undefined {
  const lowest = Number.parseFloat(/^\s*>=(.+)/.exec(label)?.[1] ?? '')
  return Number.isNaN(lowest) ? undefined : lowest
}

/** The options for reading data. Each is also a recipe key, and has its help text in recipe.ts. */
export const Reading = z
  .object({
    more_data: z.array(z.string().min(1)),
    map: ColumnMap,
    sheet: Column,
    eval_sheet: Column,
    header_row: z.int().min(0),
    ignore: z.array(z.coerce.string()).max(1000),
    good_labels: z.array(z.coerce.string()).min(1).max(1000),
    answer_index: AnswerIndex,
    assistant: z.array(z.coerce.string()).min(1),
    clean: z.array(Cleaning),
    system: z.string().max(100_000),
  })
  .partial()
export type Reading = z.infer<typeof Reading>

/** The options besides `map` that say how a file is laid out, which a dataset keeps. */
export const Layout = Reading.pick({
  sheet: true,
  assistant: true,
  header_row: true,
  ignore: true,
  good_labels: true,
  answer_index: true,
})
export type Layout = z.infer<typeof Layout>

/**
 * The location of a row. `row` counts from 1 in its file, without the header. `line` is the number that an editor or a
 * spreadsheet shows beside the row's start, where the format has one. `file` is set when several are read.
 */
export const Place = z.object({ row: z.number(), line: z.number().optional(), file: z.string().optional() })

/** A row that cannot be used, and why. `text` is the start of what the row holds. */
export const Rejection = Place.extend({ reason: z.string(), text: z.string().optional() })
export type Rejection = z.infer<typeof Rejection>

export const describeRow = ({ row, line, file }: z.infer<typeof Place>) =>
  `Row ${line ?? row}${file === undefined ? '' : ` of ${file}`}`

/**
 * A column or a key that gives nothing to the rows. A nested key is named by its path, such as
 * `messages.name`. `rows` counts the rows that have a value in it, and `file` is set when several are read.
 */
export const Unused = z.object({
  column: z.string(),
  file: z.string().optional(),
  rows: z.number(),
  /** True if `ignore` names it. */
  ignored: z.boolean(),
})
export type Unused = z.infer<typeof Unused>

/** A doubt about a column that the person must settle before training. */
export const Question = z.object({
  column: z.string(),
  file: z.string().optional(),
  may_be: z.enum(['answer', 'verdict', 'options', 'picture', 'mask']),
  /** The question in plain words, which name no flag or recipe key. */
  text: z.string(),
  /**
   * Each key of an answer's `reading` replaces that option, and already includes what the option held. `kind` is set
   * if the rows then become another kind of data. An answer with `fetch` is given by passing that to
   * `datasets.fetchPictures`, and then reading the data again.
   */
  answers: z.array(
    z.object({ label: z.string(), reading: Reading, kind: DataKind.optional(), fetch: z.string().optional() }),
  ),
})
export type Question = z.infer<typeof Question>

export const FileRows = z.object({ file: z.string(), rows: z.number(), usable: z.number() })
export type FileRows = z.infer<typeof FileRows>

/** What became of each column and each file. */
export const Accounting = z.object({
  unused: z.array(Unused),
  questions: z.array(Question),
  files: z.array(FileRows),
})
export type Accounting = z.infer<typeof Accounting>

/**
 * The columns of a file, for choosing a `ColumnMap`. `values` holds up to 60 of a column's commonest values in the
 * first rows. `sheets` is empty unless the file is a workbook.
 */
export const Columns = z.object({
  columns: z.array(z.object({ name: z.string(), examples: z.array(z.string()), values: z.array(z.string()) })),
  sheets: z.array(z.string()),
  /** For a table, the line that is read as its header, or 0 for none. */
  header_row: z.number().optional(),
  /** A table's first lines as they are in the file, for choosing the header among them. */
  first_rows: z.array(z.object({ line: z.number(), cells: z.array(z.string()) })).optional(),
})
export type Columns = z.infer<typeof Columns>

/** The task that a file of conversations teaches. `column` gave the answers, and `labels` lists the commonest first. */
export const FoundTask = z.object({
  kind: TaskKind,
  column: z.string().optional(),
  labels: z.array(LabelCount).optional(),
  /** For labels, the columns that gave the texts. */
  text_columns: z.array(z.string()).optional(),
  warnings: z.array(z.string()),
})
export type FoundTask = z.infer<typeof FoundTask>

/** What reading a whole data file found. `rejected` lists only the first of the rows that are not usable. */
export const Inspection = z.object({
  kind: DataKind,
  rows: z.number(),
  usable: z.number(),
  rejected: z.array(Rejection),
  /** The size of the usable rows as JSON. The file's own size misleads when it is compressed or has unused columns. */
  json_bytes: z.number(),
  /** How many different pictures the usable rows have, if they have any. */
  pictures: z.number().optional(),
  /** How many usable rows repeat an earlier one. */
  duplicates: z.number(),
  /** How many rows the cleaning changes, and a before-and-after example from each of the first few. */
  cleaned: z.object({ rows: z.number(), changes: z.array(Place.extend({ before: z.string(), after: z.string() })) }),
  /** Sentences that say what was assumed in reading the file. */
  notes: z.array(z.string()),
  /** The first few usable rows. */
  preview: z.array(DataRow),
  /** Token counts, when a model was named. `trained` counts the tokens that contribute to the loss. */
  tokens: z.object({ total: z.number(), trained: z.number(), longest: z.number() }).optional(),
  /** Set for conversations. */
  task: FoundTask.optional(),
  ...Accounting.shape,
})
export type Inspection = z.infer<typeof Inspection>

/** A dataset that has been added to the home, with the options that it is read with. */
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
  ...Layout.shape,
  created_at: z.iso.datetime(),
})
export type Dataset = z.infer<typeof Dataset>

/** A sample dataset that ships with the app. `try_prompt` is suggested in chat after training on it. */
export const Sample = z.object({ name: z.string(), description: z.string(), path: z.string(), try_prompt: z.string() })
export type Sample = z.infer<typeof Sample>
