/**
 * Chooses the weights that samplers load. llama.cpp rounds activations to 8 bits before it multiplies them by quantized
 * weights, and the trainer does not. With the same weights dequantized to f16, their log-probabilities agree about
 * twenty times more closely.
 */
import { join } from 'node:path'
import { specOfKind } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import { GgmlType } from '../../formats/ggml-types'
import { readGguf } from '../../formats/gguf'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { scratchFolder } from '../../runtime/scratch'

/** The largest model that `auto` copies to f16. The copy is then about a gigabyte. */
const MAX_COPIED_PARAMETERS = 600e6

/** Returns the path of the file that samplers load for `model`. Disposing of the result deletes any f16 copy. */
export async function samplerWeights(
  { home, supervisor }: Context,
  { method, sampler_weights }: Recipe,
  model: string,
  signal: AbortSignal,
): Promise<{ path: string } & AsyncDisposable> {
  const matrices = [...(await readGguf(model)).tensors.values()].filter(({ shape }) => (shape[1] ?? 1) > 1)
  const parameters = matrices.reduce((total, { shape }) => total + shape.reduce((size, length) => size * length), 0)
  // A model of fewer than 8 bits was chosen for its speed, which an f16 copy would lose.
  const benefitsFromF16 =
    specOfKind('rl', method).usesSampledLogProbabilities &&
    parameters <= MAX_COPIED_PARAMETERS &&
    matrices.every(({ type }) => type === GgmlType.Q8_0)
  if (sampler_weights === 'auto' ? !benefitsFromF16 : sampler_weights === 'stored') {
    return { path: model, [Symbol.asyncDispose]: () => Promise.resolve() }
  }

  checkFreeSpace(
    home.scratch,
    2 * parameters,
    "The samplers' copy of the model",
    'Free some space, or set `sampler_weights` to stored.',
  )
  const folder = await scratchFolder(home)
  try {
    const out = join(folder.path, 'unpacked.gguf')
    await using converter = supervisor.start('converter')
    await converter.call('unpack', { source: model, out, threads: supervisor.cores }, { signal })
    return { ...folder, path: out }
  } catch (error) {
    await folder[Symbol.asyncDispose]()
    throw error
  }
}
