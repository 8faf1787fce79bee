/** The feed-forward half of a layer: one gated MLP, or a mixture of experts. */
import type { Gguf } from '../../formats/gguf'
import { GELU, SILU } from '../../tensor/activations'
import type { Tensor } from '../../tensor/tensor'
import type { Pass, Route } from '../model-spec'
import { mix } from './experts'
import { damaged, settingsOf, UnsupportedFeature } from './settings'
import type { Traits } from './traits'

interface FeedForward {
  /** The shapes of one layer's weights, by the `<part>` of `blk.<n>.<part>.weight`. LoRA adapts only `linears`. */
  linears: Record<string, number[]>
  routers: Record<string, number[]>
  /** The floats of activations that it keeps for the backward pass, for each token. */
  activationFloats: number
  experts?: { count: number; used: number }
  apply(pass: Pass, name: (part: string) => string, input: Tensor, route: Route | undefined): Tensor
}

export function feedForward(gguf: Gguf, traits: Traits, width: number): FeedForward {
  const setting = settingsOf(gguf)
  const block = (suffix: string, inner: number, ...stack: number[]) => ({
    [`ffn_gate${suffix}`]: [width, inner, ...stack],
    [`ffn_up${suffix}`]: [width, inner, ...stack],
    [`ffn_down${suffix}`]: [inner, width, ...stack],
  })
  function gated({ ops, linear }: Pass, name: (part: string) => string, input: Tensor, groups?: Int32Array): Tensor {
    const through = (part: string, rows: Tensor) => linear(name(part), rows, groups)
    return through(
      'ffn_down',
      ops.gate({ swiglu: SILU, geglu: GELU }[traits.gate], through('ffn_gate', input), through('ffn_up', input)),
    )
  }

  if (!traits.experts) {
    if (gguf.number(`${gguf.string('general.architecture')}.expert_count`))
      throw new UnsupportedFeature("a mixture of experts that is not Qwen's")
    const inner = setting('feed_forward_length')
    const apply: FeedForward['apply'] = (pass, name, input) => gated(pass, name, input)
    return { linears: block('', inner), routers: {}, activationFloats: 2 * inner, apply }
  }

  const { shared, renormalises } = traits.experts
  const [count, used] = [setting('expert_count'), setting('expert_used_count')]
  if (used > count) throw damaged(gguf, `it uses ${used} of its ${count} experts`)
  // Older files omit the experts' sizes, so these fall back to llama.cpp's defaults.
  const dense = setting('feed_forward_length')
  const inner = setting('expert_feed_forward_length', Math.floor(dense / used))
  const sharedInner = shared ? setting('expert_shared_feed_forward_length', dense) : 0
  return {
    linears: { ...block('_exps', inner, count), ...(shared && block('_shexp', sharedInner)) },
    routers: { ffn_gate_inp: [width, count], ...(shared && { ffn_gate_inp_shexp: [width, 1] }) },
    activationFloats: 2 * used * (inner + width) + 2 * sharedInner,
    experts: { count, used },
    apply(pass, name, input, route) {
      const { ops, linear } = pass
      const experts = (rows: Tensor) => gated(pass, (part) => name(`${part}_exps`), rows, route!.groups)
      const scores = linear(name('ffn_gate_inp'), input)
      const mixed = mix(pass, { input, scores, route: route!, renormalises, experts })
      if (!shared) return mixed
      const common = gated(pass, (part) => name(`${part}_shexp`), input)
      return ops.add(mixed, ops.weigh(common, ops.sigmoid(linear(name('ffn_gate_inp_shexp'), input))))
    },
  }
}
