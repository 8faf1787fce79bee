/** Reads a Qwen3.5 model, in which most layers are Gated DeltaNet and the others are gated attention. */
import type { Gguf } from '../../../formats/gguf'
import { MAX_DELTA_SIZE } from '../../../tensor/delta-rule'
import { attention } from '../../layers/attention'
import type { Block } from '../../layers/block'
import { residualLayer } from '../../layers/residual'
import { damaged, settingsOf, UnsupportedFeature } from '../../layers/settings'
import { readSizes } from '../../layers/sizes'
import { stack } from '../../layers/stack'
import { readTaps } from '../../layers/taps'
import type { ModelSpec } from '../../model-spec'
import { readSections } from '../qwen/sections'
import { DECAY_RATES, deltaNet, type DeltaNetSizes } from './delta-net'

function readDeltaNetSizes(gguf: Gguf, width: number): DeltaNetSizes {
  const setting = settingsOf(gguf)
  // These keys were named for Mamba, and mean something else here.
  const [heads, keyHeads, size] = [setting('ssm.time_step_rank'), setting('ssm.group_count'), setting('ssm.state_size')]
  if (heads % keyHeads !== 0) throw damaged(gguf, `its ${heads} value heads do not divide among ${keyHeads} key heads`)
  if (size > MAX_DELTA_SIZE) throw new UnsupportedFeature(`linear attention with heads of ${size}`)
  if (setting('ssm.inner_size') !== heads * size)
    throw new UnsupportedFeature('linear attention whose keys and values differ in size')
  // The orders of the rows are built from these counts, so a false one must not reach them.
  if (![...gguf.tensors.values()].some(({ shape }) => shape[0] === heads * size))
    throw damaged(gguf, `it has no matrix for its ${heads} value heads`)
  return { width, heads, keyHeads, size, taps: readTaps(gguf, 'ssm.conv_kernel', 'ssm_conv1d.weight') }
}

/** Whether each layer is Gated DeltaNet. A file either says so outright, or gives the interval between the others. */
function recurrentLayers(gguf: Gguf, prefix: string, length: number): boolean[] {
  const stated = gguf.value(`${prefix}.attention.recurrent_layers`)?.value
  const interval = settingsOf(gguf)('full_attention_interval', 4)
  return Array.from({ length }, (_, index) =>
    Boolean(typeof stated === 'object' ? stated[index] : (stated ?? (index + 1) % interval)),
  )
}

export function readQwen35(gguf: Gguf, feedForward: Block): ModelSpec {
  const prefix = gguf.string('general.architecture')!
  const { layers: stored, width, heads, kvHeads, headSize, epsilon, vocabulary, rotation } = readSizes(gguf)
  const sections = readSections(gguf, rotation, 'interleaved')
  // The last layers of a file may be for multi-token prediction, which only drafts tokens for speculative decoding.
  const count = stored - (gguf.number(`${prefix}.nextn_predict_layers`) ?? 0)
  if (count < 1) throw damaged(gguf, 'all of its layers are for multi-token prediction')

  const recurrent = deltaNet(readDeltaNetSizes(gguf, width), epsilon)
  const attending = attention({
    ...{ width, heads, kvHeads, headSize, normEpsilon: epsilon, isGated: true },
    rotary: { ...rotation, pairs: 'halves', sections },
  })
  const layers = recurrentLayers(gguf, prefix, count).map((isRecurrent, index) =>
    residualLayer(index, {
      ...{ width, epsilon },
      mixer: { block: isRecurrent ? recurrent : attending, norm: 'attn_norm' },
      feedForward: { block: feedForward, norm: 'post_attention_norm' },
    }),
  )
  const spec = stack(gguf, layers, { width, vocabulary, epsilon })
  const layerOf = (name: string) => Number(/^blk\.(\d+)\./.exec(name)?.[1])
  return {
    ...spec,
    constants: [...spec.shapes.keys()].filter((name) => name.endsWith(`.${DECAY_RATES}`)),
    unused: [...gguf.tensors.keys()].filter((name) => layerOf(name) >= count && layerOf(name) < stored),
    hasMrope: true,
    // Every published size has a vision tower. A file that was converted here records whether its source had one.
    hasVision: true,
  }
}
