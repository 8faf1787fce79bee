import type { MethodSpec } from './spec'

/** Direct preference optimization (Rafailov et al., 2023), on pairs of a chosen and a rejected reply. */
export const dpo = {
  kind: 'offline',
  data: 'pairs',
  objective: 'dpo',
  reference: true,
  extraPasses: { once: 1, always: 0 },
  losses: ['sigmoid', 'ipo'],
  settings: ['system', 'beta', 'label_smoothing'],
  defaults: { learning_rate: 2e-4 },
  conditionalDefaults: [[{ tuning: ['full'] }, { learning_rate: 3e-5 }]],
  charts: ['preferenceLoss', 'accuracy', 'margin', 'pairRewards'],
  label: 'Preferences (DPO)',
  summary: 'learns from pairs of replies',
  goal: 'prefer the better answer of each pair',
  rowName: 'pair',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
