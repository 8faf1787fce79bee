/** Stands in for an environment when a task is only a prompt. The one reply earns nothing, so a model must judge it. */
import type { Environment, OpenProvider } from '../environment'

const environment: Environment = {
  reset: ({ prompt }) => ({ messages: prompt }),
  step: () => ({ reward: 0, done: true }),
}

export const openProvider: OpenProvider = () => ({ create: () => environment })
