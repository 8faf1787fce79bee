/** The recipe fields of the methods that train a critic. */
import { z } from 'zod'
import { hasCritic, Method } from './methods'
import { about } from './recipe-field'

const forCritics = { method: Method.options.filter(hasCritic) }
const share = z.number().min(0).max(1)

export const criticFields = {
  gamma: share
    .default(1)
    .meta(about('Discount', 'What a reward is worth, as a share, for each token by which it is later.', forCritics)),
  gae_lambda: share
    .default(0.95)
    .meta(
      about(
        'GAE lambda',
        'At 1, a token is judged by the rewards that followed it. A lower value relies more on the critic.',
        forCritics,
      ),
    ),
  value_clip: z
    .number()
    .positive()
    .default(0.2)
    .meta(about('Value clip', "How far the critic's prediction is encouraged to move in one round.", forCritics)),
  value_weight: z
    .number()
    .positive()
    .max(100)
    .default(0.1)
    .meta(about('Value weight', "The weight of the critic's loss, beside the policy's.", forCritics)),
  critic_rate_factor: z
    .number()
    .positive()
    .max(1000)
    .default(1)
    .meta(about("Critic's rate", "The critic's learning rate, as a multiple of the policy's.", forCritics)),
}
