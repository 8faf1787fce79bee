import type { MethodSpec } from './spec'

/** Supervised fine-tuning: cross-entropy on the replies of conversations. */
export const sft = {
  kind: 'offline',
  data: 'chat',
  objective: 'crossEntropy',
  reference: false,
  extraPasses: { once: 0, always: 0 },
  losses: [],
  settings: ['system', 'init', 'metrics', 'augment', 'picture_dropout'],
  defaults: {},
  charts: ['loss'],
  label: 'Examples (SFT)',
  summary: 'learns from replies',
  goal: 'give these answers to these prompts',
  rowName: 'example',
  nextStage: 'Continue with preferences',
} as const satisfies MethodSpec
