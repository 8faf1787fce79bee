/**
 * Keeps uploaded grids in the home for as long as a run or a wizard's draft needs them. A draft lives in a browser, so
 * it leaves a marker file beside the grid that it shows, which any host can see.
 */
import { existsSync } from 'node:fs'
import { copyFile, link, mkdir, rm, utimes, writeFile } from 'node:fs/promises'
import { basename, dirname, join, sep } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Recipe } from '../../contract/recipe'
import { writeAtomically } from '../../formats/atomic'
import { sha256OfFile } from '../../formats/sha256'
import type { Context } from '../../runtime/context'
import { diskUsage, entriesOf } from '../../runtime/disk'
import { findByIdentity, identityOf, statsOf } from '../../runtime/file-identity'
import { listRuns } from '../../store/runs'
import { unrecordedRuns } from '../runs/unrecorded'

const DAY_MS = 24 * 3600_000
/** A draft renews its marker whenever the app is opened. One that has not for this long is taken to be gone. */
const DRAFT_LIFE_MS = 90 * DAY_MS

const gridFolders = ({ home }: Context) => entriesOf(home.datasets, /^grid-[\da-f]{12}$/)
const markersIn = (folder: string) => join(folder, '.drafts')

/** Whether a recipe uses a folder of the home's datasets. Its name contains a hash, so a use of it is found even after the home has moved. */
export const namesFolder = (recipe: Recipe, folder: string) => JSON.stringify(recipe).includes(basename(folder))

/** Whether a wizard's draft still shows the grid in this folder of the home's datasets. */
export async function isShownByDraft(folder: string): Promise<boolean> {
  const markers = await entriesOf(markersIn(folder))
  return markers.some((marker) => Date.now() - Number(statsOf(marker)?.mtimeMs) < DRAFT_LIFE_MS)
}

async function deleteUnlessNeeded(context: Context, folder: string): Promise<void> {
  if (await isShownByDraft(folder)) return
  // A run that the database has lost may need any grid.
  if (listRuns(context.db).some(({ recipe }) => namesFolder(recipe, folder)) || unrecordedRuns(context).length > 0)
    return
  // The upload may still be there as a second name of the same file, and would keep its space taken.
  const identities = (await entriesOf(folder)).flatMap((file) => identityOf(file) ?? [])
  const uploads = identities.flatMap((identity) => findByIdentity(identity, [context.home.uploads]) ?? [])
  for (const path of [...uploads, folder]) await rm(path, { recursive: true, force: true, maxRetries: 3 })
}

/** A grid that has just been added has a day in which a draft or a run may take it up. */
const isAbandoned = async (folder: string) => Date.now() - (await diskUsage(folder)).changed > DAY_MS

/**
 * Returns a lasting path for gridded data. An upload is copied into the home, since uploads are temporary. Any other
 * file is read in place, since it may be very large.
 */
export async function keepUpload({ home }: Context, path: string): Promise<string> {
  if (!path.startsWith(home.uploads + sep)) return path
  if (statsOf(path)?.isDirectory()) {
    const hint = 'Put them in one folder on the computer that runs Whetstone, and choose that.'
    throw new WhetstoneError('bad_request', 'Several grids were dropped at once.', hint)
  }
  const folder = join(home.datasets, `grid-${(await sha256OfFile(path)).slice(0, 12)}`)
  const kept = join(folder, basename(path))
  if (!existsSync(kept))
    await writeAtomically(kept, (temporary) => link(path, temporary).catch(() => copyFile(path, temporary)))
  await mkdir(markersIn(folder), { recursive: true })
  await utimes(folder, new Date(), new Date())
  return kept
}

/** Records that a draft shows the grid at `path`, or none, and deletes the grids that nothing needs any more. */
export async function holdForDraft(context: Context, draft: string, path: string | null): Promise<void> {
  for (const folder of await gridFolders(context)) {
    const marker = join(markersIn(folder), draft)
    if (path !== null && basename(dirname(path)) === basename(folder)) {
      await mkdir(markersIn(folder), { recursive: true })
      await writeFile(marker, new Date().toISOString())
    } else if (existsSync(marker) || (await isAbandoned(folder))) {
      await rm(marker, { force: true })
      await deleteUnlessNeeded(context, folder)
    }
  }
}

/**
 * Deletes the grids of a run that has been removed, and any abandoned ones, unless something else needs them. A grid
 * with no folder of markers comes from a release whose drafts left none, so it waits until the app has been opened.
 */
export async function releaseGrids(context: Context, removed?: Recipe): Promise<void> {
  for (const folder of await gridFolders(context)) {
    if (existsSync(markersIn(folder)) && ((removed && namesFolder(removed, folder)) || (await isAbandoned(folder))))
      await deleteUnlessNeeded(context, folder)
  }
}
