/** A person's own environment, in JavaScript or TypeScript. */
import { createJiti } from 'jiti'
import { WhetstoneError } from '../contract/errors'
import { within } from '../runtime/watchdog'
import type { Environment, OpenProvider } from './environment'

const hint = 'Its default export must be a function that returns an object with `reset` and `step`.'

export const ownModule: OpenProvider = async ({ environment: path, tool_seconds }) => {
  const limited = <Result>(name: string, work: () => Promise<Result> | Result) =>
    within(tool_seconds, `The environment's ${name}`, work)
  const refuse = (fault: string) => new WhetstoneError('bad_environment', `The environment ${path} ${fault}`, hint)

  const make = await limited('module', () =>
    createJiti(path, { fsCache: false }).import(path, { default: true }),
  ).catch((error: unknown) => {
    throw refuse(`could not be loaded: ${String((error as Error).message ?? error).split('\n')[0]}`)
  })
  if (typeof make !== 'function') throw refuse('has no function as its default export.')

  return {
    async create(): Promise<Environment> {
      const made = await limited('function', make as () => Partial<Environment> | undefined)
      if (typeof made?.reset !== 'function' || typeof made.step !== 'function')
        throw refuse('gave no `reset` or no `step`.')
      return {
        reset: (task) => limited('reset', () => made.reset!(task)),
        step: (action, manner) => limited('step', () => made.step!(action, manner)),
        solution: () => limited('solution', () => made.solution?.() ?? []),
        close: () => limited('close', () => made.close?.()),
      }
    },
  }
}
