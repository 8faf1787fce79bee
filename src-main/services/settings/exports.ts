/** Lists and deletes what is in the home's folder of exports. */
import { rm } from 'node:fs/promises'
import { basename, sep } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { SavedExport } from '../../contract/preferences'
import type { Context } from '../../runtime/context'
import { diskUsage, entriesOf } from '../../runtime/disk'
import { listModels } from '../../store/models'

/** A file that goes with an export is named after it, as its model card and its chat template are. */
const exportOf = (path: string) => path.replace(/\.(md|jinja)$/, '')

/** Newest first. Hidden entries are exports that are still being written. */
export async function listExports({ home }: Context): Promise<SavedExport[]> {
  const all = await entriesOf(home.exports, /^[^.]/)
  const exports = []
  for (const path of all.filter((path) => exportOf(path) === path || !all.includes(exportOf(path)))) {
    const companions = all.filter((other) => other !== path && exportOf(other) === path)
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
  const model = listModels(context.db).find(({ path }) => (path + sep).startsWith(found.path + sep))
  if (model) {
    const message = `${name} is the file of the model “${model.name}”.`
    throw new WhetstoneError('in_use', message, 'Remove that model first.')
  }
  for (const path of [found.path, ...found.companions]) await rm(path, { recursive: true, force: true, maxRetries: 3 })
}
