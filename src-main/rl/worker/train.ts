import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { hasCritic } from '../../contract/methods'
import type { Caller } from '../../contract/protocol'
import type { AgentJob, rolloutCalls } from '../../contract/workers/trainer'
import { shardExperiences } from '../../training/distributed/sharding'
import { runTrainer, type TrainCall } from '../../training/jobs/run-trainer'
import { initialLora, openReference } from '../../training/jobs/setup'
import { budgetActivations } from '../../training/memory'
import { openForTraining } from '../../training/open-model'
import { openTeacher } from '../../training/teacher/open-teacher'
import { Critic } from './critic'
import { readyFeatures } from './features'
import { AgentLearner } from './learner'
import { taughtBatch } from './teacher-scores'

/** The trainer's side of an RL run. It gets each batch, and each evaluation, from the host's rollout coordinator. */
export async function trainAgent(
  job: AgentJob,
  call: TrainCall,
  coordinator: Caller<typeof rolloutCalls>,
): Promise<{ finished: boolean }> {
  const { signal } = call
  using model = await openForTraining(job)
  using critic = hasCritic(job.recipe.method) ? await Critic.open(model, job.recipe, job.critic) : undefined
  budgetActivations(model, job.recipe, critic?.lora.parameters.values.whole.size)
  using teacher = job.teacher && (await openTeacher(job, job.teacher))
  model.activationBudget -= teacher?.model.weightBytes ?? 0
  using reference = await openReference(model, job)
  using lora = await initialLora(model, job)
  using learner = new AgentLearner(lora, reference, job.recipe, critic)
  await mkdir(job.snapshots, { recursive: true })

  /**
   * Awaits a call to the host. After a cancellation it throws the signal's own reason in place of the host's error,
   * because the trainer saves a checkpoint only for that reason.
   */
  async function awaitHost<Answer>(pending: Promise<Answer>): Promise<Answer> {
    try {
      return await pending
    } catch (error) {
      throw signal.aborted ? signal.reason : error
    }
  }

  let hasPublished = false
  const source = {
    steps: job.steps,
    stepsInEpoch: job.steps_in_epoch,
    async batch(step: number) {
      const adapter = hasPublished && learner.roundStart.isInRound ? null : join(job.snapshots, `policy-${step}.gguf`)
      if (adapter) await learner.roundStart.write(adapter)
      hasPublished = true
      const batch = await awaitHost(coordinator.call('batch', { step, adapter }, { signal }))
      source.steps = batch.steps
      await readyFeatures(batch, job.vision, model.device, signal)
      return teacher ? taughtBatch(teacher, batch, signal) : batch
    },
  }

  async function score(step: number) {
    const adapter = join(job.snapshots, `scored-${step}.gguf`)
    await lora.write(adapter)
    return awaitHost(coordinator.call('score', { step, adapter }, { signal }))
  }

  return await runTrainer(job, { model, device: model.device, microBatch: learner.policy.limits.tokens }, call, {
    source,
    learner,
    shardBatch: shardExperiences,
    divergenceThreshold: (firstLoss) => learner.objective.divergenceThreshold(firstLoss),
    score: job.held_out ? score : undefined,
  })
}
