/** Finds the columns of a file that its prompts are made of. The file may or may not have answers. */
import type { ColumnField, ColumnMap } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { TaskColumns } from '../../contract/task'
import type { PromptSource } from '../../contract/workers/predicting'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { suggestedBy } from '../accounting/names'
import type { Cells } from '../files/format'
import { findPictureColumns } from '../pictures/columns'
import type { PictureFinder } from '../pictures/finder'
import { type Cell, isBlank, Reads } from '../shapes/cell'
import { findCell, ignoredBy, meaningOf, plainName } from '../shapes/columns'
import { columnLocator } from '../shapes/mapped'
import { findOptions } from '../shapes/options'

/** A column's name, and how many earlier columns have that name. */
export interface ColumnKey {
  name: string
  earlier: number
}

const PROMPT_FIELDS = ['prompt', 'system', 'history', 'options'] as const
export type PromptColumns = Partial<
  Record<(typeof PROMPT_FIELDS)[number] | 'tools' | 'image' | 'reply', ColumnKey[]>
> & {
  prompt: ColumnKey[]
}

export interface Sample {
  /** The file's name. */
  name: string
  /** Its first rows. */
  rows: Cells[]
  isHeaderless: boolean
  finder: PictureFinder
}

const COLUMNS_SHOWN = 20
/** The share of a column's values that must have letters, or be sentences, for it to count as text or as prose. */
const MOST = 0.6

const listed = (names: string[]) => names.map(quoted).join(', ')
const namesOf = (cells: Cell[]) => cells.map(({ column }) => column)
const hasLetters = (text: string) => /\p{L}/u.test(text)
/** Three words, or a few characters of a script that has no spaces. */
export const isProse = (text: string) =>
  hasLetters(text) && /\S\s+\S+\s+\S|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{5}/u.test(text.slice(0, 500))

/** The columns of the sampled rows, each as a cell that holds its first value, with its key and all of its texts. */
function columnsIn(rows: Cells[]): Map<Cell, ColumnKey & { texts: string[] }> {
  const found = new Map<string, ColumnKey & { first: Cells[number]; texts: string[] }>()
  for (const cells of rows) {
    const repeats = new Map<string, number>()
    for (const cell of cells) {
      const { column: name, value } = cell
      const earlier = repeats.get(name) ?? 0
      repeats.set(name, earlier + 1)
      const column = found.get(`${earlier} ${name}`) ?? { name, earlier, first: cell, texts: [] }
      found.set(`${earlier} ${name}`, column)
      if (isBlank(column.first.value)) column.first = cell
      if (!isBlank(value)) column.texts.push(typeof value === 'string' && !cell.stored ? value : '')
    }
  }
  const columns = [...found.values()]
  const firsts = columns.map(({ first }) => first)
  return new Map(new Reads(firsts, () => false).columns.map((cell, at) => [cell, columns[at]!]))
}

/** The columns that training reads as a prompt without a `map`, in the order in which it joins them. */
function usualPrompt(cells: Cell[]): Cell[] | undefined {
  const instruction = findCell(cells, 'instruction')
  const main = findCell(cells, 'prompt', instruction ? 'instruction' : 'input')
  if (main)
    return [main, instruction && findCell(cells, 'input'), findCell(cells, 'context')].flatMap((cell) => cell ?? [])
  const whole = findCell(cells, 'messages', 'conversations') ?? findCell(cells, 'text')
  return whole && [whole]
}

class ColumnChoice {
  readonly notes: string[] = []
  private readonly columns: ReturnType<typeof columnsIn>
  private readonly all: Cell[]
  private readonly map: ColumnMap

  constructor(
    private readonly sample: Sample,
    private readonly source: PromptSource,
  ) {
    this.columns = columnsIn(sample.rows)
    this.all = [...this.columns.keys()]
    const { text, ...map } = source.map ?? {}
    this.map = map.prompt === undefined ? { ...map, prompt: text } : source.map!
  }

