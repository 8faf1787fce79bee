/** Adapters as folders, in the form that Hugging Face's PEFT saves and loads. */
import { mkdir, writeFile } from 'node:fs/promises'
import { existsSync } from 'node:fs'
import { basename, join } from 'node:path'
import { z } from 'zod'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { readRange } from '../../formats/files'
import { toFloat32 } from '../../formats/floats'
import { readSafetensors, writeSafetensors } from '../../formats/safetensors'
import { readJson } from '../convert/folder'
import { OWN_CODE_MODULE } from '../convert/multimodal'
import type { Adaptable, ModelSpec } from '../model-spec'
import { type Adapter, type Factors, HEAD } from './adapter'
import { cutFactors, joinFactors } from './fused-factors'
import { parameterOf, savedModules, transposed } from './stacked-factors'

export const PEFT_FILES = ['adapter_config.json', 'adapter_model.safetensors'] as const
const [CONFIG, WEIGHTS] = PEFT_FILES

const HEAD_NAME = `base_model.model.${HEAD}`
const factorName = (module: string, factor: 'A' | 'B') => `base_model.model.${module}.lora_${factor}.weight`

/** Reorders the inputs of A and the outputs of B, between GGUF's order and transformers'. */
function reordered({ rank, a, b }: Factors, { inputOrder, outputOrder }: Adaptable, to: 'gguf' | 'peft'): Factors {
  function moved(values: Float32Array, inPeft: (inGguf: number) => number): Float32Array {
    if (to === 'gguf') return values.map((_, index) => values[inPeft(index)]!)
    const result = new Float32Array(values.length)
    values.forEach((value, index) => (result[inPeft(index)] = value))
    return result
  }
  const within = (order: Int32Array, index: number) => index - (index % order.length) + order[index % order.length]!
  return {
    rank,
    a: inputOrder ? moved(a, (index) => within(inputOrder, index)) : a,
    b: outputOrder ? moved(b, (index) => rank * within(outputOrder, Math.floor(index / rank)) + (index % rank)) : b,
  }
}

/** Joins the factors of the matrices that share a module, and lists them under the first one's name. */
function joinFused({ adaptable, shapes }: ModelSpec, layers: Adapter['layers']): [string, Factors][] {
  const holderOf = (layer: string) => parameterOf(adaptable.get(layer)!) ?? adaptable.get(layer)!.modules[0]
  return [...layers].flatMap(([layer, factors]) => {
    if (!adaptable.get(layer)!.fused) return [[layer, factors]]
    const group = [...layers.keys()].filter((other) => holderOf(other) === holderOf(layer))
    if (layer !== group[0]) return []
    const parts = group.map((part) => ({ ...layers.get(part)!, fused: adaptable.get(part)!.fused! }))
    return [[layer, joinFactors(parts, shapes.get(layer)![2])]]
  })
}

/**
 * Writes an adapter as a PEFT folder. `base` is the model's name or path for transformers. An adapter with a head is
 * one for sequence classification, with a single label.
 */
