import { cpSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { afterAll } from 'vitest'
import type { Quant } from '../../src-main/contract/model'
import { convert } from '../../src-main/models/convert/convert'

/** A random two-layer Llama, as a Hugging Face folder. */
export const TINY_LLAMA = resolve(import.meta.dirname, '../fixtures/tiny-llama')

/** The other tiny models. Each is named after its architecture, with a suffix if that has several. */
export const TINY_MODELS = readdirSync(resolve(TINY_LLAMA, '../architectures'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name)

const converted = new Map<string, Promise<string>>()
let folder: string | undefined
let latest: Promise<unknown> = Promise.resolve()

afterAll(() => {
  if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
})

/** Assembles a family's tiny Hugging Face folder in `out`, from its fixture and the tiny Llama's tokenizer. */
export function tinyFolder(architecture: string, out: string): string {
  for (const from of [TINY_LLAMA, resolve(TINY_LLAMA, '../architectures', architecture)])
    cpSync(from, out, { recursive: true })
  return out
}

/** The path of the tiny model as a GGUF file. It is shared by the tests of a file, so copy it before changing it. */
export function tinyModel(quant: Quant = 'f32', architecture = 'llama'): Promise<string> {
  const name = `tiny-${architecture}-${quant}`
  if (!converted.has(name)) {
    folder ??= realpathSync(mkdtempSync(join(tmpdir(), 'whetstone-tiny-')))
    const out = join(folder, `${name}.gguf`)
    const source = architecture === 'llama' ? TINY_LLAMA : tinyFolder(architecture, join(folder, name))
    // Conversions are chained, because the quantizer can run only one at a time.
    latest = latest.then(() => convert({ source, quant, out, threads: 1 }))
    converted.set(
      name,
      latest.then(() => out),
    )
  }
  return converted.get(name)!
}
