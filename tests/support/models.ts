import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { afterAll } from 'vitest'
import type { Quant } from '../../src-main/contract/model'
import { convert } from '../../src-main/models/convert/convert'

/** A random two-layer Llama, as a Hugging Face folder. */
export const TINY_LLAMA = resolve(import.meta.dirname, '../fixtures/tiny-llama')

const converted = new Map<Quant, Promise<string>>()
let folder: string | undefined
let latest: Promise<unknown> = Promise.resolve()

afterAll(() => {
  if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
})

/** The path of the tiny model as a GGUF file. It is shared by the tests of a file, so copy it before changing it. */
export function tinyModel(quant: Quant = 'f32'): Promise<string> {
  if (!converted.has(quant)) {
    folder ??= realpathSync(mkdtempSync(join(tmpdir(), 'whetstone-tiny-')))
    const out = join(folder, `tiny-llama-${quant}.gguf`)
    // One at a time, as the quantizer requires.
    latest = latest.then(() => convert({ source: TINY_LLAMA, quant, out, threads: 1 }))
    converted.set(
      quant,
      latest.then(() => out),
    )
  }
  return converted.get(quant)!
}
