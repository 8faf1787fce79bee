/** The host's side of the pass in which a teacher goes through a run's rows, before the student is trained on them. */
import type { Estimate } from '../../contract/run'
import type { Job, Teacher } from '../../contract/workers/trainer'
import { counted } from '../../datasets/task/wording'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { addWarning } from '../../store/runs'
import { measureTeaching } from '../../tokenization/teacher-work'
import { TokenFile } from '../../tokenization/token-file'
import { modelOf } from '../targets'
import { jobFor } from './prepare'
import { teacherOfRun } from './teacher'
import type { TrainingSession } from './training-session'

export function checkRoomForTeacher({ home }: Context, job: Job): void {
  let bytes = 0
  for (const path of [job.train, job.eval]) {
    using file = path === null ? null : TokenFile.open(path)
    bytes += file ? measureTeaching(file, job.recipe).bytes : 0
  }
  checkFreeSpace(home.runs, bytes, "Storing the teacher's probabilities")
}

/** Adds the teacher's pass to an estimate. The two models take turns, so the peak of memory is the larger of theirs. */
export async function withTeaching(
  { supervisor }: Context,
  estimate: Estimate,
  job: Job & { teacher: Teacher },
  signal: AbortSignal,
): Promise<Estimate> {
  await using trainer = supervisor.start('trainer')
  const { seconds, mb } = await trainer.call('estimateTeacher', job, { signal })
  return {
    ...estimate,
    estimated_seconds: estimate.estimated_seconds + seconds,
    estimated_mb: Math.max(estimate.estimated_mb, mb),
    teaching_seconds: seconds,
  }
}

/** Makes or completes the teacher's files of a run that has a teacher, in a worker that exits before training starts. */
export async function runTeacher(session: TrainingSession, signal: AbortSignal): Promise<void> {
  const { context, run, files } = session
  const teacher = await teacherOfRun(context, run, { signal })
  if (!teacher) return
  const job = jobFor(run.recipe, await modelOf(context, run, { signal }), files.folder, await session.threads())
  using _cores = context.supervisor.claim(job.engine.threads)
  await using trainer = context.supervisor.start('trainer', { log: files.log })
  using memory = session.watchMemory(trainer)
  const options = { signal, onUpdate: session.showProgress }
  const { cut } = await trainer.call('teach', { ...job, teacher }, options)
  await memory.sample()
  if (cut === 0) return
  const message = `The teacher did not finish its reply to ${counted(cut, 'prompt')}, so the student does not learn where to stop there. Raise \`max_new_tokens\` or \`max_length\`.`
  addWarning(context.db, run.run, message)
}
