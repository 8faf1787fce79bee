import type { MethodSpec } from './spec'

/** A Fourier neural operator that predicts the next frames of a grid. */
export const forecast = {
  kind: 'forecast',
  data: 'grid',
  losses: [],
  settings: [],
  defaults: { eval_fraction: 0.2, epochs: 15, max_steps: 1000, learning_rate: 2e-3 },
  charts: ['forecastLoss'],
  label: 'Forecaster',
  summary: 'learns from gridded data',
  goal: 'forecast this field',
  rowName: 'window',
  nextStage: 'Fine-tune further ahead',
} as const satisfies MethodSpec
