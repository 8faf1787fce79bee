import { join } from 'node:path'
import { checkpointName, type Plan } from '../../contract/checkpoint'
import type { CallContext } from '../../contract/protocol'
import type { TrainJob, TrainUpdate } from '../../contract/workers/trainer'
import { TokenFile } from '../../datasets/token-file'
import { writeAtomically } from '../../formats/atomic'
import { loadCheckpoint, writeCheckpoint } from '../checkpoint'
import { atStart, Course, type Subject } from '../course'
import { objectiveFor } from '../objectives/objectives'
import { openModel } from '../open-model'
import { type Row, rowsOf } from '../rows'
import { score } from '../scoring'
import { setUp } from './setup'

function planChanges(before: Plan, now: Plan): string[] {
  const keys = Object.keys(now) as (keyof Plan)[]
  return keys.filter((key) => before[key] !== now[key]).map((key) => `${key} ${now[key]} in place of ${before[key]}`)
}

export async function train(job: TrainJob, call: CallContext<TrainUpdate>): Promise<{ finished: boolean }> {
  const { recipe, hashes } = job
  const { signal, report } = call
  using data = TokenFile.open(job.train)
  using heldOut = job.eval === null ? null : TokenFile.open(job.eval)
  using model = await openModel(job.engine)
  using training = await setUp(model, rowsOf(data, recipe.method), job)
  const { source, learner, policy, tuning, start, objective } = training

  const { found, kernels, warnings } = model.device
  const plan: Plan = {
    device: found.kind,
    kernels: kernels?.name ?? 'portable',
    threads: job.engine.threads,
    micro_batch_tokens: policy.limits.tokens,
  }
  const folderOf = (step: number) => join(job.checkpoints, checkpointName(step))
  const resumed = job.resume === null ? undefined : await loadCheckpoint(folderOf(job.resume), learner)
  const changes = resumed ? planChanges(resumed.plan, plan) : []
  if (changes.length > 0) {
    warnings.push(`It goes on with ${changes.join(', ')}, so its last digits may differ from an unbroken run's.`)
  }
  report({ event: 'ready', total_steps: source.steps, device: plan.device, kernels: plan.kernels })
  for (const message of warnings) report({ event: 'warning', message })

  function scorer(file: TokenFile) {
    const rows = rowsOf(file, recipe.method)
    const judged = objectiveFor(recipe, start, rows)
    const onRows = (done: number, total: number) =>
      report({ event: 'progress', progress: { label: 'Scoring the held-out rows', done, total, unit: 'rows' } })
    // A loss that is not finite before anything is trained is then laid to the model.
    const first = recipe.tuning === 'lora' && job.start === null ? start : policy
    return async (step: number) => {
      const result = await score(step === 0 ? first : policy, judged, rows, { signal, onRows })
      const message = judged.concern?.(result)
      if (message) report({ event: 'warning', message })
      return result
    }
  }

  async function snapshot(step: number): Promise<void> {
    const path = join(job.snapshots, `${checkpointName(step)}.gguf`)
    await writeAtomically(path, (temporary) => tuning.write(temporary))
    report({ event: 'snapshot', step, trained: { tuning: recipe.tuning, path } })
  }

  const subject: Subject<readonly Row[]> = {
    recipe,
    source,
    learner,
    hopeless: (firstLoss) => objective.hopeless(firstLoss),
    score: heldOut ? scorer(heldOut) : undefined,
    snapshot: recipe.sample_replies > 0 ? snapshot : undefined,
    save: (standing) => writeCheckpoint(folderOf(standing.step), learner, { standing, plan, hashes }),
  }
  return { finished: await new Course(subject, resumed?.standing ?? atStart, call).run() }
}
