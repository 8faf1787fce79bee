/** The catalogue of recommended models, and an estimate of whether a model fits in this machine's memory. */
import { readFileSync } from 'node:fs'
import { z } from 'zod'
import { CatalogueEntry, type Fit } from '../../contract/model'
import { installedPath } from '../../formats/installation'
import { totalMemory } from '../../runtime/free-memory'

const Catalogue = z.object({ entries: z.array(CatalogueEntry.omit({ memory_bytes: true, fits: true })) })

/**
 * Roughly estimates the memory to train a model with the default settings: the weights, plus the adapter and
 * activations. Without `weightBytes`, it assumes 4-bit quantization.
 */
export function estimateFit(parameters: number, weightBytes = 0.63 * parameters): Fit {
  const memory_bytes = Math.round(weightBytes + 5.5e8 + 0.2 * Math.min(parameters, 8e9))
  // Leave 15% for the operating system and a browser.
  return { memory_bytes, fits: memory_bytes < 0.85 * totalMemory() }
}

export function readCatalogue(): CatalogueEntry[] {
  const { entries } = Catalogue.parse(JSON.parse(readFileSync(installedPath('resources', 'catalogue.json'), 'utf8')))
  return entries.map((entry) => ({ ...entry, ...estimateFit(entry.parameters) }))
}

/** The distance added for a different model family. It counts as much as a fourfold difference in size. */
const OTHER_FAMILY_PENALTY = Math.log(4)

/**
 * Suggests a catalogue model in place of one that cannot be trained. Models that fit in memory come first, and then the
 * closest in size and family.
 */
export function nearestInCatalogue(name: string, parameters = 3e9): Pick<CatalogueEntry, 'source' | 'name'> {
  const distance = (entry: CatalogueEntry) =>
    Math.abs(Math.log(entry.parameters / Math.max(1, parameters))) +
    (name.toLowerCase().includes(/[a-z]+/.exec(entry.name.toLowerCase())![0]) ? 0 : OTHER_FAMILY_PENALTY)
  const [nearest] = readCatalogue().sort(
    (one, other) => Number(other.fits) - Number(one.fits) || distance(one) - distance(other),
  )
  return { source: nearest!.source, name: nearest!.name }
}
