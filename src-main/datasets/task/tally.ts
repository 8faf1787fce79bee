/** Keeps what is needed of a dataset's conversations to name its task, to split it, and to warn of its labels. */
import type { ChatRow, FoundTask } from '../../contract/dataset'
import { picturesIn } from '../../contract/picture'
import type { TaskColumns, TaskExample } from '../../contract/task'
import type { LabelCount } from '../../contract/task-kind'
import { quoted } from '../../formats/row-problem'
import type { Place } from '../cells'
import { SeenRows } from '../duplicates'
import { FirstSeen } from '../first-seen'
import { chooseHeldOut } from '../held-out'
import { PictureGroups } from '../pictures/groups'
import type { ReadRow } from '../rows'
import { AnswerTally } from './answers'
import { chooseByClass } from './by-class'
import { answeredKey, exampleOf, promptKey } from './examples'
import { counted, rowAt, someOf } from './wording'

/** A label with fewer rows than this is too rare to learn well, or to score. */
const RARE_ROWS = 5

function rareLabels(labels: LabelCount[]): string | false {
  const rare = labels.filter(({ rows }) => rows < RARE_ROWS).map(({ label }) => label)
  const have = rare.length === 1 ? 'has' : 'have'
  return (
    rare.length > 0 &&
    `${counted(rare.length, 'label')} of ${labels.length} ${have} fewer than ${RARE_ROWS} rows, which is too few to learn from: ${someOf(rare.reverse())}. Add rows, or merge such labels into others.`
  )
}

function lookalikeLabels(labels: LabelCount[]): string | false {
  const first = new Map<string, string>()
  const pairs = labels.flatMap(({ label }) => {
    const plain = label
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[\s_]+/g, ' ')
      .replace(/\.$/, '')
    if (first.has(plain)) return `${quoted(first.get(plain)!)} and ${quoted(label)}`
    first.set(plain, label)
    return []
  })
  const others = pairs.length > 1 ? ` So do ${counted(pairs.length - 1, 'more pair')}.` : ''
  return (
    pairs.length > 0 &&
    `The labels ${pairs[0]} differ only in case, spacing or a full stop, and are trained as two labels.${others} If they mean the same, spell them alike.`
  )
}

export class TaskTally {
  private tallied: AnswerTally | undefined
  /** The columns that the first row was read from. */
  columns: TaskColumns | undefined
  private isFolder: boolean | undefined
  /** Every usable row is added to this, whatever its kind. */
  readonly groups = new PictureGroups()
  /** The key of each row's prompt, and of that prompt with its answer. */
  readonly keys: number[] = []
  readonly answeredKeys: number[] = []
  /** While the answers could be labels: the number of each row's label, and where each prompt was first seen. */
  private labelled: { rows: number[]; names: string[]; first: FirstSeen; places: SeenRows } | undefined = {
    rows: [],
    names: [],
    first: new FirstSeen(),
    places: new SeenRows(),
  }
  private readonly labelNumbers = new Map<string, number>()
  /** The first label with spaces around it. Reading removes them from a column, but not from a list of messages. */
  private spaced: Place | undefined
  private readonly conflicts = { keys: new Set<number>(), first: '', noun: 'text' }

  /** `system` is the recipe's system prompt. */
  constructor(private readonly system: string | undefined) {}

  keyOf({ messages }: TaskExample): number {
    return promptKey(messages, this.system)
  }

  /** Adds a conversation, and returns it as a prompt and its answer. */
  add(row: ChatRow, { place, replyColumn: column, columns, survey }: ReadRow): TaskExample {
    const example = exampleOf(row, place)
    if (!this.tallied) this.columns = columns?.()
    else if (this.columns && !this.columns.image && row.messages.some(({ pictures }) => pictures))
      this.columns.image = columns?.().image ?? []
    this.isFolder ??= survey.isFolder ?? false
    const key = this.keyOf(example)
    this.keys.push(key)
    this.answeredKeys.push(answeredKey(key, example.answer))
    this.tallied ??= new AnswerTally(column)
    this.tallied.add(example, this.labelled?.first.get(key) !== undefined)
    if (!this.tallied.mayBeLabels) this.labelled = undefined
    if (this.labelled) this.addLabel(example, key)
    return example
  }

  private addLabel(example: TaskExample, key: number): void {
    const { rows, names, first, places } = this.labelled!
    const label = example.answer.content.trim()
    if (label !== example.answer.content) this.spaced ??= example.place
    if (!this.labelNumbers.has(label)) this.labelNumbers.set(label, names.push(label) - 1)
    const number = this.labelNumbers.get(label)!
    rows.push(number)
    const [place, earlier] = [places.add(key, example.place), first.add(key, number + 1)]
    if (earlier === undefined || earlier === number + 1) return
    this.conflicts.keys.add(key)
    const picture = picturesIn(example.messages).at(-1)
    if (picture) this.conflicts.noun = 'picture'
    this.conflicts.first ||= `${quoted(picture ? (picture.name ?? picture.sha256) : example.messages.at(-1)!.content)} is ${quoted(names[earlier - 1]!)} in ${rowAt(place!)} and ${quoted(label)} in ${rowAt(example.place)}`
  }

  /** Undefined until a conversation has been added. */
  get answers(): AnswerTally | undefined {
    return this.tallied
  }

  /**
   * Takes the fingerprint of each row, and chooses those to hold out. Labels are held out by class, and by prompt, so
   * that a text with two labels stays on one side. So do the rows that share a picture.
   */
  chooseRows(fingerprints: number[], fraction: number, seed: number): Set<number> {
    const labelled = this.tallied?.kind === 'labels' ? this.labelled : undefined
    const keys = this.groups.keysFor(labelled ? this.keys : fingerprints)
    const chosen = labelled
      ? chooseByClass(keys, labelled.rows, labelled.names, fraction, seed)
      : chooseHeldOut(keys, fraction, seed)
    return new Set(fingerprints.filter((_, row) => chosen.has(keys[row]!)))
  }

  /** Takes the fingerprint of each row, and returns those of the rows whose prompts have one of the `keys`. */
  rowsWith(keys: Set<number>, fingerprints: number[]): Set<number> {
    return new Set(fingerprints.filter((_, row) => keys.has(this.keys[row]!)))
  }

  /** The labels of the rows whose indices `includes` accepts. Undefined for any other kind of task. */
  labelsAmong(includes: (index: number) => boolean): Set<string> | undefined {
    if (this.tallied?.kind !== 'labels') return undefined
    const { rows, names } = this.labelled!
    return new Set(rows.filter((_, index) => includes(index)).map((number) => names[number]!))
  }

  get found(): FoundTask | undefined {
    if (!this.tallied) return undefined
    const { kind, labels } = this.tallied
    const column = this.isFolder ? undefined : this.tallied.column
    if (kind !== 'labels') return { kind, column, warnings: [] }
    const { keys, first, noun } = this.conflicts
    const conflicts =
      keys.size > 0 &&
      `${counted(keys.size, noun)} ${keys.size === 1 ? 'has' : 'have'} more than one label: ${first}. The model can give only one, so correct the other.`
    const spaced =
      this.spaced !== undefined &&
      `The label in ${rowAt(this.spaced)} has spaces around it, which are trained but are no part of the label. Remove them from every label.`
    const warnings = [rareLabels(labels), lookalikeLabels(labels), spaced, conflicts].filter(
      (warning) => warning !== false,
    )
    return { kind, column, labels, text_columns: this.columns?.prompt, warnings }
  }
}
