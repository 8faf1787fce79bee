/** The training methods, and the kind of data that each takes. */
import { z } from 'zod'
import type { DataKind } from './dataset'

export const Method = z.enum(['sft', 'text', 'dpo', 'kto', 'grpo', 'agent_dpo', 'forecast'])
export type Method = z.infer<typeof Method>

export const methodFor: Record<DataKind, Method> = {
  chat: 'sft',
  text: 'text',
  pairs: 'dpo',
  labelled: 'kto',
  tasks: 'grpo',
}

export function kindFor(method: Method): DataKind {
  return isAgent(method) ? 'tasks' : (Object.keys(methodFor) as DataKind[]).find((kind) => methodFor[kind] === method)!
}

/** Whether it learns from its own attempts at tasks. */
export function isAgent(method: Method): method is 'grpo' | 'agent_dpo' {
  return method === 'grpo' || method === 'agent_dpo'
}

/** Whether it learns from which replies are better, measured against the policy that the run started from. */
export function isPreference(method: Method): boolean {
  return method === 'dpo' || method === 'kto'
}
