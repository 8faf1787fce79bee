/** Lists and deletes what is in the home's folder of exports. */
import { rm } from 'node:fs/promises'
import { basename, sep } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { SavedExport } from '../../contract/preferences'
import type { Context } from '../../runtime/context'
import { diskUsage, entriesOf } from '../../runtime/disk'
import { listModels } from '../../store/models'
import { mmprojBesideExport } from '../exports/mmproj'
import { cardBeside } from '../exports/paths'
import { templateBeside } from '../exports/template'

/** The files that go with an export are named after it: its model card, its chat template and its mmproj. */
const namedAfter = (path: string) => [cardBeside(path), templateBeside(path), mmprojBesideExport(path)]

/** Newest first. Hidden entries are exports that are still being written. */
export async function listExports({ home }: Context): Promise<SavedExport[]> {
  const all = await entriesOf(home.exports, /^[^.]/)
  const accompanying = new Set(all.flatMap(namedAfter))
  const exports = []
  for (const path of all.filter((path) => !accompanying.has(path))) {
    const companions = all.filter((other) => namedAfter(path).includes(other))
    const usage = await Promise.all([path, ...companions].map(diskUsage))
    const bytes = usage.reduce((total, { bytes }) => total + bytes, 0)
    exports.push({ name: basename(path), path, companions, bytes, saved_at: new Date(usage[0]!.changed).toISOString() })
  }
  return exports.sort((one, other) => other.saved_at.localeCompare(one.saved_at))
}

export async function removeExport(context: Context, name: string): Promise<void> {
  const found = (await listExports(context)).find((each) => each.name === name)
  if (!found)
    throw new WhetstoneError('not_found', `There is no export "${name}".`, 'It may have been deleted already.')
  // A model that was added from an export is read where it lies.
  const files = [found.path, ...found.companions]
  const isAmong = (path: string) => files.some((file) => (path + sep).startsWith(file + sep))
  const model = listModels(context.db).find(({ path, mmproj }) => isAmong(path) || (mmproj && isAmong(mmproj.path)))
  if (model) {
    const message = `${name} is the file of the model “${model.name}”.`
    throw new WhetstoneError('in_use', message, 'Remove that model first.')
  }
  for (const path of files) await rm(path, { recursive: true, force: true, maxRetries: 3 })
}
