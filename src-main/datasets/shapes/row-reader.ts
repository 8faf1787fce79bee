/** Converts the cells of one row to a `DataRow`, and says which of them went unused. */
import { type DataRow, kindOf, type Message, type Reading } from '../../contract/dataset'
import { builtInEnvironments, environments, isBuiltIn, isPromptsOnly } from '../../contract/environments'
import type { TaskColumns } from '../../contract/task'
import { quoted, RowProblem } from '../../formats/row-problem'
import { extractReasoning } from '../../tokenization/reasoning'
import { holdsMedia } from '../accounting/names'
import { mapMessages } from '../cleaning'
import type { Cells } from '../files/format'
import { type Cell, Reads, type Unread } from './cell'
import { findCell, ignoredBy, type Meaning, meaningOf, textOf, UnclearColumns } from './columns'
import { type Chosen, chosenCells, columnLocator, joined, undisplaced } from './mapped'
import { findKey, findOptions, type Numbering, Options } from './options'
import { askedInstead, pictureCells, withPictures, withQuestion } from './pictures'
import { columnsRead } from './read-columns'
import { detected } from './shapes'
import { anyTask, promptOnly } from './tasks'
import { verdictOf } from './verdicts'

export interface RowSettings extends Pick<Reading, 'map' | 'ignore' | 'good_labels' | 'answer_index' | 'system'> {
  /** The columns of pictures that the file's survey found. They take the place of `map.image`. */
  pictureColumns?: string[] | undefined
  /** Whether the file's first rows have such a column. A row that lacks it must then mark no place for a picture. */
  hasPictures?: boolean | undefined
  /** What is asked about pictures that have no prompt, if not the default. A run is scored on the one that it learnt. */
  pictureQuestion?: string | undefined
  asTasks?: boolean
  /** The environment that tasks are for. Without it, a column counts as used if any built-in environment reads it. */
  environment?: string | undefined
}

export interface ShapedRow {
  row: DataRow
  unread: Unread[]
  notes: string[]
  /** The column that gave the answer, or the text of a document. */
  replyColumn: string | undefined
  /** Lists the columns that each field was read from. */
  columns: () => TaskColumns
  pictureColumns: string[]
  /** Set if the row has options, which its answer may pick by number. */
  numbering: Numbering | undefined
}

/** Marks where a picture, a sound or a film belongs in a text. */
const PLACEHOLDER = /<\|?(image|img|video|audio)(_\w+)?\|?>/i

/** Takes the options of a multiple-choice question out of `rest`, and chooses the column of its answer. */
function takeOptions(rest: Cell[], chosen: Chosen, { asTasks, good_labels, answer_index }: RowSettings) {
  const has = (...wanted: Meaning[]) => rest.some(({ column }) => wanted.includes(meaningOf(column)!))
  const isQuestion = (chosen.has('prompt') || has('prompt', 'instruction', 'input')) && !has('chosen', 'rejected')
  const isOwn = (['chosen', 'rejected', 'text'] as const).some((field) => chosen.has(field))
  // An environment may read the options itself, so a task's prompt gets them only if they are mapped.
  const cells = chosen.get('options') ?? (isQuestion && !isOwn && !asTasks ? findOptions(rest) : undefined)
  if (!cells) return { rest }

  const others = rest.filter((cell) => !cells.includes(cell))
  const key = chosen.has('answer') ? joined(chosen.get('answer')!) : findKey(others)
  // Column A would otherwise be read as the answer, since that is one of an answer's usual names.
  const passesForAnswer = cells.some(({ column }) => meaningOf(column) === 'answer')
  if (!key && passesForAnswer && !chosen.has('options')) {
    const names = cells.map(({ column }) => quoted(column)).join(', ')
    throw new UnclearColumns(`${names} look like options, and it is not clear which column is the answer.`, ['answer'])
  }
  const options = cells[0]!.reads.tentatively(() => {
    const found = new Options(cells)
    return chosen.has('options') || passesForAnswer || (key && found.areAnsweredBy(key)) ? found : undefined
  })
  if (!options) return { rest }

  // A prompt that lists the options itself also says how to answer, so the answer stays as it is written.
  const isListed = [...others, ...(chosen.get('prompt') ?? [])].some(
    (cell) => cell !== key && typeof cell.peek === 'string' && options.areListedIn(cell.peek),
  )
  if (!isListed && !chosen.has('options'))
    cells[0]!.reads.notes.push(`The options in ${cells.map(({ path }) => quoted(path)).join(', ')} follow each prompt.`)
  const keepsAnswer = isListed && answer_index === undefined
  const reply = key && (keepsAnswer ? key.as('answer') : options.replyOf(key, answer_index ?? 'from_0'))
  // Beside options, a `label` of 0 or 1 is more likely the place of the right one than a verdict.
  const isKept = (cell: Cell) => cell !== key && (meaningOf(cell.column) !== 'label' || good_labels !== undefined)
  return {
    rest: [...others.filter(isKept), ...(reply && !chosen.has('answer') ? [reply] : [])],
    options,
    optionCells: cells,
    reply,
    numbering: key && !isListed ? options.numberingOf(key) : undefined,
  }
}

