/** Runs in which a language model learns from the episodes that it plays in an environment. */
import { isPromptsOnly } from '../../../contract/environments'
import { toFailure } from '../../../contract/errors'
import { approvedServers } from '../../../rl/host/consent'
import { RolloutCoordinator } from '../../../rl/host/rollout-coordinator'
import { scratchFolder } from '../../../runtime/scratch'
import { addWarning } from '../../../store/runs'
import { listTasks } from '../../../store/tasks'
import { criticStartOf } from '../../agents/critic'
import { estimateAgent } from '../../agents/estimate'
import { prepareAgent } from '../../agents/prepare'
import { openRewardScorer } from '../../agents/reward-scorer'
import { episodesToCheck } from '../../agents/saving'
import { scoreOnTasks } from '../../agents/trials'
import { languageModelExports } from '../../exports/exporters'
import { resolveScoring, scoreOnRows } from '../../scores/language-model'
import { modelOf } from '../../targets'
import { checkRoomForCheckpoints, countTrainableParameters, trainedWeights } from '../checkpoints'
import { roleOfRun } from '../roles'
import type { RunKind } from './run-kind'

export const rl: RunKind = {
  async prepare(context, fields, folder, call) {
    const prepared = await prepareAgent(context, fields, folder, call, 'run')
    checkRoomForCheckpoints(context, await countTrainableParameters(prepared.model.path, prepared.recipe))
    return prepared
  },

  async estimate(context, fields, call) {
    await using folder = await scratchFolder(context.home)
    const prepared = await prepareAgent(context, fields, folder.path, call, 'estimate')
    return await estimateAgent(context, prepared, folder.path, call.signal)
  },

  async train(session, signal) {
    const { context, run, files } = session
    // In `async` mode the trainer shares the cores with the samplers, so its checkpoint records only part of them.
    const threads = await session.threads({ asCheckpointed: run.recipe.mode !== 'async' })
    const { model, job } = await session.languageJob(signal, threads)
    using _cores = context.supervisor.claim(threads)
    const report = session.showProgress
    const rewardModel = await roleOfRun(context, run, 'reward_model', { signal })
    await using rewards = await openRewardScorer(context, rewardModel, run.recipe, {
      threads: run.recipe.mode === 'async' ? Math.ceil(threads / 2) : threads,
      log: files.log,
    })
    await using coordinator = await RolloutCoordinator.open(context, run, job, rewards, { signal, report })
    await using trainer = context.supervisor.start('trainer', { log: files.log, asRank: true })
    using memory = session.watchMemory(trainer, () => coordinator.pids)
    const critic = criticStartOf(run.recipe, model, rewardModel, rewards?.scale)
    const { finished } = await coordinator.train(trainer, { ...job, critic }, { signal, onUpdate: session.store })
    await memory.sample()
    // Skip scoring when the tools have side effects. It would call them again, and they may be why the user stopped.
    if (!finished && !coordinator.hasWritingTools)
      await session
        .scoreIfStopped(async (step, saved) => coordinator.score(step, await trainedWeights(context, saved, step)))
        .catch((error) => addWarning(context.db, run.run, `It could not be scored. ${toFailure(error).message}`))
    return finished
  },

  async evaluate(context, request, call) {
    // A model that learnt on bare prompts has no environment, so its replies can be compared with a file's answers.
    if (request.metrics?.length && isPromptsOnly(request.run?.recipe.environment))
      return scoreOnRows(context, await resolveScoring(context, request, call), call)
    const scoring = await resolveScoring(context, request, call, request.run?.recipe.method)
    return scoreOnTasks(context, scoring, call)
  },

  export: (context, run, step, call) =>
    languageModelExports(context, run, step, (folder) => episodesToCheck(context, run, step!, folder), call),

  async checkResume(context, run, call) {
    const model = await modelOf(context, run, call)
    await approvedServers(context, run.recipe)
    return model.path
  },

  heldOutPrompts: ({ db }, { run }) =>
    listTasks(db, run).flatMap(({ held_out, content }) => (held_out ? [content.prompt] : [])),
}
