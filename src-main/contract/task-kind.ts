import { z } from 'zod'

/** What the answers in a dataset are. It decides how a model's replies are made and scored. */
export const TaskKind = z.enum(['labels', 'json', 'number', 'short', 'text', 'tool_calls'])
export type TaskKind = z.infer<typeof TaskKind>

export const LabelCount = z.object({ label: z.string(), rows: z.number() })
export type LabelCount = z.infer<typeof LabelCount>
