import { dirname } from 'node:path'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { findTemperature } from '../../store/results'
import type { Target } from '../targets'

/**
 * The temperature that calibrates a target's confidence in its labels. It belongs to the checkpoint that it was fitted
 * for, so it is 1 for a plain model, another checkpoint, or a run whose adapter has been replaced.
 */
export function temperatureOf({ db, home }: Context, { run, trained }: Target): number {
  if (!run || !trained) return 1
  const step = run.checkpoints.find((step) => runFiles(home, run.run).checkpoint(step) === dirname(trained.path))
  return (step === undefined ? undefined : findTemperature(db, run.run, step)) ?? 1
}
