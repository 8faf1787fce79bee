/** Gated DeltaNet: a short convolution, the gated delta rule, and a gated norm of each head's output. */
import { SILU } from '../../../tensor/activations'
import type { LayerPlanner } from '../../convert/layer-planner'
import type { PlannedTensor } from '../../convert/plan'
import { adaptable, type Block, type LayerWeights } from '../../layers/block'
import { withHistory } from '../../layers/history'

export interface DeltaNetSizes {
  width: number
  /** The heads of the values. They share the `keyHeads` heads of the queries and keys. */
  heads: number
  keyHeads: number
  /** The size of every head. */
  size: number
  taps: number
}

/** Each head's factor of its log decay. It must stay negative or the state would grow, so it is never trained. */
export const DECAY_RATES = 'ssm_a'

/**
 * In transformers, the value heads that share a key head are neighbours. In GGUF, value head h has key head h mod
 * `keyHeads`. Each order gives the index in transformers of each index in GGUF: for a number of each head, for the
 * values, and for the queries, keys and values together.
 */
function ordersOf({ heads, keyHeads, size }: DeltaNetSizes) {
  const sharing = heads / keyHeads
  const byHead = new Int32Array(heads).map((_, head) => (head % keyHeads) * sharing + Math.floor(head / keyHeads))
  const values = new Int32Array(heads * size).map((_, row) => byHead[Math.floor(row / size)]! * size + (row % size))
  const first = 2 * keyHeads * size
  const mixed = new Int32Array(first + values.length).map((_, row) =>
    row < first ? row : first + values[row - first]!,
  )
  return { byHead, values, mixed }
}

/** The matrices that read the layer's input, with their names in GGUF and in transformers. */
function inputMatrices({ byHead, values, mixed }: ReturnType<typeof ordersOf>) {
  return [
    { part: 'attn_qkv', module: 'linear_attn.in_proj_qkv', order: mixed },
    { part: 'attn_gate', module: 'linear_attn.in_proj_z', order: values },
    { part: 'ssm_alpha', module: 'linear_attn.in_proj_a', order: byHead },
    { part: 'ssm_beta', module: 'linear_attn.in_proj_b', order: byHead },
  ]
}

const OUTPUT_MODULE = 'linear_attn.out_proj'

export function deltaNet(sizes: DeltaNetSizes, epsilon: number): Block {
  const { width, heads, keyHeads, size, taps } = sizes
  const orders = ordersOf(sizes)
  const [inner, channels, stateFloats] = [heads * size, orders.mixed.length, heads * size * size]
  const weights: LayerWeights = {
    'ssm_conv1d.weight': { shape: [taps, channels] },
    'ssm_dt.bias': { shape: [heads] },
    [DECAY_RATES]: { shape: [heads] },
    'ssm_norm.weight': { shape: [size] },
  }
  for (const { part, module, order } of inputMatrices(orders))
    weights[`${part}.weight`] = adaptable([width, order.length], 'linear_attn', module, { outputOrder: order })
  weights['ssm_out.weight'] = adaptable([inner, width], 'linear_attn', OUTPUT_MODULE, { inputOrder: orders.values })

  return {
    kind: 'Gated DeltaNet',
    weights,
    activationFloats: 2 * channels + 3 * inner,
    stateFloats: stateFloats + (taps - 1) * channels,
    apply(pass, input) {
      const { ops, own, project } = pass
      const mixed = withHistory(pass, project('attn_qkv', input), taps - 1, (rows, tree) =>
        ops.convolve({ input: rows, weight: own('ssm_conv1d.weight'), tree, form: 'silu' }),
      )
      const timeSteps = ops.softplus(ops.bias(project('ssm_alpha', input), own('ssm_dt.bias')))
      const logDecay = ops.multiply(timeSteps, own(DECAY_RATES))
      const strength = ops.sigmoid(project('ssm_beta', input))
      const states = pass.states(`blk.${pass.index}.delta`, stateFloats)
      const read = ops.deltaRule({ mixed, logDecay, strength, keyHeads, tree: pass.tree }, states)
      const normed = ops.rmsNorm(ops.reshape(read, [size, -1]), own('ssm_norm.weight'), epsilon)
      return project('ssm_out', ops.gate(SILU, project('attn_gate', input), ops.reshape(normed, [inner, -1])))
    },
  }
}

export function planDeltaNet({ tensor, weight }: LayerPlanner, sizes: DeltaNetSizes): PlannedTensor[] {
  const { width, heads, size, taps } = sizes
  const orders = ordersOf(sizes)
  const { byHead, values, mixed } = orders
  return [
    ...inputMatrices(orders).map(({ part, module, order }) =>
      weight(module, part, [order.length, width], { rowOrder: order }),
    ),
    weight('linear_attn.conv1d', 'ssm_conv1d', [mixed.length, 1, taps], {
      rowOrder: mixed,
      reshaped: [mixed.length, taps],
      isWide: true,
    }),
    tensor('linear_attn.dt_bias', 'ssm_dt.bias', [heads], { rowOrder: byHead }),
    tensor('linear_attn.A_log', DECAY_RATES, [heads], { rowOrder: byHead, map: (value) => -Math.exp(value) }),
    // Unlike the model's other norms, this one is not stored as an offset from 1.
    weight('linear_attn.norm', 'ssm_norm', [size]),
    weight(OUTPUT_MODULE, 'ssm_out', [width, values.length], { columnOrder: values }),
  ]
}
