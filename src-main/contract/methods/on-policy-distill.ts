import type { MethodSpec } from './spec'

/** On-policy distillation (Agarwal et al., 2023): a teacher judges each token of the student's own replies. */
export const onPolicyDistill = {
  kind: 'rl',
  data: 'tasks',
  objective: 'reverseKl',
  samples: 'ungrouped',
  usesSampledLogProbabilities: true,
  losses: [],
  settings: ['system', 'teacher', 'clip_low', 'clip_high'],
  defaults: {
    environment: 'none',
    mode: 'sync',
    temperature: 1,
    max_new_tokens: 128,
    group_size: 1,
    batch_size: 16,
    epochs: 1,
    schedule: 'constant',
    learning_rate: 3e-4,
  },
  charts: ['teacherKl', 'length'],
  label: 'From a teacher (on-policy)',
  summary: "learns a teacher's probabilities on its own replies",
  goal: 'answer these prompts as a teacher does',
  rowName: 'prompt',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
