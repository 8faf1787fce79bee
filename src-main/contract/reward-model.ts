/** How a reward model's scores become rewards. */
import { z } from 'zod'
import { about, SET } from './recipe-field'
import { forRole } from './roles'

/** The condition that a recipe names a reward model, and that its method has a use for one. */
export const withRewardModel = { ...forRole('reward_model'), reward_model: [SET] }

export const rewardFields = {
  reward_model_weight: z
    .number()
    .positive()
    .max(100)
    .default(1)
    .meta(
      about(
        'Weight of the reward model',
        "Its scores are scaled to this standard deviation at the start, and added to any environment's reward.",
        withRewardModel,
      ),
    ),
  missing_eos_penalty: z
    .number()
    .min(0)
    .max(100)
    .default(1)
    .meta(
      about(
        'Penalty for not ending',
        'What a reply loses from its reward when it is cut off at `max_new_tokens`.',
        withRewardModel,
      ),
    ),
}

/** The mean and the standard deviation of the raw scores that a reward model gave to the starting policy's replies. */
export const RewardScale = z.object({ mean: z.number(), deviation: z.number() })
export type RewardScale = z.infer<typeof RewardScale>
