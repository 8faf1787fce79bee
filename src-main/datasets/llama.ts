/** Opens GGUF files with node-llama-cpp, which is slow to import and so is loaded only when a model is needed. */
import { basename } from 'node:path'
import type { Llama, LlamaModel } from 'node-llama-cpp'
import { WhetstoneError } from '../contract/errors'
import { type Gguf, readGguf } from '../formats/gguf'

/** llama.cpp says why something failed in its log alone. */
let firstLoggedError = ''

export async function openLlama(gpu: 'auto' | false): Promise<Llama> {
  try {
    const { getLlama, LlamaLogLevel } = await import('node-llama-cpp')
    return await getLlama({
      gpu,
      build: 'never',
      skipDownload: true,
      progressLogs: false,
      // Each context is told its threads, from the budget that all workers share.
      maxThreads: 0,
      logLevel: LlamaLogLevel.warn,
      logger(level, message) {
        if (level === LlamaLogLevel.error) firstLoggedError ||= message.trim()
        console.error(message.trimEnd())
      },
    })
  } catch (cause) {
    throw new WhetstoneError(
      'missing_component',
      `llama.cpp could not be started on this computer: ${(cause as Error).message}`,
      'Install Whetstone again, and run `whetstone doctor`.',
      { cause },
    )
  }
}

/** Runs `work`, and hands the reason for its failure to `explain`. */
export async function explainingFailure<Result>(
  work: () => Promise<Result>,
  explain: (reason: string) => WhetstoneError,
): Promise<Result> {
  firstLoggedError = ''
  try {
    return await work()
  } catch (error) {
    const { name, message } = error as Error
    const reason = firstLoggedError || message
    if (name === 'InsufficientMemoryError' || /too large for the available|failed to allocate/i.test(reason)) {
      const hint = 'Close other programs, or choose a smaller model.'
      throw new WhetstoneError('out_of_memory', 'There is not enough free memory for this model.', hint)
    }
    throw explain(reason)
  }
}

const headers = new WeakMap<LlamaModel, Gguf>()
export const headerOf = (model: LlamaModel) => headers.get(model)!

export async function loadModel(llama: Llama, path: string, { vocabOnly = false } = {}): Promise<LlamaModel> {
  // Our own reader says plainly what is wrong with a missing, cut-off or foreign file.
  const header = await readGguf(path)
  const model = await explainingFailure(
    () =>
      llama.loadModel({
        modelPath: path,
        ...(vocabOnly && { vocabOnly, gpuLayers: 0, ignoreMemorySafetyChecks: true }),
      }),
    (reason) =>
      new WhetstoneError(
        'bad_model',
        `llama.cpp could not load ${basename(path)}: ${reason}`,
        'Download or convert the model again, or choose another.',
      ),
  )
  headers.set(model, header)
  return model
}
