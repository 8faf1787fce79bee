/** Keeps what is needed of a dataset's conversations to name its task, to split it, and to warn of its labels. */
import type { FoundTask } from '../../contract/dataset'
import type { TaskExample } from '../../contract/task'
import type { LabelCount } from '../../contract/task-kind'
import { quoted } from '../../formats/row-problem'
import { SeenRows } from '../duplicates'
import { FirstSeen } from '../first-seen'
import { AnswerTally } from './answers'
import { chooseByClass } from './by-class'
import { promptKey } from './examples'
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
    const plain = label.toLowerCase().replace(/[\s_]+/g, ' ')
    if (first.has(plain)) return `${quoted(first.get(plain)!)} and ${quoted(label)}`
    first.set(plain, label)
    return []
  })
  const others = pairs.length > 1 ? ` So do ${counted(pairs.length - 1, 'more pair')}.` : ''
  return (
    pairs.length > 0 &&
    `The labels ${pairs[0]} differ only in case or spacing, and are trained as two labels.${others} If they mean the same, spell them alike.`
  )
}

export class TaskTally {
  private tallied: AnswerTally | undefined
  /** The key of each row's prompt. */
  readonly keys: number[] = []
  /** While the answers could be labels: the number of each row's label, and where each prompt was first seen. */
  private labelled: { rows: number[]; names: string[]; first: FirstSeen; places: SeenRows } | undefined = {
    rows: [],
    names: [],
    first: new FirstSeen(),
    places: new SeenRows(),
  }
  private readonly labelNumbers = new Map<string, number>()
  private readonly conflicts = { keys: new Set<number>(), first: '' }

  /** `system` is the recipe's system prompt. */
  constructor(private readonly system: string | undefined) {}

  keyOf({ messages }: TaskExample): number {
    return promptKey(messages, this.system)
  }

  /** `column` is the one that gave the answer. */
  add(example: TaskExample, column: string | undefined): void {
    const key = this.keyOf(example)
    this.keys.push(key)
    this.tallied ??= new AnswerTally(column)
    this.tallied.add(example, this.labelled?.first.get(key) !== undefined)
    if (!this.tallied.mayBeLabels) this.labelled = undefined
    if (!this.labelled) return

    const { rows, names, first, places } = this.labelled
    const label = example.answer.content.trim()
    if (!this.labelNumbers.has(label)) this.labelNumbers.set(label, names.push(label) - 1)
    const number = this.labelNumbers.get(label)!
    rows.push(number)
    const [place, earlier] = [places.add(key, example.place), first.add(key, number + 1)]
    if (earlier === undefined || earlier === number + 1) return
    this.conflicts.keys.add(key)
    this.conflicts.first ||= `${quoted(example.messages.at(-1)!.content)} is ${quoted(names[earlier - 1]!)} in ${rowAt(place!)} and ${quoted(label)} in ${rowAt(example.place)}`
  }

  /** Undefined until a conversation has been added. */
  get answers(): AnswerTally | undefined {
    return this.tallied
  }

  /** For labels, the keys of the prompts to hold out. Other tasks are split without regard to their answers. */
  chooseByClass(fraction: number, seed: number): Set<number> | undefined {
    if (this.tallied?.kind !== 'labels') return undefined
    const { rows, names } = this.labelled!
    return chooseByClass(this.keys, rows, names, fraction, seed)
  }

  get found(): FoundTask | undefined {
    if (!this.tallied) return undefined
    const { kind, column, labels } = this.tallied
    if (kind !== 'labels') return { kind, column, warnings: [] }
    const { keys, first } = this.conflicts
    const conflicts =
      keys.size > 0 &&
      `${counted(keys.size, 'text')} ${keys.size === 1 ? 'has' : 'have'} more than one label: ${first}. The model can give only one, so correct the other.`
    const warnings = [rareLabels(labels), lookalikeLabels(labels), conflicts].filter((warning) => warning !== false)
    return { kind, column, labels, warnings }
  }
}
