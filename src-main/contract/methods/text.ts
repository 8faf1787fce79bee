import type { MethodSpec } from './spec'

/** Continued pre-training: cross-entropy on every token of plain documents, with no chat template. */
export const text = {
  kind: 'offline',
  data: 'text',
  objective: 'crossEntropy',
  reference: false,
  extraPasses: { once: 0, always: 0 },
  losses: [],
  settings: ['init'],
  defaults: { epochs: 1, max_length: 512 },
  charts: ['loss'],
  label: 'Text',
  summary: 'learns from documents',
  goal: 'write like this text',
  rowName: 'document',
  nextStage: 'Continue with examples',
} as const satisfies MethodSpec
