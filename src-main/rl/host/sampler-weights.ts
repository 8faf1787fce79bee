/**
 * llama.cpp rounds activations to 8 bits before it multiplies them by quantized weights, which the trainer does not. On
 * the same weights unpacked to f16, the two agree some twenty times as closely.
 */
import { join } from 'node:path'
import { specOfKind } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import { GgmlType } from '../../formats/ggml-types'
import { readGguf } from '../../formats/gguf'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { scratchFolder } from '../../runtime/scratch'

/** Up to here the copy is about a gigabyte. */
const SMALL_PARAMETERS = 600e6

/** The path of the file that samplers load for `model`. Disposing of it deletes any copy. */
export async function samplerWeights(
  { home, supervisor }: Context,
  { method, sampler_weights }: Recipe,
  model: string,
  signal: AbortSignal,
): Promise<{ path: string } & AsyncDisposable> {
  const matrices = [...(await readGguf(model)).tensors.values()].filter(({ shape }) => (shape[1] ?? 1) > 1)
  const parameters = matrices.reduce((total, { shape }) => total + shape.reduce((size, length) => size * length), 0)
  // A model of fewer than 8 bits was chosen for its speed, which an f16 copy would lose.
  const suits =
    specOfKind('rl', method).usesSampledLogProbabilities &&
    parameters <= SMALL_PARAMETERS &&
    matrices.every(({ type }) => type === GgmlType.Q8_0)
  if (sampler_weights === 'auto' ? !suits : sampler_weights === 'stored') {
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
