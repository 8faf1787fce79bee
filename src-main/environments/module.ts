/** Loads a user's own environment from a JavaScript or TypeScript module, and puts a timeout on each call to it. */
import { createJiti } from 'jiti'
import { WhetstoneError } from '../contract/errors'
import { within } from '../runtime/watchdog'
import type { Environment, OpenProvider } from './environment'

const hint = 'Its default export must be a function that returns an object with `reset` and `step`.'

export const openUserModule: OpenProvider = async ({ environment: path, tool_seconds }) => {
  const withTimeout = <Result>(name: string, work: () => Promise<Result> | Result) =>
    within(tool_seconds, `The environment's ${name}`, work)
  const refuse = (fault: string) => new WhetstoneError('bad_environment', `The environment ${path} ${fault}`, hint)

  const factory = await withTimeout('module', () =>
    createJiti(path, { fsCache: false }).import(path, { default: true }),
  ).catch((error: unknown) => {
    throw refuse(`could not be loaded: ${String((error as Error).message ?? error).split('\n')[0]}`)
  })
  if (typeof factory !== 'function') throw refuse('has no function as its default export.')

  return {
    async create(): Promise<Environment> {
      const instance = await withTimeout('function', factory as () => Partial<Environment> | undefined)
      if (typeof instance?.reset !== 'function' || typeof instance.step !== 'function')
        throw refuse('gave no `reset` or no `step`.')
      return {
        reset: (task) => withTimeout('reset', () => instance.reset!(task)),
        step: (action, manner) => withTimeout('step', () => instance.step!(action, manner)),
        solution: () => withTimeout('solution', () => instance.solution?.() ?? []),
        close: () => withTimeout('close', () => instance.close?.()),
      }
    },
  }
}
