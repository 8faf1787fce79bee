import { SET } from '../recipe-field'
import type { MethodSpec } from './spec'

/** Group relative policy optimization (Shao et al., 2024), and its variants GSPO and MiniRL. */
export const grpo = {
  kind: 'rl',
  data: 'tasks',
  objective: 'grpo',
  samples: 'episodes',
  usesSampledLogProbabilities: true,
  losses: ['grpo', 'gspo', 'minirl'],
  settings: ['system', 'reward_model', 'advantage', 'clip_low', 'clip_high', 'kl_weight'],
  defaults: { epochs: 1, schedule: 'constant', loss: 'grpo', batch_size: 32, learning_rate: 1e-4 },
  conditionalDefaults: [
    [{ loss: ['gspo'] }, { clip_low: 3e-4, clip_high: 4e-4 }],
    [{ reward_model: [SET] }, { kl_weight: 0.1 }],
    [{ environment: ['none'] }, { group_size: 4, batch_size: 16, learning_rate: 5e-4 }],
  ],
  charts: ['reward', 'kl', 'length', 'tied', 'invalid', 'staleness'],
  label: 'Agent (GRPO)',
  summary: 'compares each attempt at a task with its whole group',
  goal: 'get these tasks done',
  rowName: 'task',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