/** Turns a label that the user has called a verdict into true or false. */
function asVerdict(cell: Cell, { good_labels }: RowSettings): Cell {
  const label = textOf(cell).trim()
  const verdict = label === '' ? undefined : verdictOf(label, good_labels)
  if (verdict !== undefined) return cell.as('label', verdict)
  const reason = label === '' ? 'is empty.' : 'is not true or false. `good_labels` says which values are good.'
  throw new RowProblem(`The label, ${quoted(cell.path)}, ${reason}`)
}

/** Changes the last message of `role` in a list. */
function withLast(messages: Message[], role: Message['role'], change: (message: Message) => Message): Message[] {
  const at = messages.findLastIndex((message) => message.role === role)
  return at < 0 ? messages : messages.with(at, change(messages[at]!))
}

function withReasoning(row: DataRow, cell: Cell): DataRow {
  const kind = kindOf(row)
  if (kind !== 'chat' && kind !== 'labelled') throw new UnclearColumns('A column of reasoning needs a single answer.')
  const reasoning_content = textOf(cell)
  if (reasoning_content.trim() === '') return row
  return mapMessages(row, (messages, isStart) =>
    isStart && kind !== 'chat'
      ? messages
      : withLast(messages, 'assistant', (reply) => ({ ...reply, reasoning_content })),
  )
}

/** Mends a reply that closes a block of reasoning without opening it, as when the prompt ended with the opening tag. */
function withThinkOpened(message: Message, notes: string[]): Message {
  const { role, content, reasoning_content } = message
  const end = role === 'assistant' ? content.indexOf('</think>') : -1
  if (end < 0 || reasoning_content || content.lastIndexOf('<think>', end) >= 0) return message
  const mended = extractReasoning(message)
  // A tag in the middle of a line may be what the reply is about.
  if (mended.content === '' || !(content[end - 1] === '\n' || content.startsWith('</think>\n', end) || end === 0)) {
    notes.push('A reply has </think> with no <think> before it. Add the opening tag if it ends a block of reasoning.')
    return message
  }
  notes.push('Where a reply has </think> with no <think>, the text before it is taken as its reasoning.')
  return mended
}

function taskColumns(environment: string | undefined): string[] {
  return (isBuiltIn(environment) ? [environment] : builtInEnvironments).flatMap((name) => environments[name].columns)
}

/**
 * Returns the function that converts the rows of one file. The shape is detected for each row separately, since the
 * rows of a JSON file may have different keys. Columns that `map` names are passed to it under their fields' names.
 */
