/** Imports LoRA adapters that were trained elsewhere, from a GGUF file or a PEFT folder. */
import { existsSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import type { LoraTarget } from '../contract/recipe'
import type { Model } from '../contract/model'
import { writeAtomically } from '../formats/atomic'
import { readGguf } from '../formats/gguf'
import { sha256OfJson } from '../formats/sha256'
import type { Adapter } from '../models/adapters/adapter'
import { readAdapter, writeAdapter } from '../models/adapters/adapter-file'
import { PEFT_FILES, readPeft } from '../models/adapters/peft'
import { targetsAmong } from '../models/adapters/targets'
import { readModelSpec } from '../models/supported'
import type { Context } from '../runtime/context'

/** The PEFT folder that `path` names, directly or through one of its two files. Undefined for any other file. */
function peftFolder(path: string): string | undefined {
  if (statSync(path).isDirectory()) return path
  return PEFT_FILES.some((name) => name === basename(path)) ? dirname(path) : undefined
}

/** Checks an adapter against a model, and writes it to `out` as GGUF. It may have a head only if `takesHead`. */
export async function importAdapter(
  path: string,
  model: Model,
  out: string,
  takesHead = false,
): Promise<Adapter & { targets: LoraTarget[] }> {
  const base = { architecture: model.architecture, spec: readModelSpec(await readGguf(model.path)) }
  const folder = peftFolder(path)
  const adapter = await (folder ? readPeft(folder, base.spec) : readAdapter(path, base))
  if (adapter.head && !takesHead) {
    const message = `${basename(path)} is a reward model, which scores replies and cannot write any.`
    throw new WhetstoneError(
      'bad_adapter',
      message,
      'Choose another adapter, or train it further with `method: reward`.',
    )
  }
  await writeAtomically(out, (temporary) => writeAdapter(temporary, base, adapter))
  return { ...adapter, targets: targetsAmong(base.spec, adapter.layers.keys()) }
}

/**
 * Returns the path of a validated GGUF copy of an adapter. The path is stable while the adapter's files are unchanged,
 * so a chat does not have to reload its model.
 */
export async function checkedAdapter({ home }: Context, input: string, model: Model): Promise<string> {
  const path = resolve(input)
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
