import { join } from 'node:path'
import type { CallContext } from '../../contract/protocol'
import type { Job, TrainUpdate } from '../../contract/workers/trainer'
import { TokenFile } from '../../datasets/token-file'
import { writeAtomically } from '../../formats/atomic'
import { writeAdapter } from '../../models/adapter-file'
import { steps } from '../loop'
import { openModel } from '../open-model'
import { learningRate } from '../schedules'
import { score } from '../scoring'
import { setUp } from './setup'

/** The held-out rows are scored at the ends of epochs, but no more than about this often in one run. */
const MOST_EVALUATIONS = 20

export async function train(
  job: Job & { checkpoints: string },
  { signal, report }: CallContext<TrainUpdate>,
): Promise<{ status: 'finished' | 'stopped' }> {
  const { recipe } = job
  using data = TokenFile.open(job.train)
  using heldOut = job.eval === null ? null : TokenFile.open(job.eval)
  using model = await openModel(job.engine)
  using training = setUp(model, data, recipe)
  const { source, learner, stepsInEpoch } = training
  const { found, kernels, warnings } = model.device
  report({ event: 'ready', total_steps: source.steps, device: found.kind, kernels: kernels?.name ?? 'portable' })
  for (const message of warnings) report({ event: 'warning', message })

  let [done, saved, scored] = [0, 0, -1]

  async function save(): Promise<void> {
    if (saved === done) return
    const adapter = join(job.checkpoints, `step-${done}`, 'adapter.gguf')
    await writeAtomically(adapter, (temporary) => writeAdapter(temporary, model, learner.lora.read()))
    report({ event: 'checkpoint', step: (saved = done), adapter })
  }

  async function evaluate(signal?: AbortSignal): Promise<void> {
    if (!heldOut || scored === done) return
    const onRows = (rows: number, total: number) =>
      report({ event: 'progress', progress: { label: 'Scoring the held-out rows', done: rows, total, unit: 'rows' } })
    const result = await score(model, heldOut, { lora: done === 0 ? undefined : learner.lora, signal, onRows })
    report({ event: 'evaluation', evaluation: { ...result, step: (scored = done) } })
  }

  const evaluateEvery = stepsInEpoch * Math.ceil(source.steps / stepsInEpoch / MOST_EVALUATIONS)
  const rate = (step: number) => learningRate(recipe, step, source.steps)
  let hasSkipped = false
  try {
    await evaluate(signal)
    for await (const step of steps({ source, learner, rate, signal })) {
      done = step.step
      report({ event: 'step', step })
      if (step.loss === null) {
        const message = `Step ${done} was skipped, because its loss or gradient was not a finite number.`
        if (!hasSkipped) report({ event: 'warning', message })
        hasSkipped = true
        continue
      }
      if (done === source.steps || done % (recipe.checkpoint_every ?? Infinity) === 0) await save()
      if (done % evaluateEvery === 0) await evaluate(signal)
    }
  } catch (error) {
    if (!signal.aborted || error !== signal.reason) throw error
  }

  await save()
  if (done > 0) await evaluate()
  return { status: done === source.steps ? 'finished' : 'stopped' }
}
