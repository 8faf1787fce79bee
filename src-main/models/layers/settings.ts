import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Gguf } from '../../formats/gguf'

export function damaged(gguf: Gguf, fault: string): WhetstoneError {
  return new WhetstoneError(
    'bad_model',
    `${basename(gguf.path)} is not a whole model: ${fault}.`,
    'Download or convert it again.',
  )
}

/**
 * Thrown for a valid model that has something Whetstone cannot train. Its message is a noun phrase. `readModelSpec`
 * turns it into the user's error, whose hint lists the families: the layers cannot import the registry that uses them.
 */
export class UnsupportedFeature extends Error {}

/**
 * Returns a reader of the hyperparameters under `<architecture>.<key>`. It refuses a value that is not positive. A file
 * may list a value for each layer, and they must then be equal.
 */
export function settingsOf(gguf: Gguf): (key: string, fallback?: number) => number {
  const architecture = gguf.string('general.architecture')
  return (key, fallback) => {
    const name = `${architecture}.${key}`
    const values = gguf.length(name) === undefined ? [gguf.number(name)] : [...new Set(gguf.numbers(name))]
    if (values.length > 1) throw new UnsupportedFeature(`layers that differ in ${name}`)
    const value = values[0] ?? fallback
    if (value !== undefined && value > 0 && Number.isFinite(value)) return value
    throw damaged(gguf, `its ${name} is ${value ?? 'missing'}`)
  }
}

/** Reads a count that a file gives once for all layers, or as a list with one for each. A layer's count may be 0. */
export function countOfEachLayer(gguf: Gguf, key: string, fallback?: number): number[] {
  const setting = settingsOf(gguf)
  const [name, layers] = [`${gguf.string('general.architecture')}.${key}`, setting('block_count')]
  if (layers > gguf.tensors.size) throw damaged(gguf, `it has too few tensors for ${layers} layers`)
  if (gguf.length(name) === undefined) return Array.from({ length: layers }, () => setting(key, fallback))
  const counts = [...gguf.numbers(name)!]
  if (counts.length === layers && counts.every((count) => Number.isInteger(count) && count >= 0)) return counts
  throw damaged(gguf, `its ${name} is not a count for each of its ${layers} layers`)
}
