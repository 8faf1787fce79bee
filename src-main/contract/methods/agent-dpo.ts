import type { MethodSpec } from './spec'

/** DPO on whole episodes: the better and the worse attempts at one task make the pairs. */
export const agentDpo = {
  kind: 'rl',
  data: 'tasks',
  objective: 'trajectoryDpo',
  samples: 'pairs',
  usesSampledLogProbabilities: false,
  losses: ['sigmoid', 'ipo'],
  settings: ['system', 'beta', 'label_smoothing', 'pairs_per_task'],
  defaults: { epochs: 1, schedule: 'constant', min_reward_gap: 0.2, learning_rate: 2e-4 },
  charts: ['reward', 'tied', 'invalid', 'staleness', 'preferenceLoss', 'margin'],
  label: 'Agent (DPO)',
  summary: 'learns from pairs of attempts',
  goal: 'get these tasks done',
  rowName: 'task',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
