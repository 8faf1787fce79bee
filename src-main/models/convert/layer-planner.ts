/** The pieces from which a family plans the conversion of a layer. Their names are relative to the layer. */
import type { PlannedTensor } from './plan'
import { interleavedRows } from './row-order'

export interface LayerSizes {
  width: number
  inner: number
  heads: number
  kvHeads: number
  headSize: number
}

/** How a tensor changes on its way to GGUF. */
type Changes = Omit<PlannedTensor, 'from' | 'to' | 'shape'>

interface AttentionOptions extends Partial<Pick<LayerSizes, 'heads' | 'kvHeads' | 'headSize'>> {
  /** Whether the query, key and value projections have biases. */
  biases?: boolean | undefined
  /** The output projection's module. The default is `o_proj`. */
  outputModule?: string
}

interface MlpOptions {
  inner?: number
  /** The default is `mlp`. */
  module?: string
  /** The names of its matrices within the module. The defaults are `gate_proj`, `up_proj` and `down_proj`. */
  names?: Record<'gate' | 'up' | 'down', string>
  /** Follows each matrix's name in GGUF, as in `ffn_up_shexp`. */
  suffix?: string
}

export type LayerPlanner = ReturnType<typeof layerPlanner>

/** Plans the tensor `<from>.weight` as `<to>.weight`. */
export function weightOf(from: string, to: string, shape: number[], changes?: Changes): PlannedTensor {
  return { from: `${from}.weight`, to: `${to}.weight`, shape, ...changes }
}

export function normOf(from: string, to: string, size: number, offset?: number): PlannedTensor {
  return weightOf(from, to, [size], offset ? { map: (value) => value + offset } : {})
}

export function layerPlanner(index: number, sizes: LayerSizes, family: { interleaves?: boolean; normOffset?: number }) {
  const { width } = sizes
  const [source, target] = [`model.layers.${index}`, `blk.${index}`]

  /** Any tensor, by its whole names within the layer. */
  const tensor = (from: string, to: string, shape: number[], changes?: Changes): PlannedTensor => ({
    ...{ from: `${source}.${from}`, to: `${target}.${to}`, shape },
    ...changes,
  })
  const weight = (from: string, to: string, shape: number[], changes?: Changes) =>
    tensor(`${from}.weight`, `${to}.weight`, shape, changes)
  const norm = (from: string, to: string, size = width) =>
    normOf(`${source}.${from}`, `${target}.${to}`, size, family.normOffset)
  /** A router stays in F32, because rounding can change which experts it picks. */
  const router = (from: string, to: string, count: number) => weight(from, to, [count, width], { isWide: true })

  function attention(options: AttentionOptions = {}): PlannedTensor[] {
    const { heads, kvHeads, headSize, biases, outputModule = 'o_proj' } = { ...sizes, ...options }
    const projections = Object.entries({ q: heads, k: kvHeads, v: kvHeads }).map(([part, count]) => ({
      ...{ from: `self_attn.${part}_proj`, to: `attn_${part}`, rows: count * headSize },
      rowOrder: family.interleaves && part !== 'v' ? interleavedRows(count * headSize, headSize) : undefined,
    }))
    return [
      ...projections.map(({ from, to, rows, rowOrder }) => weight(from, to, [rows, width], { rowOrder })),
      weight(`self_attn.${outputModule}`, 'attn_output', [width, heads * headSize]),
      ...(biases ? projections : []).map(({ from, to, rows, rowOrder }) =>
        tensor(`${from}.bias`, `${to}.bias`, [rows], { rowOrder }),
      ),
    ]
  }

  function mlp({ inner = sizes.inner, module = 'mlp', names, suffix = '' }: MlpOptions = {}): PlannedTensor[] {
    return (['gate', 'up', 'down'] as const).map((part) => {
      const shape = part === 'down' ? [width, inner] : [inner, width]
      return weight(`${module}.${names?.[part] ?? `${part}_proj`}`, `ffn_${part}${suffix}`, shape)
    })
  }

  /** A router, `<module>.gate`, and the MLPs `<module>.experts.<n>`, which GGUF stacks. */
  function experts(count: number, { module = 'mlp', ...options }: MlpOptions): PlannedTensor[] {
    const each = (_: unknown, expert: number) =>
      mlp({ ...options, module: `${module}.experts.${expert}`, suffix: '_exps' })
    return [router(`${module}.gate`, 'ffn_gate_inp', count), ...Array.from({ length: count }, each).flat()]
  }

  /** Qwen's expert that every token goes through, and the gate of its output. */
  const sharedExpert = (inner: number) => [
    router('mlp.shared_expert_gate', 'ffn_gate_inp_shexp', 1),
    ...mlp({ module: 'mlp.shared_expert', suffix: '_shexp', inner }),
  ]

  return { index, sizes, tensor, weight, norm, router, attention, mlp, experts, sharedExpert }
}
