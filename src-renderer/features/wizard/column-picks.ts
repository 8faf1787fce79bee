/** What is picked in the column chooser: its first guess, and the options for reading that the picks amount to. */
import type { Calls } from '@contract/channels'
import { ColumnField, type ColumnMap, DataKind, type Reading, thresholdIn } from '@contract/dataset'
import type { Output } from '@contract/protocol'
import { z } from 'zod'

export type FoundColumns = Output<Calls['datasets.columns']>

export const Picks = z.object({
  kind: z.enum([...DataKind.options, 'message']),
  /** The column in each of a field's drop-downs, by its number from 1, or 0 where none is chosen. */
  numbers: z.partialRecord(ColumnField, z.array(z.number())),
  assistant: z.array(z.string()),
  good_labels: z.array(z.string()),
})
export type Picks = z.infer<typeof Picks>

export const rowKinds: Record<Picks['kind'], { holds: string; fields: ColumnField[] }> = {
  chat: {
    holds: 'A prompt and its answer',
    fields: ['prompt', 'answer', 'image', 'system', 'reasoning', 'options', 'history'],
  },
  message: { holds: 'One message of a conversation', fields: ['conversation', 'role', 'message', 'order'] },
  pairs: {
    holds: 'A better and a worse answer',
    fields: ['prompt', 'chosen', 'rejected', 'image', 'system', 'history'],
  },
  labelled: {
    holds: 'An answer rated good or bad',
    fields: ['prompt', 'answer', 'label', 'image', 'system', 'history'],
  },
  text: { holds: 'Plain text', fields: ['text'] },
  tasks: { holds: 'A task for an agent', fields: ['prompt', 'image', 'system'] },
}

export const chosenFor = ({ numbers }: Picks, field: ColumnField) => numbers[field]?.filter(Boolean) ?? []
/** A picture can be the whole of a prompt. */
export const isOptional = (picks: Picks, field: ColumnField) =>
  ['image', 'system', 'reasoning', 'options', 'history', 'order'].includes(field) ||
  (field === 'prompt' && chosenFor(picks, 'image').length > 0)

export const allChosen = (picks: Picks) => rowKinds[picks.kind].fields.flatMap((field) => chosenFor(picks, field))

/** The commonest values of the column that is chosen for a field, if this kind of row has that field. */
export function valuesFor(picks: Picks, field: ColumnField, { columns }: FoundColumns): string[] | undefined {
  if (!rowKinds[picks.kind].fields.includes(field)) return undefined
  return columns[(chosenFor(picks, field)[0] ?? 0) - 1]?.values
}

/** Whether a rating's values are a scale of numbers too long to tick, so that the lowest good one is asked for. */
export const isScale = (values: string[] = []) =>
  values.length > 6 && values.every((value) => Number.isFinite(Number(value)))

/** If exactly two columns contain sentences, guesses that they are the prompt and the answer. */
function guessBySentences({ columns, by_name: { system = [] } = {} }: FoundColumns): Picks['numbers'] {
  const [prompt, answer, ...others] = columns
    .flatMap(({ examples }, index) => (examples.some((text) => /\p{L}\S* \S+ \S*\p{L}/u.test(text)) ? index + 1 : []))
    .filter((number) => !system.includes(number))
  return prompt && answer && others.length === 0 ? { prompt: [prompt], answer: [answer] } : {}
}

/** The picks to start from. If the file has been read before, which `kind` says, they show how it was read. */
export function firstPicks(source: Reading & { kind?: DataKind | undefined }, found: FoundColumns): Picks {
  const { map = {}, ignore = [], assistant = [], good_labels = [], kind } = source
  const { columns, by_name = {} } = found
  const numberOf = (column: string | number) =>
    typeof column === 'number' ? column : columns.findIndex(({ name }) => name === column) + 1
  const mapped = Object.entries(map).map(([field, chosen]) => [field, [chosen].flat().map(numberOf)] as const)
  const taken = [...mapped.flatMap(([, numbers]) => numbers), ...ignore.map(numberOf)]
  // Where the names did not explain the file, a column called System may as well name a product.
  const named = Object.entries(by_name).filter(
    ([field, numbers]) =>
      (kind || !['system', 'history'].includes(field)) && !numbers.some((number) => taken.includes(number)),
  )
  const known: Picks['numbers'] = Object.fromEntries([...named, ...mapped])
  const numbers = (known.prompt ?? known.answer) ? known : { ...known, ...guessBySentences(found) }
  return { kind: map.conversation ? 'message' : (kind ?? 'chat'), numbers, assistant, good_labels }
}

/** The options that make the host read a file as the picks say, and in no other way. */
export function readingFor(picks: Picks, source: Reading, found: FoundColumns): Reading {
  const { columns, header_row, by_name = {} } = found
  const { fields } = rowKinds[picks.kind]
  const chosen = allChosen(picks)
  const nameOf = (number: number) => columns[number - 1]!.name
  // Names tell the host which row is the header in each of several files. Numbers are for columns that have none.
  const isNamed = (number: number) =>
    nameOf(number) !== '' && columns.filter(({ name }) => name === nameOf(number)).length === 1
  const hasNames = header_row !== 0 && chosen.every(isNamed)
  const map: ColumnMap = {}
  for (const field of fields) {
    const [first, ...more] = chosenFor(picks, field).map((number) => (hasNames ? nameOf(number) : number))
    if (first !== undefined) map[field] = more.length > 0 ? [first, ...more] : first
  }
  // The host would find these by their names, although the drop-down says "None".
  const declined = fields.flatMap((field) => (field in map ? [] : (by_name[field] ?? []))).map(nameOf)
  const ignore = [...new Set([...(source.ignore ?? []), ...declined])].filter(
    (name) => !chosen.map(nameOf).includes(name),
  )
  const ticked = (field: ColumnField, values: string[]) =>
    valuesFor(picks, field, found)?.filter((value) => values.includes(value))
  const unlessEmpty = (list: string[] | undefined) => (list?.length ? list : undefined)
  return {
    map,
    header_row: hasNames ? source.header_row : header_row,
    ignore: unlessEmpty(ignore),
    assistant: unlessEmpty(ticked('role', picks.assistant)),
    good_labels: unlessEmpty(
      isScale(valuesFor(picks, 'label', found))
        ? picks.good_labels.filter((label) => thresholdIn(label) !== undefined)
        : ticked('label', picks.good_labels),
    ),
    // How a number picks an option depends on the columns, so that is asked again.
    answer_index: undefined,
  }
}
