import { templateSettingsOf } from '../../contract/template-settings'
import type { RewardSource } from '../../contract/workers/scorer'
import type { Context } from '../../runtime/context'
import type { Target } from '../targets'
import { habitsOf } from './habits'

/** Describes a reward run to a worker, so that it scores replies as the run was trained to. */
export async function rewardSourceOf(
  context: Context,
  { run, model, trained }: Target,
  threads = context.supervisor.threads,
): Promise<RewardSource> {
  const { device, kernels, max_length } = run!.recipe
  const { system } = await habitsOf(context, run)
  const engine = { model: model.path, device, kernels, threads }
  return { engine, adapter: trained!.path, system, max_length, ...templateSettingsOf(run, model) }
}
