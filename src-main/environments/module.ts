/** Loads a user's own environment from a JavaScript or TypeScript module, and puts a timeout on each call to it. */
import { dirname } from 'node:path'
import { createJiti } from 'jiti'
import { WhetstoneError } from '../contract/errors'
import { withTimeout } from '../runtime/watchdog'
import type { Environment, OpenProvider } from './environment'
import { withPicturesRead } from './given-pictures'

const hint = 'Its default export must be a function that returns an object with `reset` and `step`.'

export const openUserModule: OpenProvider = async ({ environment: path, tool_seconds }) => {
  const timed = <Result>(name: string, work: () => Promise<Result> | Result) =>
    withTimeout(tool_seconds, `The environment's ${name}`, work)
  const refuse = (fault: string) => new WhetstoneError('bad_environment', `The environment ${path} ${fault}`, hint)

  const factory = await timed('module', () =>
    createJiti(path, { fsCache: false }).import(path, { default: true }),
  ).catch((error: unknown) => {
    throw refuse(`could not be loaded: ${String((error as Error).message ?? error).split('\n')[0]}`)
  })
  if (typeof factory !== 'function') throw refuse('has no function as its default export.')

  return {
    async create(): Promise<Environment> {
      const instance = await timed('function', factory as () => Partial<Environment> | undefined)
      if (typeof instance?.reset !== 'function' || typeof instance.step !== 'function')
        throw refuse('gave no `reset` or no `step`.')
      return {
        reset: async (task) => withPicturesRead(await timed('reset', () => instance.reset!(task)), dirname(path)),
        step: async (action, manner) =>
          withPicturesRead(await timed('step', () => instance.step!(action, manner)), dirname(path)),
        solution: () => timed('solution', () => instance.solution?.() ?? []),
        close: () => timed('close', () => instance.close?.()),
      }
    },
  }
}