export function rowReader(settings: RowSettings, locate = columnLocator()): (cells: Cells) => ShapedRow {
  const { asTasks = false, pictureColumns, pictureQuestion } = settings
  const map = { ...settings.map, ...(pictureColumns && { image: undefined }) }
  const taskShape = isPromptsOnly(settings.environment) ? promptOnly : anyTask(taskColumns(settings.environment))
  const shape = asTasks ? taskShape : detected
  const isIgnored = ignoredBy(settings.ignore)

  return (cells) => {
    const reads = new Reads(cells, isIgnored)
    const chosen = chosenCells(reads.columns, map, locate)
    const pictures = pictureCells(reads, chosen, pictureColumns)
    const taken = [...chosen.values(), pictures.cells].flat()
    const free = reads.columns.filter((cell) => !taken.includes(cell) && !isIgnored(cell.path))
    const { rest, options, optionCells, reply, numbering } = takeOptions(free, chosen, settings)

    const given = [...chosen].flatMap(([field, parts]) => {
      if (field === 'options' || field === 'reasoning') return []
      return field === 'label'
        ? asVerdict(joined(parts), settings)
        : ((field === 'answer' && reply) || joined(parts)).as(field)
    })
    const named = undisplaced(rest, chosen, asTasks)
    const label = settings.good_labels && !asTasks ? findCell(named, 'label') : undefined
    const texts = [...named.map((cell) => (cell === label ? asVerdict(cell, settings) : cell)), ...given]
    const prompted = pictures.found?.length ? withQuestion(texts, pictures.cells[0]!, settings.system) : texts
    let row = shape(prompted)
    if (!row && pictures.cells.length > 0 && pictures.found?.length === 0 && !findCell(texts, 'prompt'))
      throw new UnclearColumns(`Its picture, ${quoted(pictures.cells[0]!.path)}, is empty.`)
    if (!row && asTasks) throw new UnclearColumns('No column is named like a prompt.', ['prompt'])
    if (!row) throw new UnclearColumns('No pair of columns is named like a prompt and its answer.')

    if (chosen.has('label') && !('label' in row)) throw new UnclearColumns('A label needs a prompt and its answer.')
    if (chosen.has('reasoning')) row = withReasoning(row, joined(chosen.get('reasoning')!))
    if (options && 'text' in row) throw new UnclearColumns('Options need a prompt to join.')
    row = mapMessages(row, (messages, isStart) => {
      const opened = messages.map((message) => withThinkOpened(message, reads.notes))
      if (!options || !isStart) return opened
      return withLast(opened, 'user', (asked) => ({ ...asked, content: options.addTo(asked.content) }))
    })

    if ('text' in row && pictures.found?.length) throw new UnclearColumns('A picture needs an answer.', ['answer'])
    row = withPictures(row, pictures.found ?? (settings.hasPictures ? [] : undefined))
    if (prompted !== texts && !options && pictureQuestion !== undefined) row = askedInstead(row, pictureQuestion)

    const unread = reads.unread()
    const media = unread.find(({ path, value }) => holdsMedia(path, value) && !isIgnored(path))
    if (media && PLACEHOLDER.test(JSON.stringify(row)))
      throw new RowProblem(`It needs the media in ${quoted(media.path)}, and only text and pictures can be read.`)
    if ('messages' in row && row.messages.some(({ role, content }) => role === 'user' && PLACEHOLDER.test(content)))
      reads.notes.push(
        'A prompt marks the place of a picture, as with <image>. The mark is trained as text, with no picture.',
      )
    // A column that is mapped as the prompt may itself be called `text` or `answer`.
    const source =
      reply ??
      reads.used.find(
        (cell) =>
          /^(answer|text)$/.test(meaningOf(cell.column) ?? '') &&
          !chosen.get('prompt')?.includes(cell) &&
          cells.some(({ column }) => column === cell.path),
      )
    const shown = pictures.cells.map(({ path }) => path)
    const columns = () => ({
      ...columnsRead(reads, chosen, optionCells, source),
      ...(shown.length > 0 && { image: shown }),
    })
    return { row, unread, notes: reads.notes, replyColumn: source?.path, numbering, columns, pictureColumns: shown }
  }
}
