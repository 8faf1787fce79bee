/** Rewinds a run to its newest intact checkpoint. Nothing is changed until the run's files have been verified. */
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { isActive, isResumable, type Run } from '../../contract/run'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { write } from '../../store/database'
import { deleteHeldOutEpisodesAfter } from '../../store/episodes'
import { rewindMeasurements } from '../../store/measurements'
import { addWarning, requeueRun, updateRun } from '../../store/runs'
import {
  checkRoomForCheckpoints,
  countTrainableParameters,
  hashesOf,
  inspectCheckpoint,
  makeRoomForNext,
  tidyCheckpoints,
} from './checkpoints'
import { checkRunFiles } from './integrity'
import { runKindOf } from './kinds/registry'
import { checkRoles } from './roles'

export function alreadyTrainingError(id: string): WhetstoneError {
  return new WhetstoneError(
    'in_use',
    `The run ${id} is being trained already.`,
    `Follow it with \`whetstone runs watch ${id}\`.`,
  )
}

export function checkResumable(run: Run): void {
  if (isResumable(run)) return
  if (isActive(run.status)) throw alreadyTrainingError(run.run)
  const refuse = (why: string, hint: string) => new WhetstoneError('not_resumable', `The run ${run.run} ${why}.`, hint)
  if (run.status === 'finished')
    throw refuse('has finished', `To train it further, start a run with \`from: ${run.run}\`.`)
  const from = run.checkpoint === null ? '' : `, and \`from: ${run.run}@${run.checkpoint}\``
  throw refuse('diverged, and would do so again', `Start a run with a lower learning rate${from}.`)
}

/** Finds the newest checkpoint that is not damaged. The step is 0 when the run never saved one. */
async function newestIntactCheckpoint(
  context: Context,
  run: Run,
): Promise<{ step: number; scored: number | null; warnings: string[] }> {
  const faults: string[] = []
  for (const step of run.checkpoints.toReversed()) {
    const found = await inspectCheckpoint(context, run.run, step)
    if ('damaged' in found) {
      faults.push(`The checkpoint of step ${step} is damaged (${found.damaged})`)
      continue
    }
    if (found.hashes.recipe !== hashesOf(context, run.run).recipe) {
      const message = `The stored recipe of the run ${run.run} has been changed since step ${step} was saved.`
      throw new WhetstoneError('not_resumable', message, `Start a run with \`from: ${run.run}@${step}\`.`)
    }
    return {
      step,
      scored: found.standing.scored,
      warnings: faults.map((fault) => `${fault}, so the run goes on from step ${step}.`),
    }
  }
  if (faults.length > 0) {
    const hint = `Restore ${runFiles(context.home, run.run).checkpoints} from a backup, or train again.`
    throw new WhetstoneError('damaged_checkpoint', `${faults.join('. ')}. The run has no other.`, hint)
  }
  return {
    step: 0,
    scored: null,
    warnings: run.steps > 0 ? ['No checkpoint had been saved, so the run starts again from its first step.'] : [],
  }
}

/** Verifies the run's files, discards everything after its checkpoint, and queues it. The caller must hold its lock. */
export async function rewindAndQueue(context: Context, run: Run, call: CallContext<Progress>): Promise<void> {
  const { db } = context
  const id = run.run
  checkResumable(run)
  const model = await runKindOf(run.recipe).checkResume(context, run, call)
  await checkRoles(context, run, call)
  await checkRunFiles(context, id, 'not_resumable')
  const { step, scored, warnings } = await newestIntactCheckpoint(context, run)
  call.signal.throwIfAborted()

  for (const warning of warnings) addWarning(db, id, warning)
  // Clean up before checking for space, since a killed trainer's half-written files may be what fills the disk.
  tidyCheckpoints(context, id, step)
  makeRoomForNext(context, id)
  if (model) checkRoomForCheckpoints(context, await countTrainableParameters(model, run.recipe), run.checkpoints.length)
  write(db, () => {
    rewindMeasurements(db, id, step, scored ?? 0)
    deleteHeldOutEpisodesAfter(db, id, step)
    if (run.total_steps !== null) updateRun(db, id, { resumes: [...run.resumes, step] })
    requeueRun(db, id)
  })
}