export async function writePeft(folder: string, spec: ModelSpec, { alpha, layers, head }: Adapter, base: string) {
  const isOwnCode = spec.textModule === OWN_CODE_MODULE
  const root = isOwnCode ? OWN_CODE_MODULE : spec.hasVision ? `model.${spec.textModule ?? 'language_model'}` : 'model'
  const adapted = [...spec.adaptable].filter(([layer]) => layers.has(layer)).map(([, place]) => place)
  // A stack of experts that is not `stacked` gives one module for each expert. transformers 5 fuses those experts'
  // matrices, and PEFT then fuses these factors as it loads them.
  const parts = joinFused(spec, layers).flatMap(([layer, factors]) => {
    const place = spec.adaptable.get(layer)!
    const { rank, a, b } = reordered(factors, place, 'peft')
    const count = place.stacked ? spec.shapes.get(layer)![2]! : 1
    const kind = place.stacked ? 'stack' : place.target === 'experts' ? 'expert' : 'linear'
    return savedModules(place, adapted).map((module, index, { length }) => {
      const own = (all: Float32Array) =>
        all.subarray((index * all.length) / length, ((index + 1) * all.length) / length)
      return {
        ...{ kind, rank, module: `${root}.${module}`, target: `${root}.${parameterOf(place) ?? module}` },
        ...{ columns: rank * count, a: own(a), b: transposed(own(b), count) },
      }
    })
  })
  const r = parts[0]!.rank
  const targetsOf = (wanted: string) => parts.filter(({ kind }) => kind === wanted).map(({ target }) => target)
  const [linears, experts, stacks] = [targetsOf('linear'), targetsOf('expert'), targetsOf('stack')]
  // PEFT matches fused experts only by the last part of their names, such as `up_proj`. That also matches the shared
  // expert, so it is excluded when it has no factors.
  const targets = [...linears, ...experts.map((module) => module.split('.').at(-1))]
  const isRoutedAlone = experts.length > 0 && !linears.some((module) => module.includes('.shared_expert.'))
  const config = {
    peft_type: 'LORA',
    task_type: isOwnCode ? null : head ? 'SEQ_CLS' : 'CAUSAL_LM',
    base_model_name_or_path: base,
    r,
    rank_pattern: Object.fromEntries(parts.filter(({ rank }) => rank !== r).map(({ target, rank }) => [target, rank])),
    lora_alpha: alpha,
    target_modules: [...new Set(targets)],
    ...(stacks.length > 0 && { target_parameters: stacks }),
    ...(isRoutedAlone && { exclude_modules: String.raw`.*\.shared_expert\..*` }),
    ...(head && { modules_to_save: ['score'] }),
    inference_mode: true,
  }
  const tensors = parts.flatMap(({ module, columns, a, b }) => [
    { name: factorName(module, 'A'), shape: [columns, a.length / columns], values: () => a },
    { name: factorName(module, 'B'), shape: [b.length / columns, columns], values: () => b },
  ])
  if (head) tensors.push({ name: HEAD_NAME, shape: [1, head.length], values: () => head })
  await mkdir(folder, { recursive: true })
  await writeFile(join(folder, CONFIG), `${JSON.stringify(config, null, 2)}\n`)
  await writeSafetensors(join(folder, WEIGHTS), tensors, { format: 'pt' })
}

const Config = z.looseObject({
  peft_type: z.string(),
  lora_alpha: z.number().positive().default(8),
  use_rslora: z.boolean().nullish(),
  target_parameters: z.array(z.string()).nullish(),
  init_lora_weights: z.union([z.boolean(), z.string()]).nullish(),
})
/** Each of these makes PEFT compute something other than W + (alpha / rank)·B·A. */
const VARIANTS = [
  'use_dora',
  'use_qalora',
  'alpha_pattern',
  'alora_invocation_tokens',
  'layer_replication',
  'fan_in_fan_out',
]
/** The values of `init_lora_weights` that leave the base weights unchanged. Others, such as PiSSA, alter them. */
const SAFE_INITIALISATIONS = ['gaussian', 'eva', 'orthogonal']

const isSet = (value: unknown) => (typeof value === 'object' && value ? Object.keys(value).length > 0 : Boolean(value))

/** Whether an entry of `target_parameters` names this stack of experts. */
const isNamedBy = (place: Adaptable, target: string) =>
  place.stacked && `.model.${parameterOf(place)}`.endsWith(`.${target}`.replace('.language_model.', '.'))

