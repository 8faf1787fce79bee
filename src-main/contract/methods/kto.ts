import type { MethodSpec } from './spec'

/** Kahneman-Tversky optimization (Ethayarajh et al., 2024), on single replies that are labelled good or bad. */
export const kto = {
  kind: 'offline',
  data: 'labelled',
  objective: 'kto',
  reference: true,
  extraPasses: { once: 2, always: 1 },
  losses: [],
  settings: ['system', 'beta', 'desirable_weight', 'undesirable_weight'],
  defaults: { learning_rate: 2e-4 },
  conditionalDefaults: [[{ tuning: ['full'] }, { learning_rate: 3e-5 }]],
  charts: ['preferenceLoss', 'labelledRewards'],
  label: 'Ratings (KTO)',
  summary: 'learns from labelled replies',
  goal: 'give more answers like the good ones, and fewer like the bad',
  rowName: 'rated answer',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