  choose(): PromptColumns {
    const unused = Object.keys(this.map).filter((field) => ![...PROMPT_FIELDS, 'answer', 'image'].includes(field))
    if (unused.length > 0)
      this.notes.push(`A prompt has no part called ${listed(unused)}, so that mapping is not used.`)

    const pictures = this.pictures()
    const prompt =
      this.mapped('prompt') ?? this.trainedPrompt() ?? (pictures ? this.promptBesidePictures() : this.guessedPrompt())
    const rest = this.free().filter((cell) => !prompt.includes(cell))
    const named = (meaning: 'system' | 'history' | 'tools') => {
      const cell = this.unlessUnclear(() => findCell(rest, meaning))
      return cell && [cell]
    }
    // Where the run says what it read, a column that it did not read stays out of the prompt, whatever its name.
    const isRecorded = this.source.trained?.answer !== undefined
    const part = (field: 'system' | 'history' | 'options', usual: () => Cell[] | undefined) =>
      this.keysOf(this.mapped(field) ?? this.trainedPart(field) ?? (isRecorded ? undefined : usual()))
    return {
      prompt: this.keysOf(prompt)!,
      system: part('system', () => named('system')),
      history: part('history', () => named('history')),
      options: part('options', () => findOptions(this.all.filter((cell) => !prompt.includes(cell)))),
      tools: this.keysOf(named('tools')),
      image: this.keysOf(pictures),
      reply: this.source.scores ? this.keysOf(this.reply(prompt)) : undefined,
    }
  }

  /** The column of replies to score: the answer, or else what `predict` has added for another model. */
  private reply(prompt: Cell[]): Cell[] | undefined {
    const rest = this.all.filter((cell) => !prompt.includes(cell))
    const usual = () => this.unlessUnclear(() => findCell(rest, 'answer')) ?? this.named('prediction')[0]
    const cells = this.mapped('answer') ?? [usual() ?? []].flat()
    return cells.length > 0 ? cells : undefined
  }

  /** A run that was trained on text alone is asked as it was taught, whatever pictures the file has. */
  private pictures(): Cell[] | undefined {
    const { trained, ignore, sees } = this.source
    const { name, rows, finder } = this.sample
    const isWanted = finder.origin.isFolder || trained?.image !== undefined || (sees && !trained?.answer)
    const hasPrompt = this.all.some(({ column }) => /^(prompt|instruction|input)$/.test(meaningOf(column) ?? ''))
    const settings = { map: this.map, ignore, trainedColumns: { prompt: [], image: trained?.image } }
    const isUnread = () => !trained?.image && (hasPrompt || !isWanted)
    const mapped = this.mapped('image')
    if (mapped) return mapped
    const found = findPictureColumns(rows, settings, finder, isUnread)!
    const cells = this.all.filter(({ column }) => found.includes(column))
    if (cells.length > 0 && isWanted) return cells
    const how = 'To use a column of pictures, give `--map image=COLUMN`.'
    if (cells.length > 0)
      this.notes.push(`The pictures in ${listed(namesOf(cells))} are not shown to the model. ${how}`)
    else if (trained?.image?.length) {
      const lack = `The run was trained on pictures, and none were found in ${name}.`
      if (trained.prompt?.length === 0) throw new WhetstoneError('bad_data', lack, how)
      this.notes.push(`${lack} ${how}`)
    }
    return undefined
  }

  /** Pictures need no text. Beside them, a `text` is their caption and not a prompt. */
  private promptBesidePictures(): Cell[] {
    const wanted = this.source.trained?.prompt
    if (wanted?.length === 0) return []
    const free = this.free().filter(({ column }) => meaningOf(column) !== 'text')
    const cells = this.unlessUnclear(() => usualPrompt(free)) ?? []
    if (wanted) this.notes.push(`The prompts in training also had ${listed(wanted)}, which ${this.sample.name} lacks.`)
    return cells
  }

  private keysOf(cells: Cell[] | undefined): ColumnKey[] | undefined {
    return cells?.map((cell) => this.columns.get(cell)!).map(({ name, earlier }) => ({ name, earlier }))
  }

  private unclear(reason: string): WhetstoneError {
    const names = namesOf(this.all)
    const more = names.length > COLUMNS_SHOWN ? ` and ${names.length - COLUMNS_SHOWN} more` : ''
    return new WhetstoneError(
      'bad_data',
      `It is not clear what to ask the model in ${this.sample.name}. ${reason} The file's columns are ${listed(names.slice(0, COLUMNS_SHOWN))}${more}.`,
      'Choose the column that holds the text, with `--map prompt=COLUMN`.',
    )
  }

  private unlessUnclear<Result>(find: () => Result): Result {
    const found = attempt(find)
    if (found instanceof RowProblem) throw this.unclear(found.message)
    return found
  }

  private mapped(field: ColumnField): Cell[] | undefined {
    const column = this.map[field]
    return column === undefined ? undefined : this.unlessUnclear(() => columnLocator()(this.all, column, field))
  }

