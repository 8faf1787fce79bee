import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import type { Caller } from '../../contract/protocol'
import type { AgentJob, rolloutCalls } from '../../contract/workers/trainer'
import { shareExperiences } from '../../training/distributed/shares'
import { runTrainer, type TrainCall } from '../../training/jobs/run-trainer'
import { firstLora, openStart } from '../../training/jobs/setup'
import { budgetActivations } from '../../training/memory'
import { openForTraining } from '../../training/open-model'
import { AgentLearner } from './learner'

export async function trainAgent(
  job: AgentJob,
  call: TrainCall,
  coordinator: Caller<typeof rolloutCalls>,
): Promise<{ finished: boolean }> {
  const { signal } = call
  using model = await openForTraining(job)
  budgetActivations(model, job.recipe)
  using start = await openStart(model, job)
  using lora = await firstLora(model, job)
  using learner = new AgentLearner(lora, start, job.recipe)
  await mkdir(job.snapshots, { recursive: true })

  /** A course saves its work when the signal's own reason is thrown, not for the host's answer to a cancelled call. */
  async function ask<Answer>(question: Promise<Answer>): Promise<Answer> {
    try {
      return await question
    } catch (error) {
      throw signal.aborted ? signal.reason : error
    }
  }

  let hasPublished = false
  const source = {
    steps: job.steps,
    stepsInEpoch: job.steps_in_epoch,
    async batch(step: number) {
      const adapter = hasPublished && learner.isInRound ? null : join(job.snapshots, `policy-${step}.gguf`)
      if (adapter) await learner.publish(adapter)
      hasPublished = true
      const batch = await ask(coordinator.call('batch', { step, adapter }, { signal }))
      source.steps = batch.steps
      return batch
    },
  }

  async function score(step: number) {
    const adapter = join(job.snapshots, `scored-${step}.gguf`)
    await lora.write(adapter)
    return ask(coordinator.call('score', { step, adapter }, { signal }))
  }

  return await runTrainer(job, { device: model.device, microBatch: learner.policy.limits.tokens }, call, {
    source,
    learner,
    divide: shareExperiences,
    divergenceThreshold: (firstLoss) => learner.objective.divergenceThreshold(firstLoss),
    score: job.held_out ? score : undefined,
  })
}
