/** Finds the mmproj that goes with a GGUF file on this computer. */
import { readdir } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { type Gguf, readGguf, readGgufPart } from '../../formats/gguf'
import { isModelFile } from '../../hub/choose-gguf'
import { familyName, sortMmprojs } from '../../hub/choose-mmproj'
import { projectorsInOllama } from '../../hub/local-caches'
import { checkFit } from '../../models/vision/fit'

/** In a folder of more models than this, an mmproj is used only if it bears the model's name. */
const MAX_RIVALS = 50

/** Why the file is not an mmproj that can be used with this model, or undefined if it is. */
async function faultOf(path: string, model: Gguf): Promise<unknown> {
  try {
    checkFit(await readGguf(path), model)
    return undefined
  } catch (error) {
    return error
  }
}

/** The first of the other models that the mmproj would fit too. */
async function rivalFor(mmproj: string, others: string[]): Promise<string | undefined> {
  if (others.length > MAX_RIVALS) return others[0]
  for (const other of others) {
    const header = await readGgufPart(other).catch(() => undefined)
    if (header && !(await faultOf(mmproj, header))) return other
  }
  return undefined
}

/**
 * `path` is where the user keeps the model, and `model` is its header in llama.cpp's form. Any two models of one size
 * and family fit each other's mmproj, so fitting is not enough. The file must also bear the model's name, or bear none
 * and fit no other model in the folder. Where there is a file that cannot be used, this throws, with `hint`.
 */
export async function mmprojBeside(path: string, model: Gguf, hint: string): Promise<string | undefined> {
  const folder = dirname(path)
  const paths = (await readdir(folder).catch(() => [])).map((name) => join(folder, name))
  const { named, unnamed, others } = sortMmprojs(path, paths)
  const otherModels = paths.filter((each) => isModelFile(basename(each)) && familyName(each) !== familyName(path))
  const doubt = (message: string) => new WhetstoneError('no_mmproj', message, hint)

  const faults: unknown[] = []
  for (const candidate of [...(await projectorsInOllama(path)), ...named]) {
    const fault = await faultOf(candidate, model)
    if (!fault) return candidate
    faults.push(fault)
  }
  for (const candidate of unnamed) {
    const fault = await faultOf(candidate, model)
    const rival = !fault && (await rivalFor(candidate, otherModels))
    if (!fault && !rival) return candidate
    if (rival) faults.push(doubt(`${basename(candidate)} fits both this model and ${basename(rival)}.`))
    else if (otherModels.length === 0) faults.push(fault)
  }
  if (faults.length > 0) throw faults[0]
  for (const candidate of others) {
    const hasOwner = otherModels.some((other) => familyName(other) === familyName(candidate))
    if (!hasOwner && !(await faultOf(candidate, model)))
      throw doubt(`${basename(candidate)} fits this model, but is named for another.`)
  }
  return undefined
}
