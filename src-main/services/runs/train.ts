import { Score } from '../../contract/run'
import type { TrainUpdate } from '../../contract/workers/trainer'
import { insertEvaluation, insertStep, type RunChanges, updateRun } from '../../store/runs'
import type { Context } from '../context'
import { runFiles } from './files'
import { PeakMemory } from './memory'
import { jobFor, type Prepared } from './prepare'

const PROGRESS_INTERVAL_MS = 200

/**
 * Trains one run in a worker, and stores what the worker reports, calling `onStored` each time. It returns the changes
 * that end the run, once the worker has given its memory back.
 */
export async function train(
  context: Context,
  id: string,
  prepared: Prepared,
  signal: AbortSignal,
  onStored: () => void,
): Promise<RunChanges> {
  const { db, supervisor } = context
  const files = runFiles(context.home, id)
  const job = jobFor(context, prepared, files.folder)
  using _cores = supervisor.claim(job.engine.threads)
  await using trainer = supervisor.start('trainer', { log: files.log })
  using memory = new PeakMemory(trainer)

  const warnings = [...prepared.warnings]
  let latestScore: Score | null = null
  let progressAt = 0

  function store(update: TrainUpdate): void {
    switch (update.event) {
      case 'ready': {
        const { total_steps, device, kernels } = update
        return updateRun(db, id, { status: 'running', progress: null, total_steps, device, kernels })
      }
      case 'progress':
        if (Date.now() - progressAt < PROGRESS_INTERVAL_MS) return
        progressAt = Date.now()
        return updateRun(db, id, { progress: update.progress })
      case 'step':
        latestScore = null
        return insertStep(db, id, update.step)
      case 'evaluation':
        latestScore = Score.parse(update.evaluation)
        return insertEvaluation(db, id, update.evaluation)
      case 'checkpoint':
        return updateRun(db, id, { checkpoint: update.step })
      case 'warning':
        warnings.push(update.message)
        return updateRun(db, id, { warnings })
    }
  }

  try {
    const onUpdate = (update: TrainUpdate) => {
      store(update)
      onStored()
    }
    const { status } = await trainer.call('train', { ...job, checkpoints: files.checkpoints }, { signal, onUpdate })
    return { status, after: latestScore }
  } finally {
    // A run that failed has a peak too, which is the first thing to look at when memory ran out.
    const readings = [prepared.peak_mb, await memory.sample()].filter((reading) => reading !== null)
    if (readings.length > 0) updateRun(db, id, { peak_mb: Math.max(...readings) })
  }
}
