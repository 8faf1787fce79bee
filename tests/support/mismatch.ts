import { parseRecipe } from '../../src-main/contract/recipe-rules'
import type { Action } from '../../src-main/contract/workers/sampler'
import { readAdapter } from '../../src-main/models/adapters/adapter-file'
import { Lora } from '../../src-main/models/adapters/lora'
import type { LanguageModel } from '../../src-main/models/language-model'
import { episodeRows } from '../../src-main/rl/worker/episode-rows'
import { predictAll } from '../../src-main/rl/worker/objectives/grpo'
import { Policy } from '../../src-main/training/policy'

/**
 * Returns the mean absolute difference between the sampler's log-probabilities of the actions' tokens and those that a
 * trainer computes with this adapter and temperature.
 */
export async function mismatch(
  model: LanguageModel,
  adapter: string,
  temperature: number,
  actions: Action[],
): Promise<number> {
  using lora = new Lora(model, await readAdapter(adapter, model))
  const policy = new Policy(model, lora, parseRecipe({ method: 'grpo', model: 'model', data: 'data', temperature }))
  const turns = actions.map(({ prompt, tokens, log_probabilities }) => ({
    prompt,
    tokens,
    sampled: log_probabilities,
    valid: true,
    reward: 0,
  }))
  const predicted = await predictAll(policy, episodeRows(turns.map((turn) => ({ episodes: [[turn]], advantage: 0 }))))
  const gaps = [...predicted].flatMap(([row, values]) =>
    values.map((value, at) => Math.abs(value - row.examples[0]!.sampled[at]!)),
  )
  return gaps.reduce((sum, gap) => sum + gap, 0) / gaps.length
}
