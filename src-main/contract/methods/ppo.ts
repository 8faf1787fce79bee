import type { MethodSpec } from './spec'

/** Proximal policy optimization (Schulman et al., 2017), with a critic and generalised advantage estimation. */
export const ppo = {
  kind: 'rl',
  data: 'tasks',
  objective: 'ppo',
  samples: 'ungrouped',
  usesSampledLogProbabilities: true,
  critic: true,
  losses: [],
  settings: ['system', 'reward_model', 'clip_low', 'clip_high', 'kl_weight'],
  defaults: {
    epochs: 1,
    schedule: 'constant',
    batch_size: 16,
    group_size: 4,
    learning_rate: 1e-4,
    temperature: 0.7,
    clip_high: 0.2,
    kl_weight: 0.05,
  },
  // A bare prompt's reward comes at the last token. At a lambda of 0.95 it would reach only the last few dozen, and the
  // others would follow the critic alone. That starts as a reward model, which has never scored half a reply.
  conditionalDefaults: [[{ environment: ['none'] }, { learning_rate: 3e-4, gae_lambda: 1, critic_rate_factor: 3 }]],
  untuned: true,
  charts: ['reward', 'kl', 'length', 'explainedVariance', 'invalid', 'staleness'],
  label: 'Agent (PPO)',
  summary: 'compares each attempt with the reward that a critic expected',
  goal: 'get these tasks done',
  rowName: 'task',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
