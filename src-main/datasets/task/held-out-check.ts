/** Compares held-out rows with the training rows, for what would make their scores mislead. */
import type { TaskExample } from '../../contract/task'
import type { Place } from '../cells'
import { FirstSeen } from '../first-seen'
import { limits } from '../limits'
import type { TaskTally } from './tally'
import { counted, rowAt, someOf } from './wording'

export class HeldOutCheck {
  private readonly trained = new FirstSeen()
  private readonly labels: Set<string> | undefined
  private readonly leaks: { rows: number; first?: Place } = { rows: 0 }
  private readonly untrained = { rows: 0, labels: new Set<string>() }

  /** `isTrained` says whether the row of `training` at an index is on the training side. */
  constructor(
    private readonly training: TaskTally,
    isTrained: (index: number) => boolean = () => true,
  ) {
    training.keys.forEach((key, index) => isTrained(index) && this.trained.add(key, 1))
    const labels = training.found?.labels
    this.labels = labels && new Set(labels.map(({ label }) => label))
  }

  add(example: TaskExample): void {
    if (this.trained.get(this.training.keyOf(example))) {
      this.leaks.rows++
      this.leaks.first ??= example.place
    }
    if (!this.labels) return
    const label = example.answer.content.trim()
    if (this.labels.has(label)) return
    this.untrained.rows++
    if (this.untrained.labels.size < limits.labels) this.untrained.labels.add(label.slice(0, limits.labelCharacters))
  }

  /** `name` stands for the held-out rows in the sentences. */
  warnings(name: string): string[] {
    const { leaks, untrained } = this
    return [
      leaks.first !== undefined &&
        `The training data repeats ${counted(leaks.rows, 'row')} of ${name}, which flatters the held-out scores. The first with the same prompt as a training row is ${rowAt(leaks.first)}.`,
      untrained.rows > 0 &&
        `In ${counted(untrained.rows, 'row')} of ${name}, the label is one that no training row has, so the model cannot give it: ${someOf([...untrained.labels])}.`,
    ].filter((warning) => warning !== false)
  }
}
