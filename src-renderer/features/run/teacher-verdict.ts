import type { ComponentProps } from 'react'
import { formatLoss } from '../../components/format'
import type { Notice } from '../../components/Notice'
import { trend } from './measures'

const verdicts = {
  better: { tone: 'success', title: 'The model is closer to its teacher.', advice: '' },
  same: { tone: 'info', title: 'The model hardly changed.', advice: ' Try more passes or a higher learning rate.' },
  worse: {
    tone: 'warning',
    title: 'The model moved away from its teacher.',
    advice: ' Try a lower learning rate or more prompts.',
  },
} as const

/** Describes the change in a student's held-out KL divergence from its teacher. */
export function teacherVerdict(before: number, after: number, kept: string): ComponentProps<typeof Notice> {
  const { advice, ...notice } = verdicts[trend(before, after)]
  const change = `from ${formatLoss(before)} to ${formatLoss(after)}`
  return { ...notice, detail: `${kept}On prompts that it never trained on, its KL went ${change}.${advice}` }
}
