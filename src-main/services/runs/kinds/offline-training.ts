/** The host's side of training a language model on rows, and of scoring it on its task. */
import { rm } from 'node:fs/promises'
import { toFailure } from '../../../contract/errors'
import { isScoredOnTask, type Run, type Score } from '../../../contract/run'
import { rankingMetric } from '../../../contract/scoring-recipe'
import { taskScoreCalls } from '../../../contract/workers/task-score'
import type { TrainJob, TrainUpdate } from '../../../contract/workers/trainer'
import type { RunScorer } from '../../scores/run-scorer'
import { trainedWeights } from '../checkpoints'
import { probeRateIfAsked } from '../rate-probe'
import { SampleReplies } from '../samples'
import { runTeacher } from '../teacher-pass'
import type { TrainingSession } from '../training-session'

/** Runs the trainer, and returns once it has exited. `ranker` is given when a metric of the task ranks checkpoints. */
async function runTrainer(session: TrainingSession, job: TrainJob, ranker: RunScorer | undefined, signal: AbortSignal) {
  const { context, run, files } = session
  const samples = new SampleReplies(context, run, job.engine.model, signal)
  const onUpdate = (update: TrainUpdate) =>
    update.event === 'snapshot' ? samples.add(update.step, update.trained) : session.store(update)
  try {
    await using trainer = context.supervisor.start('trainer', { log: files.log, asRank: true })
    using memory = session.watchMemory(trainer)
    trainer.answer(taskScoreCalls, {
      scoreTask: ({ trained }, call) =>
        ranker!.scoreWeights(trained, call.signal).finally(() => trained && rm(trained.path, { force: true })),
    })
    const { finished } = await trainer.call('train', job, { signal, onUpdate })
    await memory.sample()

    async function scoreLast(step: number, saved: Run): Promise<Score> {
      const trained = await trainedWeights(context, saved, step)
      const score = await trainer.call(
        'evaluate',
        { ...job, tokens: job.eval!, trained },
        { onUpdate: session.showProgress },
      )
      const onTask = await ranker?.scoreWeights(trained, session.closing).catch((error: unknown) => {
        session.closing.throwIfAborted()
        session.store({ event: 'warning', message: `Step ${step} could not be scored. ${toFailure(error).message}` })
      })
      return { ...score, ...onTask }
    }
    if (!finished) await session.scoreIfStopped(scoreLast)
    return finished
  } finally {
    await samples.finished()
  }
}

/** Returns false when the run was stopped or paused, whether in training or in the scoring that follows it. */
export async function trainOnRows(session: TrainingSession, signal: AbortSignal): Promise<boolean> {
  const { context, run } = session
  await runTeacher(session, signal)
  await probeRateIfAsked(session, signal)
  const { model, job } = await session.languageJob(signal, await session.threads())
  const { threads } = job.engine
  using _cores = context.supervisor.claim(threads)
  // The metrics are slow to load and take memory, so they wait until they are needed.
  const openScorer = async () => new (await import('../../scores/run-scorer')).RunScorer(session, model, threads)

  const ranker = rankingMetric(run.recipe) === undefined ? undefined : await openScorer()
  const finished = await runTrainer(session, job, ranker, signal)
  if (!isScoredOnTask(run)) return finished
  const isScored = await session.scoreOnTask(signal, async (signal) => (await openScorer()).scoreCheckpoint(signal))
  return finished && isScored
}
