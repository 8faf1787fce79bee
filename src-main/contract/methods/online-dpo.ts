import type { MethodSpec } from './spec'

/** Online DPO (Guo et al., 2024): a reward model ranks a group of replies, and the best and the worst make a pair. */
export const onlineDpo = {
  kind: 'rl',
  data: 'tasks',
  objective: 'trajectoryDpo',
  samples: 'pairs',
  usesSampledLogProbabilities: false,
  losses: ['sigmoid', 'ipo'],
  settings: ['system', 'reward_model', 'beta', 'label_smoothing', 'pairs_per_task'],
  defaults: {
    environment: 'none',
    epochs: 1,
    schedule: 'constant',
    group_size: 4,
    pairs_per_task: 1,
    round_tasks: 4,
    learning_rate: 2e-4,
  },
  untuned: true,
  charts: ['reward', 'kl', 'length', 'preferenceLoss', 'margin'],
  label: 'Online DPO',
  summary: 'learns from the best and the worst of its own replies, as a reward model ranks them',
  goal: 'write replies that the reward model prefers',
  rowName: 'prompt',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
