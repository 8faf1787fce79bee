/** The decoder of Qwen3.5 and its successors, without experts. */
import { SILU } from '../../../tensor/activations'
import { mlp } from '../../layers/mlp'
import { settingsOf } from '../../layers/settings'
import type { Family } from '../family'
import { planQwen35 } from './plan'
import { readQwen35 } from './read'

const architecture = 'qwen35'

export const qwen35: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec(gguf) {
    const setting = settingsOf(gguf)
    const [width, inner] = [setting('embedding_length'), setting('feed_forward_length')]
    return readQwen35(gguf, mlp({ width, inner, activation: SILU }))
  },
  huggingFace: [
    {
      modelType: 'qwen3_5_text',
      className: 'Qwen3_5ForCausalLM',
      wrappers: [
        { modelType: 'qwen3_5', className: 'Qwen3_5ForConditionalGeneration' },
        { modelType: 'minicpmv4_6', className: 'MiniCPMV4_6ForConditionalGeneration' },
      ],
      plan: (fields) => planQwen35(fields, { architecture, feedForward: (planner) => planner.mlp() }),
    },
  ],
}
