/**
 * The file of a trained forecaster: safetensors, with its card (settings, grid and normalisation) in the metadata.
 * Hosts import this module too, to read the card.
 */
import { WhetstoneError } from '../contract/errors'
import { ForecasterCard } from '../contract/forecaster'
import { damaged, readRange } from '../formats/files'
import { type FloatsToWrite, readMetadata, readSafetensors, writeSafetensors } from '../formats/safetensors'

const CARD_KEY = 'whetstone.forecaster'

/** The normalisation statistics are also written as tensors, for programs that do not read the card. */
export function writeForecaster(path: string, card: ForecasterCard, weights: FloatsToWrite[]): Promise<void> {
  const statistics = Object.entries(card.statistics).map(([name, values]) => ({
    name: `normalisation.${name}`,
    shape: [values.length],
    values: () => Float32Array.from(values),
  }))
  return writeSafetensors(path, [...weights, ...statistics], { [CARD_KEY]: JSON.stringify(card) })
}

export async function readCard(path: string): Promise<ForecasterCard> {
  const text = (await readMetadata(path))[CARD_KEY]
  try {
    return ForecasterCard.parse(JSON.parse(text as string))
  } catch {
    const message = `${path} is not a forecaster that this version of Whetstone can read.`
    throw new WhetstoneError('bad_model', message, 'Name a run of `forecast`, or a file that was exported from one.')
  }
}

export async function* readWeights(path: string, wanted: ReadonlyMap<string, { shape: number[] }>) {
  const tensors = new Map((await readSafetensors(path)).map((tensor) => [tensor.name, tensor]))
  for (const [name, { shape }] of wanted) {
    const found = tensors.get(name)
    if (found?.dtype !== 'F32' || found.shape.join() !== shape.join())
      throw damaged(path, `"${name}" does not fit its card`)
    yield [name, await readRange(path, found.offset, found.bytes)] as const
  }
}
