/** What `fixtures/scripts/make_architectures.py` recorded from transformers and PEFT, for each tiny model. */
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { readSafetensors, writeSafetensors } from '../../src-main/formats/safetensors'
import { PEFT_FILES, readPeft } from '../../src-main/models/adapters/peft'
import { readGguf } from '../../src-main/formats/gguf'
import { readModelSpec } from '../../src-main/models/supported'
import { temporaryFolder } from '../support/app'
import { tinyModel } from '../support/models'
import { fixture, readValues } from './fixtures'

export const RECORDED_RECIPE = { batch_size: 1, epochs: 10, adam_beta1: 0.9, adam_beta2: 0.999, weight_decay: 0 }
export const RECORDED_RATE = 2e-3

/** The adapter and its gradient are stored under PEFT's own names, so reading them tests our names and row orders. */
export async function readRecorded(file: string, path: string) {
  const [values, stored] = [await readValues(file), await readSafetensors(fixture(file))]
  const spec = readModelSpec(await readGguf(path))
  using scratch = temporaryFolder()

  const tensorsUnder = (prefix: string) =>
    stored
      .filter(({ name }) => name.startsWith(`${prefix}/`))
      .map(({ name, shape }) => ({ name: name.slice(prefix.length + 1), shape, values: () => values.get(name)! }))
  async function imported(prefix: string) {
    const folder = join(scratch.path, prefix)
    mkdirSync(folder)
    writeFileSync(join(folder, PEFT_FILES[0]), JSON.stringify({ peft_type: 'LORA', lora_alpha: 6 }))
    await writeSafetensors(join(folder, PEFT_FILES[1]), tensorsUnder(prefix), { format: 'pt' })
    return await readPeft(folder, spec)
  }

  return {
    ...{ path, spec, values },
    adapter: await imported('adapter'),
    gradient: await imported('gradient'),
    peftTensors: new Map(tensorsUnder('adapter').map(({ name, values }) => [name, values()])),
  }
}

export async function readRecording(name: string) {
  const { values, ...recorded } = await readRecorded(
    `../architectures/${name}.safetensors`,
    await tinyModel('f32', name),
  )
  const tokens = Int32Array.from(values.get('tokens')!)
  const example = { tokens, trained: new Uint8Array(tokens.length).fill(1, 1) }
  return { ...recorded, tokens, example, logits: values.get('logits')!, losses: values.get('losses')! }
}
