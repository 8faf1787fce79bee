/** Opens GGUF files with node-llama-cpp, which is slow to import and so is loaded only for a chat. */
import type { Llama, LlamaModel, Token } from 'node-llama-cpp'
import { WhetstoneError } from '../contract/errors'
import { cannotLoad, type Tokenizer } from '../tokenization/tokenizer'

/** The first error logged since `explainingFailure` began. llama.cpp gives the reason for a failure only in its log. */
let firstLoggedError = ''

export async function openLlama(gpu: 'auto' | false): Promise<Llama> {
  try {
    const { getLlama, LlamaLogLevel } = await import('node-llama-cpp')
    return await getLlama({
      gpu,
      build: 'never',
      skipDownload: true,
      progressLogs: false,
      // No global limit: each context is given its own thread count, from the budget that all workers share.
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

/** Runs `work`. If it fails, throws an out-of-memory error, or else the error that `explain` makes of the reason. */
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

export function loadModel(llama: Llama, path: string): Promise<LlamaModel> {
  return explainingFailure(
    () => llama.loadModel({ modelPath: path }),
    (reason) => cannotLoad(path, reason),
  )
}

/**
 * Adapts a node-llama-cpp model's tokenizer. A chat cannot use `openTokenizer`, which would load the CPU build of
 * llama.cpp beside the build that node-llama-cpp has chosen, and that may be a GPU build.
 */
export function tokenizerOf(model: LlamaModel): Tokenizer {
  const { bos, eos, shouldPrependBosToken } = model.tokens
  return {
    bos,
    eos,
    addsBos: shouldPrependBosToken,
    attributes: (token) => model.getTokenAttributes(token as Token),
    endsText: (token) => model.isEogToken(token as Token),
    tokenize: (text) => model.tokenize(text),
    detokenize: (tokens) => model.detokenize(tokens as Token[], true),
  }
}
