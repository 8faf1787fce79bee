import type { z } from 'zod'
import type { ActionInfo, ResetResult, StepResult } from '../contract/agent'
import type { TaskRow } from '../contract/dataset'
import type { EnvironmentInfo, EnvironmentSettings, JudgeRequest } from '../contract/workers/environment'

/** The most pictures in one observation, or in one message that an environment makes. */
export const MAX_PICTURES = 16

type Eventually<Value> = Value | Promise<Value>

/**
 * An environment for a single episode. Any exception abandons the episode, so report the agent's own mistakes as
 * observations.
 */
export interface Environment {
  reset(task: TaskRow): Eventually<z.input<typeof ResetResult>>
  step(action: string, manner: ActionInfo): Eventually<StepResult>
  /** The actions that solve the task, for a warm start. */
  solution?(): Eventually<{ action: string; isCall: boolean }[]>
  close?(): Eventually<void>
}

/** Creates an environment for each episode, and owns the resources that they share. */
export interface Provider extends Partial<EnvironmentInfo> {
  create(): Eventually<Environment>
  /** Returns the reason that a task cannot be run or scored, or undefined if it can. */
  unfit?(task: TaskRow): string | undefined
  close?(): Eventually<void>
}

export type OpenProvider = (
  settings: EnvironmentSettings,
  judge: (question: JudgeRequest) => Promise<unknown>,
) => Eventually<Provider>
