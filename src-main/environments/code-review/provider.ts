/** An agent reviews a Python function that has a bug. The tests run in a sandbox, and the linter is Ruff. */
import { z } from 'zod'
import { JsonSchema } from '../../contract/agent'
import type { Message, TaskRow } from '../../contract/dataset'
import { fromParts, partsOf } from '../../contract/picture'
import { spacedJson } from '../../formats/json'
import type { Environment, OpenProvider } from '../environment'
import { systemMessage } from '../instructions'
import { columnsOf, problemOf } from '../task-columns'
import { authorsReply } from './author'
import { lint } from './linter'
import { Sandbox } from './sandbox'

const Tests = z
  .array(z.tuple([z.string(), z.string()]))
  .min(1)
  .max(50)
  .describe('a list of 1 to 50 pairs, each a call and the `repr` of its value')

const ReviewTask = z.object({
  code: z.string(),
  tests: Tests,
  hidden_tests: Tests,
  fix: z.string().optional(),
  facts: z.array(z.string()).default([]).describe('a list of sentences'),
})
type ReviewTask = z.output<typeof ReviewTask>

const Action = z.object({
  action_type: z.enum(['run_tests', 'run_linter', 'inspect', 'fix', 'comment', 'question', 'done', 'skip']),
  content: z.string(),
})
const actionSchema = JsonSchema.parse({ ...z.toJSONSchema(Action) })

const INSTRUCTIONS = [
  'You review Python code that has a bug. Reply with {"action_type": ..., "content": ...}.',
  'Actions: run_tests, run_linter, inspect, fix (content is the whole corrected code), comment, question, done, skip.',
].join('\n')

const TURN_COST = 0.02
const LINT_WEIGHT = 0.1
const RECENT_TURNS = 3

/** How many hidden tests a version of the code passes, and how many findings the linter has. */
interface CodeStatus {
  passed: number
  findings: number
}

/**
 * Scores the current code against the original. A turn's reward is the change in this score, so repeating a fix, or
 * undoing and redoing it, earns nothing. Nor does passing only as many tests as returning a constant would.
 */
function codeScore(current: CodeStatus, original: CodeStatus, tests: ReviewTask['tests']): number {
  if (current.passed < original.passed) return (current.passed - original.passed) / tests.length
  const passedByConstant = Math.max(...tests.map(([, value]) => tests.filter(([, other]) => other === value).length))
  const baseline = Math.max(original.passed, Math.min(passedByConstant, tests.length - 1))
  const gained = Math.max(0, current.passed - baseline) / Math.max(1, tests.length - baseline)
  const lintFixed = original.findings === 0 ? 0 : Math.max(0, 1 - current.findings / original.findings)
  return gained + (gained > 0 ? LINT_WEIGHT * lintFixed : 0)
}

class Review implements Environment {
  private prompt: Message[] = []
  private task!: ReviewTask
  private code = ''
  private original!: CodeStatus
  private current!: CodeStatus
  private readonly history: string[] = []

  constructor(private readonly sandbox: Sandbox) {}

  async reset(task: TaskRow) {
    this.prompt = task.prompt
    this.task = columnsOf(task, ReviewTask)
    this.code = this.task.code
    this.original = this.current = await this.measure()
    return { messages: this.buildMessages(), actionSchema, invalidReward: -TURN_COST }
  }

  async step(text: string) {
    const { action_type: type, content } = Action.parse(JSON.parse(text))
    const tests = this.task.hidden_tests
    const before = codeScore(this.current, this.original, tests)
    const observation = await this.perform(type, content)
    this.history.push(type)
    return {
      observation,
      messages: this.buildMessages(observation),
      reward: codeScore(this.current, this.original, tests) - before - TURN_COST,
      success: this.current.passed / tests.length,
      done: type === 'done' || type === 'skip',
    }
  }

  solution() {
    const { fix } = this.task
    const actions =
      fix === undefined
        ? []
        : [
            ['fix', fix],
            ['done', ''],
          ]
    return actions.map(([type, content]) => ({
      action: spacedJson({ action_type: type!, content: content! }),
      isCall: false,
    }))
  }

  private async perform(type: z.output<typeof Action>['action_type'], content: string): Promise<string> {
    switch (type) {
      case 'run_tests': {
        const failures = await this.failures(this.task.tests)
        const total = this.task.tests.length
        return [`${total - failures.length} of ${total} tests passed.`, ...new Set(failures)].join('\n')
      }
      case 'run_linter':
        return lint(this.code).join('\n') || 'The linter found nothing.'
      case 'inspect':
        return `The tests are:\n${this.task.tests.map(([call, value]) => `${call} -> ${value}`).join('\n')}`
      case 'fix':
        return this.applyFix(content)
      case 'comment':
      case 'question':
        return authorsReply(content, this.task.facts, type)
      case 'done':
      case 'skip':
        return 'The review is over.'
    }
  }

  /** Applies a fix, unless it fails to load or leaves out one of the original functions or classes. */
  private async applyFix(content: string): Promise<string> {
    const code = content.replace(/^\s*```\w*\n([^]*?)```\s*$/, '$1').trim()
    const names = [...this.task.code.matchAll(/^(?:def|class) (\w+)/gm)].map(([, name]) => name!)
    const result = await this.sandbox.run({ code, calls: names })
    if ('error' in result) return `The fix was not applied. ${result.error}`
    const missing = names.find((_, index) => result.values[index]?.startsWith('raises'))
    if (missing) return `The fix was not applied. It does not define ${missing}.`
    this.code = code
    this.current = await this.measure()
    return 'The fix was applied.'
  }

  private async measure(): Promise<CodeStatus> {
    const tests = this.task.hidden_tests
    return { passed: tests.length - (await this.failures(tests)).length, findings: lint(this.code).length }
  }

  /** Returns a line for each failing test. Values are compared in this process, out of reach of the code under test. */
  private async failures(tests: ReviewTask['tests']): Promise<string[]> {
    const result = await this.sandbox.run({ code: this.code, calls: tests.map(([call]) => call) })
    return tests.flatMap(([call, expected], index) => {
      if ('error' in result) return result.error
      const value = result.values[index] ?? ''
      return value === expected ? [] : `${call} -> ${value.slice(0, 100)}, expected ${expected}`
    })
  }

  /** Builds the whole conversation for the next turn, which replaces the previous one. */
  private buildMessages(output?: string): Message[] {
    const asked = this.prompt.filter(({ role }) => role !== 'system')
    const request = asked.flatMap((message) => [...partsOf(message), '\n'])
    const parts = [`\`\`\`python\n${this.code}\n\`\`\``]
    if (output !== undefined)
      parts.push(`Your last actions: ${this.history.slice(-RECENT_TURNS).join(', ')}`, `Output: ${output}`)
    return [systemMessage(INSTRUCTIONS, this.prompt), { role: 'user', ...fromParts([...request, parts.join('\n')]) }]
  }
}

export const openProvider: OpenProvider = () => {
  const sandbox = new Sandbox()
  return {
    create: () => new Review(sandbox),
    unfit: (task) => problemOf(() => columnsOf(task, ReviewTask)),
    close: () => sandbox.close(),
  }
}
