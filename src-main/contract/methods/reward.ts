import type { MethodSpec } from './spec'

/** A reward model (Stiennon et al., 2020): an adapter and a scalar head, trained on pairs to score a reply. */
export const reward = {
  kind: 'offline',
  data: 'pairs',
  objective: 'bradleyTerry',
  reference: false,
  head: true,
  extraPasses: { once: 0, always: 0 },
  losses: [],
  settings: ['system'],
  defaults: { epochs: 1 },
  charts: ['scoreAccuracy', 'scoreLoss', 'margin'],
  label: 'Reward model',
  summary: 'learns from pairs to score replies',
  goal: 'score the better answer of each pair higher',
  rowName: 'pair',
  nextStage: 'Train a model with it',
} as const satisfies MethodSpec
