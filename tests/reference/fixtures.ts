import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { readRange } from '../../src-main/formats/files'
import { readSafetensors } from '../../src-main/formats/safetensors'
import { Lora } from '../../src-main/models/adapters/lora'
import type { LanguageModel } from '../../src-main/models/language-model'
import type { Example } from '../../src-main/tokenization/token-file'

export const fixture = (name: string) => resolve(import.meta.dirname, '../fixtures/reference', name)
export const readJson = (name: string) => JSON.parse(readFileSync(fixture(name), 'utf8'))

export async function readValues(name: string) {
  const values = new Map<string, Float32Array>()
  for (const { path, name: tensor, offset, bytes } of await readSafetensors(fixture(name))) {
    values.set(tensor, new Float32Array((await readRange(path, offset, bytes)).buffer))
  }
  return values
}

export function toExamples(written: { tokens: number[]; trained: number[] }[]): Example[] {
  return written.map((one) => ({ ...one, tokens: Int32Array.from(one.tokens), trained: Uint8Array.from(one.trained) }))
}

export const job = readJson('job.json')
export const recordedAdapter = await readValues('adapter.safetensors')

export function recordedLora(model: LanguageModel): Lora {
  const layers = [...model.spec.adaptable.keys()].map((layer) => {
    const [a, b] = [recordedAdapter.get(`${layer}.lora_a`)!, recordedAdapter.get(`${layer}.lora_b`)!]
    return [layer, { a, b, rank: a.length / model.spec.shapes.get(layer)![0]! }] as const
  })
  return new Lora(model, { alpha: job.alpha, layers: new Map(layers) })
}
