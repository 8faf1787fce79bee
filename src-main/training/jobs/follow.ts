import { join } from 'node:path'
import { checkpointName, type Plan, type Standing } from '../../contract/checkpoint'
import type { CallContext } from '../../contract/protocol'
import type { TrainJob, TrainUpdate } from '../../contract/workers/trainer'
import type { Device } from '../../tensor/device'
import { loadCheckpoint, writeCheckpoint } from '../checkpoint'
import { atStart, Course, type Subject } from '../course'

function planChanges(before: Plan, now: Plan): string[] {
  const keys = Object.keys(now) as (keyof Plan)[]
  return keys.filter((key) => before[key] !== now[key]).map((key) => `${key} ${now[key]} in place of ${before[key]}`)
}

/** Takes a learner through its course, from the job's checkpoint if it names one. */
export async function follow<Batch>(
  {
    recipe,
    hashes,
    engine,
    checkpoints,
    resume,
  }: Pick<TrainJob, 'recipe' | 'hashes' | 'checkpoints' | 'resume'> & { engine: { threads: number } },
  { device, microBatch }: { device: Device; microBatch: number },
  call: CallContext<TrainUpdate>,
  subject: Omit<Subject<Batch>, 'recipe' | 'save'>,
): Promise<{ finished: boolean }> {
  const { found, kernels, warnings } = device
  const plan: Plan = {
    device: found.kind,
    kernels: kernels?.name ?? 'portable',
    threads: engine.threads,
    micro_batch_tokens: microBatch,
  }
  const folderOf = (step: number) => join(checkpoints, checkpointName(step))
  const resumed = resume === null ? undefined : await loadCheckpoint(folderOf(resume), subject.learner)
  const changes = resumed ? planChanges(resumed.plan, plan) : []
  if (changes.length > 0) {
    warnings.push(`It goes on with ${changes.join(', ')}, so its last digits may differ from an unbroken run's.`)
  }
  call.report({ event: 'ready', total_steps: subject.source.steps, device: plan.device, kernels: plan.kernels })
  device.onWarning = (message) => call.report({ event: 'warning', message })
  warnings.forEach(device.onWarning)

  const save = (standing: Standing) =>
    writeCheckpoint(folderOf(standing.step), subject.learner, { standing, plan, hashes })
  return { finished: await new Course({ ...subject, recipe, save }, resumed?.standing ?? atStart, call).run() }
}
