/**
 * ScienceWorld (Wang et al., 2022): school science experiments in a text game. A turn's reward is the change in the
 * simulator's score.
 */
import { existsSync } from 'node:fs'
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { fromParts, picturesIn } from '../../contract/picture'
import type { Environment, OpenProvider } from '../environment'
import { systemMessage } from '../instructions'
import { columnsOf, problemOf } from '../task-columns'
import { Gateway } from './gateway'

const Columns = z.object({
  task: z.string(),
  variation: z.int().min(0).describe('a whole number'),
  simplifications: z.string().default('easy'),
})

const INSTRUCTIONS =
  'You are in a text world. Reply with one command, such as: look around, teleport to PLACE, open THING, pick up THING, ' +
  'move THING to THING, focus on THING, activate THING, use THING on THING, inventory, wait.'

/** The simulator has process-wide state, so each open episode needs its own Java process. */
const MAX_SIMULATORS = 4

interface Simulator {
  ask(method: string, ...values: (string | number | boolean)[]): Promise<string>
  list(method: string): Promise<string[]>
  close(): void
}

async function startSimulator(jar: string, seconds: number): Promise<Simulator> {
  const gateway = await Gateway.start(jar, seconds)
  const handle = await gateway.construct('scienceworld.runtime.pythonapi.PythonInterface')
  return {
    ask: (method, ...values) => gateway.call(handle, method, ...values),
    async list(method) {
      const list = await gateway.call(handle, method)
      const items: string[] = []
      const size = Number(await gateway.call(list, 'size'))
      while (items.length < size) items.push(await gateway.call(list, 'get', items.length))
      return items
    },
    close: () => gateway.close(),
  }
}

export const openProvider: OpenProvider = async ({ tool_seconds }) => {
  const jar = process.env.WHETSTONE_SCIENCEWORLD ?? ''
  if (!existsSync(jar)) {
    throw new WhetstoneError(
      'missing_component',
      'ScienceWorld is an optional part, and is not installed.',
      'Install Java, unzip the `scienceworld` package from PyPI, and set WHETSTONE_SCIENCEWORLD to its scienceworld.jar.',
    )
  }
  const idle = [await startSimulator(jar, tool_seconds)]
  const variations = new Map<string, number>()
  for (const name of await idle[0]!.list('getTaskNames'))
    variations.set(name, Number(await idle[0]!.ask('getTaskMaxVariations', name)))

  function create(): Environment {
    let simulator: Simulator | undefined
    let columns: z.output<typeof Columns>
    let score = 0
    /** False if a call failed. The simulator may then be in any state, so it is not reused. */
    let isReusable = false

    async function load(withSolution: boolean): Promise<void> {
      await simulator!.ask('load', columns.task, columns.variation, columns.simplifications, withSolution)
    }

    return {
      async reset(task) {
        columns = columnsOf(task, Columns)
        simulator = idle.pop() ?? (await startSimulator(jar, tool_seconds))
        await load(false)
        const content = `${await simulator.ask('getTaskDescription')}\n\n${await simulator.ask('step', 'look around')}`
        isReusable = true
        const pictures = picturesIn(task.prompt.filter(({ role }) => role !== 'system'))
        return {
          messages: [systemMessage(INSTRUCTIONS, task.prompt), { role: 'user', ...fromParts([...pictures, content]) }],
        }
      },
      async step(action) {
        isReusable = false
        const observation = await simulator!.ask('step', action.trim().split('\n')[0]!)
        const newScore = Number(await simulator!.ask('getScore'))
        const done = newScore < 0 || (await simulator!.ask('getCompleted')) === 'true'
        isReusable = true
        // A failed task has a negative score, and loses all that it had earned.
        const reward = Math.max(0, newScore) - score
        score += reward
        return { observation, reward, success: Math.min(1, score), done }
      },
      async solution() {
        await load(true)
        return (await simulator!.list('getGoldActionSequence')).map((action) => ({ action, isCall: false }))
      },
      close: () => (isReusable ? void idle.push(simulator!) : simulator?.close()),
    }
  }

  return {
    parallel: MAX_SIMULATORS,
    create,
    unfit(task) {
      const problem = problemOf(() => columnsOf(task, Columns))
      if (problem) return problem
      const { task: name, variation } = columnsOf(task, Columns)
      if (!variations.has(name))
        return `ScienceWorld has no task "${name}". It has ${[...variations.keys()].join(', ')}.`
      return variation < variations.get(name)!
        ? undefined
        : `The task ${name} has variations 0 to ${variations.get(name)! - 1}.`
    },
    close: () => idle.forEach((simulator) => simulator.close()),
  }
}
