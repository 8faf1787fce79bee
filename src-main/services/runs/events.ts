/** A copy of a run's metrics for TensorBoard, in the run's folder. */
import { createWriteStream, readdirSync, rmSync, type WriteStream } from 'node:fs'
import { join } from 'node:path'
import { finished } from 'node:stream/promises'
import type { Evaluation, Run, Step } from '../../contract/run'
import { openingRecord, scalarsRecord } from '../../formats/tensorboard'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { listMeasurements } from '../../store/measurements'

const PREFIX = 'events.out.tfevents.'

export class EventFile implements AsyncDisposable {
  private readonly file: WriteStream

  /** Replaces any earlier event file with one rebuilt from the database, since a resume discards the latest steps. */
  constructor({ db, home }: Context, { run, created_at }: Run) {
    const { folder } = runFiles(home, run)
    for (const name of readdirSync(folder)) if (name.startsWith(PREFIX)) rmSync(join(folder, name), { force: true })
    this.file = createWriteStream(join(folder, `${PREFIX}${Date.now()}`)).on('error', () => {})

    let clock = Date.parse(created_at) / 1000
    this.file.write(openingRecord(clock))
    const { metrics, evaluations } = listMeasurements(db, run)
    const scores = new Map(evaluations.map((evaluation) => [evaluation.step, evaluation]))
    if (scores.has(0)) this.add('held_out', scores.get(0)!, clock)
    for (const step of metrics) {
      this.add('train', step, (clock += step.seconds))
      if (scores.has(step.step)) this.add('held_out', scores.get(step.step)!, clock)
    }
  }

  add(group: 'train' | 'held_out', { step, ...measured }: Step | Evaluation, seconds = Date.now() / 1000): void {
    const scalars = Object.entries({ ...measured, ...('metrics' in measured && measured.metrics) }).flatMap(
      ([name, value]): [string, number][] => (typeof value === 'number' ? [[`${group}/${name}`, value]] : []),
    )
    this.file.write(scalarsRecord(seconds, step, scalars))
  }

  /** Write errors are ignored. The database has every metric, so losing this copy is no reason to fail the run. */
  async [Symbol.asyncDispose](): Promise<void> {
    await finished(this.file.end()).catch(() => {})
  }
}