/** Reads an adapter. A tensor that does not fit the model is an error, and is never skipped. */
export async function readPeft(folder: string, spec: ModelSpec): Promise<Adapter> {
  const refusal = (fault: string, hint = 'Choose a plain LoRA adapter that was trained on this model.') =>
    new WhetstoneError('bad_adapter', `${basename(folder)} cannot be used with this model: ${fault}.`, hint)
  const config = await readJson(folder, CONFIG, Config).catch((error: unknown) => {
    throw toFailure(error).code === 'bad_model' ? refusal(toFailure(error).message.replace(/^.*?: |\.$/g, '')) : error
  })
  const absent = PEFT_FILES.find((name) => !existsSync(join(folder, name)))
  if (!config || absent) throw refusal(`it has no ${absent}`, 'Choose a folder that PEFT saved as safetensors.')
  if (config.peft_type !== 'LORA') throw refusal(`it is ${config.peft_type}, not LoRA`)
  const parameters = config.target_parameters ?? []
  const places = [...spec.adaptable.values()]
  const unknown = parameters.find((target) => !places.some((place) => isNamedBy(place, target)))
  if (unknown && places.some(({ stacked }) => stacked))
    throw refusal(`it adapts ${unknown}, which Whetstone cannot`, 'Choose an adapter that leaves that parameter alone.')
  if (unknown)
    throw refusal(
      'its experts were saved as joined matrices',
      'Convert it to GGUF, or use one with factors for each expert.',
    )
  const adapted = places.filter(
    (place) => !place.stacked || parameters.length === 0 || parameters.some((target) => isNamedBy(place, target)),
  )
  const variant = VARIANTS.find((key) => isSet(config[key]))
  if (variant) throw refusal(`it uses ${variant}`)
  const start = config.init_lora_weights
  if (typeof start === 'string' && !SAFE_INITIALISATIONS.includes(start))
    throw refusal(`it was started with ${start}, which changes the model under it`)

  // A vision model keeps its text layers under `language_model`, `text_model` or `llm`.
  const tensors = await readSafetensors(join(folder, WEIGHTS))
  const stored = new Map(
    tensors.map((tensor) => [tensor.name.replace(/\.(language_model|text_model|llm)\./, '.'), tensor]),
  )
  const unread = new Set(stored.keys())
  async function take(names: string[], shape: number[]): Promise<Float32Array> {
    const size = shape[0]! * shape[1]!
    const found = names.map((name) => {
      const tensor = stored.get(name)
      if (!tensor) throw refusal(`it has no tensor ${name}`)
      if (tensor.type === undefined) throw refusal(`${name} is stored as ${tensor.dtype}`)
      if (tensor.shape.join() !== shape.join() || size === 0)
        throw refusal(`${name} is ${tensor.shape.join('×')}, where the model needs ${shape.join('×')}`)
      unread.delete(name)
      return tensor
    })
    const values = new Float32Array(names.length * size)
    for (const [index, { type, path, offset, bytes }] of found.entries())
      values.set(toFloat32(type!, await readRange(path, offset, bytes)), index * size)
    if (!values.every(Number.isFinite)) throw refusal(`${names[0]} holds values that are not numbers`)
    return values
  }

  const layers = new Map<string, Factors>()
  const ranks = new Set<number>()
  for (const [layer, place] of spec.adaptable) {
    if (!adapted.includes(place)) continue
    const modules = savedModules(place, adapted)
    const names = (factor: 'A' | 'B') => modules.map((module) => factorName(`model.${module}`, factor))
    const columns = stored.get(names('A')[0]!)?.shape[0]
    if (columns === undefined) continue
    const [inputs, outputs, matrices] = spec.shapes.get(layer) as [number, number, number?]
    const count = place.stacked ? matrices! : 1
    const rank = Math.ceil(columns / count)
    const a = await take(names('A'), [rank * count, inputs])
    const savedB = await take(names('B'), [place.fused?.outputs ?? outputs, rank * count])
    const whole = { rank, a, b: transposed(savedB, savedB.length / count) }
    const factors = place.fused ? cutFactors(whole, place.fused, outputs, matrices) : whole
    if (factors) layers.set(layer, reordered(factors, place, 'gguf'))
    ranks.add(rank)
  }
  const head = stored.has(HEAD_NAME) && { head: await take([HEAD_NAME], [1, spec.width]) }
  const [stray] = unread
  if (stray) throw refusal(`there is no place for its tensor ${stray}`)
  const [rank, other] = ranks
  if (!rank) throw refusal('it has no tensors')
  if (config.use_rslora && other) throw refusal('it uses use_rslora with several ranks')
  // rsLoRA scales by alpha / √rank, which equals a plain LoRA whose alpha is √rank times larger.
  return { alpha: config.lora_alpha * (config.use_rslora ? Math.sqrt(rank) : 1), layers, ...head }
}
