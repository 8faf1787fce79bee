/** The catalogue of recommended models, and an estimate of whether a model fits in this machine's memory. */
import { readFileSync } from 'node:fs'
import { z } from 'zod'
import { CatalogueEntry, type Fit } from '../../contract/model'
import { installedPath } from '../../formats/installation'
import { totalMemory } from '../../runtime/free-memory'

const Entry = CatalogueEntry.omit({ memory_bytes: true, fits: true, computer_gb: true }).extend({
  /** The words, in lower case, with which the names of its relatives begin. */
  family: z.array(z.string()),
  /** How much of the download is its mmproj, which text does not need in memory. */
  mmproj_bytes: z.number().default(0),
  /** True for a model that is listed for pictures. It is suggested only in place of another vision model. */
  for_pictures: z.boolean().default(false),
})
const Catalogue = z.object({ entries: z.array(Entry) })

/** The share of a computer's memory that training may take. The rest is for the operating system and a browser. */
const USABLE = 0.85

/**
 * Roughly estimates the memory to train a model with the default settings: the weights, plus the adapter and
 * activations. Without `weightBytes`, it assumes 4-bit quantization.
 */
export function estimateFit(parameters: number, weightBytes = 0.63 * parameters): Fit {
  const memory_bytes = Math.round(weightBytes + 5.5e8 + 0.2 * Math.min(parameters, 8e9))
  return { memory_bytes, fits: memory_bytes < USABLE * totalMemory() }
}

function readEntries() {
  const { entries } = Catalogue.parse(JSON.parse(readFileSync(installedPath('resources', 'catalogue.json'), 'utf8')))
  // A GGUF file is trained as it was downloaded, and safetensors are quantized first.
  const weightBytes = ({ source, download_bytes, mmproj_bytes }: z.infer<typeof Entry>) =>
    /-gguf$/i.test(source) ? download_bytes - mmproj_bytes : undefined
  return entries.map((entry) => {
    const fit = estimateFit(entry.parameters, weightBytes(entry))
    const computer_gb = Math.max(4, 2 ** Math.ceil(Math.log2(fit.memory_bytes / USABLE / 2 ** 30)))
    return { ...entry, ...fit, computer_gb }
  })
}

export const readCatalogue = (): CatalogueEntry[] => readEntries().map((entry) => CatalogueEntry.parse(entry))

/** The number of parameters that a name such as `Mixtral-8x7B` or `gemma3n:e4b` states. */
export function parametersInName(name: string): number | undefined {
  const [, experts = 1, count, unit] =
    /(?<![a-z\d.])(?:(\d+)x|e)?(\d+(?:\.\d+)?)([bm])(?![a-z\d])/.exec(name.toLowerCase()) ?? []
  return count ? Number(experts) * Number(count) * (unit === 'b' ? 1e9 : 1e6) : undefined
}

/** The distance added for a different model family. It counts as much as a fourfold difference in size. */
const OTHER_FAMILY_PENALTY = Math.log(4)

/**
 * Suggests a catalogue model in place of one that cannot be trained. Models that fit in memory come first, and then the
 * closest in size and family.
 */
export function nearestInCatalogue(name: string, parameters?: number): Pick<CatalogueEntry, 'source' | 'name'> {
  const words = name.toLowerCase().match(/[a-z]+/g) ?? []
  const size = parameters || (parametersInName(name) ?? 3e9)
  const distance = (entry: z.infer<typeof Entry>) =>
    Math.abs(Math.log(entry.parameters / Math.max(1, size))) +
    (entry.family.some((start) => words.some((word) => word.startsWith(start))) ? 0 : OTHER_FAMILY_PENALTY)
  const isVisionModel = words.some((word) => /vlm?$|^(vision|llava|idefics|paligemma|pixtral)/.test(word))
  const candidates = readEntries().filter(({ vision, for_pictures }) => (isVisionModel ? vision : !for_pictures))
  const [nearest] = candidates.sort(
    (one, other) => Number(other.fits) - Number(one.fits) || distance(one) - distance(other),
  )
  return { source: nearest!.source, name: nearest!.name }
}
