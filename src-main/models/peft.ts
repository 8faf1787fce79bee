/** Adapters as folders, in the form that Hugging Face's PEFT loads. */
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { readRange } from '../formats/files'
import { readSafetensors, writeSafetensors } from '../formats/safetensors'
import type { Adapter, Factors } from './adapter'
import type { Blueprint } from './architectures/architecture'

const [CONFIG, WEIGHTS] = ['adapter_config.json', 'adapter_model.safetensors']

const modules: Record<string, string> = {
  attn_q: 'self_attn.q_proj',
  attn_k: 'self_attn.k_proj',
  attn_v: 'self_attn.v_proj',
  attn_output: 'self_attn.o_proj',
  ffn_gate: 'mlp.gate_proj',
  ffn_up: 'mlp.up_proj',
  ffn_down: 'mlp.down_proj',
}

function moduleOf(layer: string): string {
  const [, index, part] = layer.split('.')
  return `model.layers.${index}.${modules[part!]}`
}
const factorName = (layer: string, factor: 'A' | 'B') => `base_model.model.${moduleOf(layer)}.lora_${factor}.weight`

/** Moves the rows of B between GGUF's order, in which the halves of each head alternate, and that of transformers. */
function reordered(b: Float32Array, rank: number, head: number | undefined, to: 'gguf' | 'peft'): Float32Array {
  if (!head) return b
  const result = new Float32Array(b.length)
  for (let row = 0; row < b.length / rank; row++) {
    const inHalves = row - (row % head) + ((row % head) >> 1) + (row % 2) * (head / 2)
    const [source, target] = to === 'peft' ? [row, inHalves] : [inHalves, row]
    result.set(b.subarray(source * rank, (source + 1) * rank), target * rank)
  }
  return result
}

/** `base` is what transformers would call the model. */
export async function writePeft(folder: string, { interleaved }: Blueprint, { alpha, layers }: Adapter, base: string) {
  const ranks = [...layers].map(([layer, { rank }]) => [moduleOf(layer), rank] as const)
  const r = ranks[0]![1]
  const config = {
    peft_type: 'LORA',
    task_type: 'CAUSAL_LM',
    base_model_name_or_path: base,
    r,
    rank_pattern: Object.fromEntries(ranks.filter(([, rank]) => rank !== r)),
    lora_alpha: alpha,
    target_modules: ranks.map(([name]) => name),
    inference_mode: true,
  }
  const tensors = [...layers].flatMap(([layer, { rank, a, b }]) => [
    { name: factorName(layer, 'A'), shape: [rank, a.length / rank], values: () => a },
    {
      name: factorName(layer, 'B'),
      shape: [b.length / rank, rank],
      values: () => reordered(b, rank, interleaved.get(layer), 'peft'),
    },
  ])
  await mkdir(folder, { recursive: true })
  await writeFile(join(folder, CONFIG), `${JSON.stringify(config, null, 2)}\n`)
  await writeSafetensors(join(folder, WEIGHTS), tensors, { format: 'pt' })
}

/** Reads what `writePeft` wrote. */
export async function readPeft(folder: string, { adaptable, interleaved }: Blueprint): Promise<Adapter> {
  const { lora_alpha } = JSON.parse(await readFile(join(folder, CONFIG), 'utf8')) as { lora_alpha: number }
  const stored = new Map((await readSafetensors(join(folder, WEIGHTS))).map((tensor) => [tensor.name, tensor]))
  const layers = new Map<string, Factors>()
  for (const layer of adaptable) {
    const [a, b] = [stored.get(factorName(layer, 'A')), stored.get(factorName(layer, 'B'))]
    if (!a || !b) continue
    const values = async ({ path, offset, bytes }: typeof a) =>
      new Float32Array((await readRange(path, offset, bytes)).buffer)
    const rank = a.shape[0]!
    layers.set(layer, { rank, a: await values(a), b: reordered(await values(b), rank, interleaved.get(layer), 'gguf') })
  }
  return { alpha: lora_alpha, layers }
}
