import { Random } from '../../src-main/formats/random'
import { writeLines } from './agents'

/** Pairs on ten prompts, in which a reply of letters beats one of digits and signs. */
export function letterPairs(folder: string): string {
  const random = new Random(0, 'pairs')
  const draw = (from: string) => Array.from({ length: 6 }, () => from[Math.floor(random.next() * from.length)]).join('')
  const rows = Array.from({ length: 80 }, (_, index) => ({
    prompt: `Say ${index % 10}`,
    chosen: draw('abcdefghijklmnopqrstuvwxyz'),
    rejected: draw('0123456789!#$%&()*+-/:;=?@'),
  }))
  return writeLines(folder, rows)
}

/** Overrides of the tiny recipe that train a reward model on those pairs. */
export const rewardModelRecipe = (data: string) => ({ method: 'reward', data, batch_size: 8, learning_rate: 0.01 })

/** Overrides of the tiny recipe for four rounds against a reward model, each of two prompts with four replies. */
export const practiceRecipe = (method: string, reward_model: string, data: string) => ({
  ...{ method, reward_model, data, group_size: 4, batch_size: 8, round_tasks: 2 },
  ...{ max_new_tokens: 6, learning_rate: 0.01 },
})
