/** Drives the completer's scheduler with replies that are fixed in advance, to see the logits that it computes. */
import { readGguf } from '../../src-main/formats/gguf'
import type { Lora } from '../../src-main/models/adapters/lora'
import { layerTotal } from '../../src-main/models/model-spec'
import { readModelSpec } from '../../src-main/models/supported'
import type { Scheduler } from '../../src-main/sampling/completion/scheduler'
import { TINY_MODELS, tinyModel } from './models'

/** A prompt, and the reply that its job gives whatever the logits are. */
export type Script = [prompt: number[], reply: number[]]

/** Plays scripts together, and returns each one's logits. The first is cancelled after `cancelAt` tokens. */
export function play(scheduler: Scheduler, tuning: Lora, scripts: Script[], cancelAt?: number) {
  const played = scripts.map(async ([prompt, reply], index) => {
    const [rows, cancelling] = [[] as number[][], new AbortController()]
    function next({ values }: { values: Float32Array }) {
      if (index === 0 && rows.length === cancelAt) cancelling.abort()
      return reply[rows.push([...values]) - 1]
    }
    await scheduler.run({ prompt, tuning, next }, cancelling.signal).catch((error: Error) => {
      if (error.name !== 'AbortError') throw error
    })
    return rows.flat()
  })
  return Promise.all(played)
}

/** The tiny models that have recurrent layers. */
export async function recurrentModels(): Promise<string[]> {
  const specs = await Promise.all(
    TINY_MODELS.map(async (name) => readModelSpec(await readGguf(await tinyModel('f32', name)))),
  )
  return TINY_MODELS.filter((_, index) => layerTotal(specs[index]!, 'stateFloats') > 0)
}
