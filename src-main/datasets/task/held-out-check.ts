/** Compares held-out rows with the training rows, for what would make their scores mislead. */
import type { TaskExample } from '../../contract/task'
import { FirstSeen } from '../first-seen'
import { limits } from '../limits'
import { answeredKey } from './examples'
import type { TaskTally } from './tally'
import { counted, RowCount, rowAt, someOf } from './wording'

export class HeldOutCheck {
  /** The keys of the training prompts, both alone and with their answers. */
  private readonly trained = new FirstSeen()
  private readonly labels: Set<string> | undefined
  private readonly repeated = new RowCount()
  private readonly contradicted = new RowCount()
  private readonly untrained = { rows: 0, labels: new Set<string>() }

  /** `isTrained` says whether the row of `training` at an index is on the training side. */
  constructor(
    private readonly training: TaskTally,
    isTrained: (index: number) => boolean = () => true,
  ) {
    for (const keys of [training.keys, training.answeredKeys])
      keys.forEach((key, index) => isTrained(index) && this.trained.add(key, 1))
    this.labels = training.labelsAmong(isTrained)
  }

  add(example: TaskExample): void {
    const key = this.training.keyOf(example)
    if (this.trained.get(answeredKey(key, example.answer))) this.repeated.add(example.place)
    else if (this.trained.get(key)) this.contradicted.add(example.place)
    const label = example.answer.content.trim()
    if (!this.labels || this.labels.has(label)) return
    this.untrained.rows++
    if (this.untrained.labels.size < limits.labels) this.untrained.labels.add(label.slice(0, limits.labelCharacters))
  }

  /** `name` stands for the held-out rows in the sentences. */
  warnings(name: string): string[] {
    const { repeated, contradicted, untrained } = this
    return [
      repeated.first !== undefined &&
        `The training data repeats ${counted(repeated.rows, 'row')} of ${name}, which flatters the held-out scores. The first is ${rowAt(repeated.first)}.`,
      contradicted.first !== undefined &&
        `The training data gives another answer to the prompt in ${counted(contradicted.rows, 'row')} of ${name}. The first is ${rowAt(contradicted.first)}.`,
      untrained.rows > 0 &&
        `In ${counted(untrained.rows, 'row')} of ${name}, the label is one that no training row has, so the model cannot give it: ${someOf([...untrained.labels])}.`,
    ].filter((warning) => warning !== false)
  }
}
