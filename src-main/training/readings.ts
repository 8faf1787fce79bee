/** What an objective can read from a model. Each reading gives an array for each example, and has a gradient. */
import { emptyTopTokens, sliceTopTokens, type TopTokens } from '../formats/top-tokens'
import type { Forward, LanguageModel } from '../models/language-model'
import type { Operations } from '../tensor/operations'
import type { Tensor } from '../tensor/tensor'
import type { Example } from '../tokenization/token-file'
import type { Pack } from './packing'

interface Reader {
  /** Changes an example before it is packed, so that its trained tokens mark the places to read. */
  mark?: (example: Example) => Example
  read(model: LanguageModel, ops: Operations, pack: Pack, how: Forward): Promise<Tensor>
}

/** A place is read when the token after it is trained, so this appends a trained token. The model never sees it. */
function markLastToken({ tokens }: Example): Example {
  return { tokens: Int32Array.from([...tokens, 0]), trained: new Uint8Array(tokens.length + 1).fill(1, -1) }
}

/** Joins the teacher's distributions of a pack's examples, in the order of its places. */
function teacherTargets({ examples, spans, places }: Pack): TopTokens {
  const joined = emptyTopTokens(places.length)
  examples.forEach(({ teacher }, index) => {
    if (!teacher) throw new Error('The teacher has not read this example.')
    const part = sliceTopTokens(joined, spans[index]!.start, spans[index]!.length)
    part.tokens.set(teacher.tokens)
    part.logProbabilities.set(teacher.logProbabilities)
  })
  return joined
}

const readHead: Reader['read'] = (model, ops, pack, how) => model.values(ops, pack, how)

const table = {
  /** The log-probability of each trained token. */
  logProbabilities: { read: (model, ops, pack, how) => model.logProbabilities(ops, pack, how) },
  /** At each trained token, the KL divergence from the teacher over its top k tokens and the rest, negated. */
  topK: {
    read: (model, ops, pack, how) => model.logProbabilities(ops, { ...pack, targets: teacherTargets(pack) }, how),
  },
  /** The head's output just before each trained token, which is a critic's value of the state that it is chosen in. */
  values: { read: readHead },
  /** The head's output at the example's last token, which is a reward model's score. */
  score: { mark: markLastToken, read: readHead },
} satisfies Record<string, Reader>

export type Reading = keyof typeof table
export const readers: Record<Reading, Reader> = table
