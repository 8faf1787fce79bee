/**
 * Holds the open episodes of an environment process, answers the host's calls, and validates what `reset` and `step`
 * return.
 */
import { z } from 'zod'
import { ResetResult, StepResult } from '../contract/agent'
import { WhetstoneError } from '../contract/errors'
import type { Handlers } from '../contract/protocol'
import type { environmentCalls, JudgeRequest } from '../contract/workers/environment'
import type { Environment, Provider } from './environment'
import { openProvider } from './registry'

async function callAndValidate<Schema extends z.ZodType>(
  name: string,
  schema: Schema,
  work: () => unknown,
): Promise<z.output<Schema>> {
  const hint = 'Correct the environment. docs/environments.md has its interface.'
  let value: unknown
  try {
    value = await work()
  } catch (error) {
    if (error instanceof WhetstoneError) throw error
    console.error(error)
    throw new WhetstoneError('environment_failed', `The environment's ${name} threw ${String(error)}`, hint)
  }
  const parsed = schema.safeParse(value)
  if (parsed.success) return parsed.data
  const { path, message } = parsed.error.issues[0]!
  throw new WhetstoneError(
    'environment_failed',
    `The environment's ${name} returned a bad ${path.join('.') || 'result'}. ${message}.`,
    hint,
  )
}

export class OpenEpisodes {
  private provider: Provider | undefined
  private readonly open = new Map<number, Environment>()

  constructor(private readonly judge: (question: JudgeRequest) => Promise<unknown>) {}

  readonly handlers: Handlers<typeof environmentCalls> = {
    open: async (settings) => {
      const { parallel = null, tools = [], warnings = [] } = (this.provider = await openProvider(settings, this.judge))
      return { parallel, tools, warnings }
    },

    check: ({ tasks }) => ({
      unfit: tasks.flatMap((task, index) => {
        const reason = this.provider!.unfit?.(task)
        return reason === undefined ? [] : { row: index + 1, reason }
      }),
    }),

    reset: ({ episode, task }) =>
      callAndValidate('reset', ResetResult, async () => {
        const environment = await this.provider!.create()
        this.open.set(episode, environment)
        return environment.reset(task)
      }),

    step: ({ episode, action, ...manner }) =>
      callAndValidate('step', StepResult, () => this.open.get(episode)!.step(action, manner)),

    solution: async ({ episode }) => ({ actions: (await this.open.get(episode)!.solution?.()) ?? [] }),

    close: async ({ episode }) => {
      const environment = this.open.get(episode)
      this.open.delete(episode)
      await callAndValidate('close', z.unknown(), () => environment?.close?.())
      return {}
    },
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.values()].map(async (environment) => environment.close?.()))
    await this.provider?.close?.()
  }
}
