/** The models that Whetstone recommends, and whether one of some size fits this machine. */
import { readFileSync } from 'node:fs'
import { z } from 'zod'
import { CatalogueEntry, type Fit } from '../../contract/model'
import { installedPath } from '../../formats/installation'
import { totalMemory } from '../doctor'

const Catalogue = z.object({ entries: z.array(CatalogueEntry.omit({ memory_bytes: true, fits: true })) })

/** A rule of thumb, for 4 bits and the default settings: the weights, then the adapter and its activations. */
export function fitOf(parameters: number, weightBytes = 0.63 * parameters): Fit {
  const memory_bytes = Math.round(weightBytes + 5.5e8 + 0.2 * Math.min(parameters, 8e9))
  // The system and a browser need the rest.
  return { memory_bytes, fits: memory_bytes < 0.85 * totalMemory() }
}

export function readCatalogue(): CatalogueEntry[] {
  const { entries } = Catalogue.parse(JSON.parse(readFileSync(installedPath('resources', 'catalogue.json'), 'utf8')))
  return entries.map((entry) => ({ ...entry, ...fitOf(entry.parameters) }))
}

/** How much another family counts against a model, as a ratio of sizes. */
const OTHER_FAMILY = Math.log(4)

/** What to take in the place of a model that cannot be trained: one that fits, of like size and, if it can be, family. */
export function nearestTo(name: string, parameters = 3e9): Pick<CatalogueEntry, 'source' | 'name'> {
  const distance = (entry: CatalogueEntry) =>
    Math.abs(Math.log(entry.parameters / Math.max(1, parameters))) +
    (name.toLowerCase().includes(/[a-z]+/.exec(entry.name.toLowerCase())![0]) ? 0 : OTHER_FAMILY)
  const [nearest] = readCatalogue().sort(
    (one, other) => Number(other.fits) - Number(one.fits) || distance(one) - distance(other),
  )
  return { source: nearest!.source, name: nearest!.name }
}
