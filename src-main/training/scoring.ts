import { WhetstoneError } from '../contract/errors'
import type { Score } from '../contract/run'
import type { TokenFile } from '../datasets/token-file'
import type { LanguageModel } from '../models/language-model'
import type { Lora } from '../models/lora'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'
import { packLimits } from './language-learner'
import { crossEntropy } from './objectives'
import { microBatches, pack } from './packing'

/** Rows are read this many at a time, which is enough to fill micro-batches well. */
const WINDOW = 64

export interface ScoreOptions {
  lora?: Lora | undefined
  /** How many of the file's first rows to score. */
  rows?: number
  signal?: AbortSignal | undefined
  onRows?: (done: number, total: number) => void
}

/** The mean loss for each trained token of a file. */
export async function score(model: LanguageModel, file: TokenFile, options: ScoreOptions = {}): Promise<Score> {
  const { lora, rows = file.count, signal, onRows } = options
  let [loss, count, done] = [0, 0, 0]
  onRows?.(done, rows)
  while (done < rows) {
    const examples = Array.from({ length: Math.min(WINDOW, rows - done) }, (_, offset) => file.read(done + offset))
    for (const batch of microBatches(examples, packLimits(model))) {
      using graph = new Graph(model.device)
      const logProbabilities = model.logProbabilities(new Operations(graph), pack(batch), lora)
      const judged = crossEntropy(await graph.evaluate(logProbabilities, signal))
      loss += judged.loss
      count += judged.count
      done += batch.length
      onRows?.(done, rows)
    }
  }

  if (Number.isFinite(loss)) return { loss: loss / count, trained_tokens: count }
  throw lora
    ? new WhetstoneError(
        'diverged',
        'With this adapter the loss is not a finite number.',
        'Train again with a lower learning rate.',
      )
    : new WhetstoneError('bad_model', "The model's loss is not a finite number.", 'Download or convert it again.')
}
