import type { z } from 'zod'
import type { Manner, Opening, Outcome } from '../contract/agent'
import type { TaskRow } from '../contract/dataset'
import type { EnvironmentSettings, Question, Traits } from '../contract/workers/environment'

type Eventually<Value> = Value | Promise<Value>

/** It serves one episode. Whatever it throws abandons the episode, so the agent's own mistakes are observations. */
export interface Environment {
  reset(task: TaskRow): Eventually<z.input<typeof Opening>>
  step(action: string, manner: Manner): Eventually<Outcome>
  /** The actions that solve the task, for a warm start. */
  solution?(): Eventually<{ action: string; isCall: boolean }[]>
  close?(): Eventually<void>
}

/** Makes an environment for each episode, and owns whatever they share. */
export interface Provider extends Partial<Traits> {
  create(): Eventually<Environment>
  /** Why a task cannot be played or scored. */
  unfit?(task: TaskRow): string | undefined
  close?(): Eventually<void>
}

export type OpenProvider = (
  settings: EnvironmentSettings,
  judge: (question: Question) => Promise<unknown>,
) => Eventually<Provider>
