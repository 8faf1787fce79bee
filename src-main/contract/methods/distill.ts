import type { MethodSpec } from './spec'

/** Knowledge distillation (Hinton et al., 2015): the KL divergence from a teacher, on the replies of conversations. */
export const distill = {
  kind: 'offline',
  data: 'chat',
  objective: 'forwardKl',
  reference: false,
  extraPasses: { once: 0, always: 0 },
  losses: [],
  settings: ['system', 'metrics', 'teacher'],
  defaults: {},
  untuned: true,
  charts: ['teacherKl'],
  label: 'From a teacher (distillation)',
  summary: "learns a teacher's probabilities",
  goal: 'answer these prompts as a teacher does',
  rowName: 'example',
  nextStage: 'Continue training',
} as const satisfies MethodSpec