  /** The columns that have a name from training. A number stands for a column only where neither file has a header. */
  private named(name: string): Cell[] {
    if (/^\d+$/.test(name) && !this.sample.isHeaderless) return []
    const exact = this.all.filter(({ column }) => column === name)
    return exact.length > 0 ? exact : this.all.filter(({ column }) => plainName(column) === plainName(name))
  }

  private found(names: string[]): { cells: Cell[]; missing: string[] } {
    const repeated = names.find((name) => this.named(name).length > 1)
    if (repeated !== undefined) throw this.unclear(`More than one column is named ${quoted(repeated)}.`)
    const missing = names.filter((name) => this.named(name).length === 0)
    return { cells: names.flatMap((name) => this.named(name)), missing }
  }

  private trainedPart(field: keyof TaskColumns): Cell[] | undefined {
    const { cells, missing } = this.found(this.source.trained?.[field] ?? [])
    if (missing.length > 0)
      this.notes.push(`The prompts in training also had ${listed(missing)}, which ${this.sample.name} lacks.`)
    return cells.length > 0 ? cells : undefined
  }

  private trainedPrompt(): Cell[] | undefined {
    const names = this.source.trained?.prompt ?? []
    const { cells, missing } = this.found(names)
    if (cells.length === 0) return undefined
    // An `input` or a `context` is often blank in training too. Without any other part, the question would be another.
    const isOptional = (name: string) => name !== names[0] && /^(input|context)$/.test(meaningOf(name) ?? '')
    if (missing.every(isOptional)) return this.trainedPart('prompt')
    throw this.unclear(`The run was trained on ${listed(names)} together, and there is no ${listed(missing)}.`)
  }

  /** The columns that are not known to be answers, and that training was not told to leave out. */
  private free(): Cell[] {
    const { trained, ignore } = this.source
    const mapped = attempt(() => this.map.answer && columnLocator()(this.all, this.map.answer, 'answer'))
    const answers = [
      ...(Array.isArray(mapped) ? mapped : []),
      ...(trained?.answer ?? []).flatMap((name) => this.named(name)),
    ]
    return this.all.filter((cell) => !answers.includes(cell) && !ignoredBy(ignore)(cell.column))
  }

  /** The only column of text, or else the only one of sentences. An answer or a name is never taken for it. */
  private obviousText(): Cell[] | undefined {
    const mostly = (test: (text: string) => boolean) => (cell: Cell) => {
      const { texts } = this.columns.get(cell)!
      return texts.length > 0 && texts.filter(test).length >= MOST * texts.length
    }
    const isAnswer = ({ column }: Cell) =>
      /^(answer|chosen|rejected|label|system)$/.test(meaningOf(column) ?? '') ||
      /^(prediction|confidence)\d*$/.test(plainName(column)) ||
      (['answer', 'class', 'reasoning'] as const).some((sort) => suggestedBy(column)(sort, 'head'))
    const candidates = this.free().filter((cell) => !isAnswer(cell))
    if (candidates.length === 1 && this.all.length === 1) return candidates
    const texts = candidates.filter(mostly(hasLetters))
    const plain = texts.filter(({ column }) => !suggestedBy(column)('metadata', 'head'))
    return [texts.filter(mostly(isProse)), plain].find((cells) => cells.length > 0)
  }

  private guessedPrompt(): Cell[] {
    const wanted = this.source.trained?.prompt
    const lack = wanted && `${this.sample.name} has no column ${listed(wanted)}, which the run was trained on`
    const usual = this.unlessUnclear(() => usualPrompt(this.free()))
    const cells = usual ?? this.obviousText()
    if (!cells || (!usual && cells.length > 1))
      throw this.unclear(wanted ? `The run was trained on ${listed(wanted)}.` : 'No column is named like a prompt.')
    if (lack) this.notes.push(`${lack}, so the prompts come from ${listed(namesOf(cells))}.`)
    else if (!usual) this.notes.push(`The prompts come from ${listed(namesOf(cells))}, the only column of text.`)
    return cells
  }
}

/**
 * Chooses the columns that `map` names, or else those that the run was trained on, or else those with a prompt's usual
 * names, or else the one obvious column of text. The notes say where that differs from training.
 */
export function chooseColumns(sample: Sample, source: PromptSource): { columns: PromptColumns; notes: string[] } {
  const choice = new ColumnChoice(sample, source)
  return { columns: choice.choose(), notes: choice.notes }
}
