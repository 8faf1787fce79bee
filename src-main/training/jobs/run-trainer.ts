import { join } from 'node:path'
import { checkpointName, type ComputeSettings, type TrainerState } from '../../contract/checkpoint'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import type { TrainJob, TrainUpdate } from '../../contract/workers/trainer'
import { blockSize } from '../../formats/ggml-types'
import type { LanguageModel } from '../../models/language-model'
import type { Device } from '../../tensor/device'
import { loadCheckpoint, writeCheckpoint } from '../checkpoint'
import { Leader } from '../distributed/leader'
import type { Learner } from '../loop'
import { INITIAL_STATE, Trainer, type TrainerConfig } from '../trainer'

function planChanges(before: ComputeSettings, now: ComputeSettings): string[] {
  const keys = Object.keys(now) as (keyof ComputeSettings)[]
  return keys.filter((key) => before[key] !== now[key]).map((key) => `${key} ${now[key]} in place of ${before[key]}`)
}

/** On a follower rank, `serve` is called in place of the training loop, and answers the leader's calls. */
export type TrainCall = CallContext<TrainUpdate> & {
  serve?: (learner: Learner<unknown>, warnings: string[]) => Promise<void>
}

type Job = Pick<TrainJob, 'recipe' | 'hashes' | 'checkpoints' | 'resume' | 'start' | 'critic' | 'processGroup'> & {
  engine: { threads: number }
  train?: string
  /** The names of the training rows' tiles, whose features the other ranks need. */
  tiles?: string[] | undefined
}

interface Computing {
  device: Device
  microBatch: number
  /** The language model, if the learner has one. */
  model?: LanguageModel
}

/** The name of a run's kernels. Only frozen, quantized weights are multiplied in 8 bits. */
export function kernelsOf(
  { device, model }: Omit<Computing, 'microBatch'>,
  { tuning }: Pick<Recipe, 'tuning'>,
): string {
  const isQuantized = [...(model?.gguf.tensors.values() ?? [])].some(({ type }) => blockSize(type) > 1)
  return isQuantized && tuning === 'lora' ? device.kernelsName : (device.kernels?.name ?? 'portable')
}

/**
 * Trains a learner, resuming from the job's checkpoint if it names one. In a distributed run, `shardBatch` splits each
 * batch into one shard for each rank.
 */
export async function runTrainer<Batch>(
  { recipe, hashes, engine, checkpoints, resume, processGroup, train, start, critic, tiles = [] }: Job,
  { device, microBatch, model }: Computing,
  call: TrainCall,
  config: Omit<TrainerConfig<Batch>, 'recipe' | 'save'> & { shardBatch: (batch: Batch, ranks: number) => Batch[] },
): Promise<{ finished: boolean }> {
  const { found, warnings } = device
  const plan: ComputeSettings = {
    device: found.kind,
    kernels: kernelsOf({ device, model }, recipe),
    threads: engine.threads,
    ranks: processGroup?.size ?? 1,
    micro_batch_tokens: microBatch,
  }
  const folderOf = (step: number) => join(checkpoints, checkpointName(step))
  const resumed = resume === null ? undefined : await loadCheckpoint(folderOf(resume), config.learner)
  if (call.serve) return call.serve(config.learner as Learner<unknown>, warnings).then(() => ({ finished: true }))

  await using leader = processGroup && (await Leader.start(processGroup.size))
  if (leader) {
    const files = { train, start, critic, tiles, checkpoint: resume === null ? null : folderOf(resume) }
    warnings.push(...(await leader.setUpFollowers({ ...processGroup, recipe }, files, resume, call.signal)))
  }
  const learner = leader?.distribute(config.learner, config.shardBatch) ?? config.learner
  const changes = resumed ? planChanges(resumed.plan, plan) : []
  if (changes.length > 0) {
    warnings.push(`It goes on with ${changes.join(', ')}, so its rounding may differ from an unbroken run's.`)
  }
  call.report({ event: 'ready', total_steps: config.source.steps, device: plan.device, kernels: plan.kernels })
  device.onWarning = (message) => call.report({ event: 'warning', message })
  warnings.forEach(device.onWarning)

  const save = (state: TrainerState) =>
    writeCheckpoint(folderOf(state.step), config.learner, { standing: state, plan, hashes })
  return {
    finished: await new Trainer({ ...config, learner, recipe, save }, resumed?.standing ?? INITIAL_STATE, call).run(),
  }
}
