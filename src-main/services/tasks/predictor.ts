/** A model's replies to a task's prompts. Scoring, `predict`, Compare and the export check all get them here. */
import type { Message } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { isRawText } from '../../contract/methods'
import type { Prediction, Prompt, TaskSpec } from '../../contract/task'
import { type Completion, MAX_BATCHED_REPLIES } from '../../contract/workers/completer'
import { type Engine, samplerFiles } from '../../contract/workers/trainer'
import { confidenceAt } from '../../metrics/task/calibration'
import type { Context } from '../../runtime/context'
import type { WorkerOf } from '../../runtime/supervisor'
import { type Target, templateSettingsOfTarget } from '../targets'
import { type Habits, habitsOf } from './habits'
import { mapInOrder } from './in-order'

export interface PredictorOptions {
  task: Pick<TaskSpec, 'kind' | 'labels' | 'schema' | 'copied' | 'max_tokens'>
  /** Calibrates a label's confidence. It does not change which label is chosen. */
  temperature?: number | undefined
  threads?: number | undefined
  /** The file that the worker's output goes to. */
  log?: string | undefined
}

/** A prediction, or a sentence that says why the prompt could not be given to the model. */
export type Outcome = Prediction | { refused: string }

/** One way of getting replies from a worker. */
interface Backend {
  worker: AsyncDisposable
  /** How many prompts to keep in flight, so that one slow reply does not leave the batches half empty. */
  window: number
  load(): Promise<unknown>
  predict: (prompt: Prompt, signal: AbortSignal) => Promise<Outcome>
}

export class Predictor implements AsyncDisposable {
  private constructor(
    private readonly backend: Backend,
    private readonly system: string | undefined,
  ) {}

  /** Loads the model in a worker of its own. The weights are `target.trained`, and the settings are `target.run`'s. */
  static async open(context: Context, target: Target, options: PredictorOptions): Promise<Predictor> {
    const { supervisor } = context
    const habits = await habitsOf(context, target.run)
    const { task, threads = supervisor.threads, log } = options
    const { device = 'auto', kernels = 'auto' } = target.run?.recipe ?? {}
    const engine = { model: target.model.path, device, kernels, threads }
    const backend =
      task.kind === 'labels'
        ? choosingLabels(supervisor.start('classifier', { log }), engine, target, options)
        : writingReplies(supervisor.start('completer', { log }), engine, target, habits, options)
    try {
      await backend.load()
    } catch (error) {
      await backend.worker[Symbol.asyncDispose]()
      throw error
    }
    return new Predictor(backend, habits.system)
  }

  /**
   * Yields the likeliest reply to each prompt, in order, and reads only a few hundred prompts ahead. With the CPU
   * kernels, a prompt's outcome is the same to the last bit whichever prompts are beside it.
   */
  predict(prompts: Iterable<Prompt> | AsyncIterable<Prompt>, signal?: AbortSignal): AsyncGenerator<Outcome> {
    const { backend, system } = this
    function predictOne({ messages, tools }: Prompt, own: AbortSignal) {
      const opening: Message[] = system && messages[0]?.role !== 'system' ? [{ role: 'system', content: system }] : []
      return backend.predict({ messages: [...opening, ...messages], tools }, own)
    }
    return mapInOrder(prompts, backend.window, predictOne, signal)
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.backend.worker[Symbol.asyncDispose]()
  }
}

function choosingLabels(
  worker: WorkerOf<'classifier'>,
  engine: Engine,
  target: Target,
  { task, temperature = 1 }: PredictorOptions,
): Backend {
  const labels = (task.labels ?? []).map(({ label }) => label)
  return {
    worker,
    window: 256,
    load: () => worker.call('open', { engine, trained: target.trained, labels, ...templateSettingsOfTarget(target) }),
    async predict(prompt, signal) {
      const choice = await worker.call('classify', prompt, { signal })
      if ('refused' in choice) return choice
      const { label, log_probabilities } = choice
      const confidence = confidenceAt(log_probabilities, temperature)
      return { reply: { role: 'assistant', content: labels[label]! }, ended: true, log_probabilities, confidence }
    },
  }
}

function writingReplies(
  worker: WorkerOf<'completer'>,
  engine: Engine,
  target: Target,
  { reasons }: Habits,
  { task: { kind, schema, copied, max_tokens } }: PredictorOptions,
): Backend {
  const settings = {
    ...{ ...engine, ...samplerFiles(engine.model, target.trained), ...templateSettingsOfTarget(target) },
    adapter_reasons: reasons,
    // A dataset may describe its tools in the system prompt, or not at all.
    unlisted_calls: kind === 'tool_calls',
    ...(schema && { constraint: { type: 'schema', schema, copied } as const, close_early: true }),
  }
  return {
    worker,
    window: 4 * MAX_BATCHED_REPLIES,
    async load() {
      await worker.call('load', settings)
      // A schema that cannot be met fails here, once. Later it would look like a fault of every prompt.
      const prompt = { messages: [{ role: 'user', content: 'Question' } as const] }
      if (schema) await worker.call('complete', { ...settings, prompt, max_tokens: 1, close_early: false })
    },
    async predict(chat, signal) {
      const prompt = isRawText(target.run?.recipe.method)
        ? { text: chat.messages.map(({ content }) => content).join('') }
        : chat
      try {
        return predictionOf(await worker.call('complete', { ...settings, prompt, max_tokens }, { signal }))
      } catch (error) {
        const isRefused = error instanceof WhetstoneError && ['limit_exceeded', 'bad_request'].includes(error.code)
        if (isRefused) return { refused: error.message }
        throw error
      }
    },
  }
}

function predictionOf({ text, reasoning, tool_calls, finish_reason, log_probability }: Completion): Prediction {
  const reply: Message = {
    role: 'assistant',
    content: text,
    ...(reasoning !== '' && { reasoning_content: reasoning }),
    ...(tool_calls.length > 0 && { tool_calls: tool_calls.map((call) => ({ type: 'function', function: call })) }),
  }
  return { reply, ended: finish_reason !== 'length', confidence: Math.exp(log_probability) }
}
