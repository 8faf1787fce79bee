/** Writes the token file of a run's varied rows. */
import type { CopiedFields } from '../contract/copied-fields'
import type { TaskExample } from '../contract/task'
import { Random } from '../formats/random'
import { attempt, RowProblem } from '../formats/row-problem'
import type { Encoder } from '../tokenization/encoder'
import { type Example, TokenFile, writeTokenFile } from '../tokenization/token-file'
import type { Sides } from './task/run-task'
import { Variations } from './task/variations'
import { counted } from './task/wording'

/** How many variations of each row are made. A run of more passes than this, and one more, sees some again. */
const VARIATIONS = 5
/** The rows are held in memory. Data with more tokens than this is varied enough as it is. */
const MAX_TOKENS = 2_000_000

interface AugmentJob {
  encoder: Encoder
  maxLength: number
  trainOut: string
  variationsOut: string
}

/**
 * The file has one variation of each training row in turn, then a second of each, and so on. A row that cannot be varied
 * stands for itself. Returns a sentence for the user, or undefined if no row can be varied and no file was written.
 */
export async function augment(
  { data, isHeldOut, seed, signal }: Sides,
  copied: CopiedFields,
  { encoder, maxLength, trainOut, variationsOut }: AugmentJob,
): Promise<string | undefined> {
  using trained = TokenFile.open(trainOut)
  let tokens = 0
  for (let row = 0; row < trained.count; row++) tokens += trained.length(row)
  if (tokens > MAX_TOKENS) return undefined

  const examples: TaskExample[] = []
  let index = 0
  for await (const example of data.read(signal)) if (!isHeldOut(index++)) examples.push(example)
  // A conversation of several turns may have become several examples, which the rows would then not line up with.
  if (examples.length !== trained.count) return undefined
  const variations = new Variations(examples, copied)
  if (variations.count === 0) return undefined

  const random = new Random(seed, 'variations')
  function* varied(): Generator<Example> {
    for (let place = 0; place < VARIATIONS * trained.count; place++) {
      signal?.throwIfAborted()
      const row = variations.of(place % trained.count, random)
      const encoded = row && attempt(() => encoder.encode(row, maxLength))
      const isWhole = encoded && !(encoded instanceof RowProblem) && !encoded.truncated
      yield isWhole ? encoded.examples[0]! : trained.read(place % trained.count)
    }
  }
  await writeTokenFile(variationsOut, varied())
  return (
    `The answers copy values from their prompts. So ${counted(variations.count, 'row')} will be trained on once as written, ` +
    'and in the other passes with values from similar rows. Set `augment` to false to use them only as written.'
  )
}
