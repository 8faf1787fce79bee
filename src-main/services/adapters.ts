/** Adapters that were made elsewhere: a GGUF file, or a folder of PEFT's. */
import { existsSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import type { Model } from '../contract/model'
import { writeAtomically } from '../formats/atomic'
import { readGguf } from '../formats/gguf'
import { sha256OfJson } from '../formats/sha256'
import type { Adapter } from '../models/adapters/adapter'
import { readAdapter, writeAdapter } from '../models/adapters/adapter-file'
import { PEFT_FILES, readPeft } from '../models/adapters/peft'
import { readModelSpec } from '../models/supported'
import type { Context } from '../runtime/context'

/** Either file of a PEFT folder stands for the folder. */
function peftFolder(path: string): string | undefined {
  if (statSync(path).isDirectory()) return path
  return PEFT_FILES.some((name) => name === basename(path)) ? dirname(path) : undefined
}

/** Checks an adapter against a model, and writes it to `out` as GGUF. */
export async function importAdapter(path: string, model: Model, out: string): Promise<Adapter> {
  const base = { architecture: model.architecture, spec: readModelSpec(await readGguf(model.path)) }
  const folder = peftFolder(path)
  const adapter = await (folder ? readPeft(folder, base.spec) : readAdapter(path, base))
  await writeAtomically(out, (temporary) => writeAdapter(temporary, base, adapter))
  return adapter
}

/** The path of a checked copy. It stays the same while the adapter does, so a chat keeps its model loaded. */
export async function checkedAdapter({ home }: Context, typed: string, model: Model): Promise<string> {
  const path = resolve(typed)
  const folder = peftFolder(path)
  const stamps = (folder ? PEFT_FILES.map((name) => join(folder, name)) : [path]).map((file) => {
    const stats = statSync(file, { throwIfNoEntry: false })
    return [file, stats?.size, stats?.ctimeMs]
  })
  const key = sha256OfJson([model.sha256, stamps])
  const copy = join(home.scratch, `adapter-${key.slice(0, 24)}.gguf`)
  if (!existsSync(copy)) await importAdapter(path, model, copy)
  return copy
}
