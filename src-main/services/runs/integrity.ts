/** Checks the input files in a run's folder against the hashes that were recorded when the run was made. */
import { existsSync } from 'node:fs'
import { readdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { Message } from '../../contract/dataset'
import { type ErrorCode, WhetstoneError } from '../../contract/errors'
import { sync, writeAtomically } from '../../formats/atomic'
import type { Context } from '../../runtime/context'
import { hashOf } from '../../runtime/file-hashes'
import { hashInputs, inputFiles, runFiles } from '../../runtime/run-files'
import { findOrigin } from '../../store/runs'

const RESTORE = 'Restore it from a backup, or train again: `whetstone runs recipe RUN` prints the recipe.'
const RESTORE_PROMPTS = 'Restore it from a backup, or type a prompt of your own. The trained weights are not affected.'

const checksumsFile = (folder: string) => join(folder, 'checksums.json')

/** Reads a JSON file of a run. */
export async function readJson<Value>(path: string, schema: z.ZodType<Value>, hint: string): Promise<Value> {
  const text = await readFile(path, 'utf8')
  try {
    return schema.parse(JSON.parse(text))
  } catch (cause) {
    throw new WhetstoneError('damaged_run', `${path} is cut off or damaged.`, hint, { cause })
  }
}

/** Reads a run's `held-out.json` or `prompts.json`. */
export const readPrompts = (path: string) => readJson(path, z.array(z.array(Message)), RESTORE_PROMPTS)

/** Syncs each file of a new run's folder to the disk, and records its hash beside it. */
export async function recordChecksums(folder: string): Promise<void> {
  const checksums: Record<string, string | undefined> = {}
  for (const name of await readdir(folder)) {
    await sync(join(folder, name))
    checksums[name] = await hashOf(join(folder, name))
  }
  await writeAtomically(checksumsFile(folder), (temporary) => writeFile(temporary, JSON.stringify(checksums, null, 2)))
}

/** Describes the first damaged file of those that `matters` accepts. A run of an earlier release has no checksums. */
async function findDamagedFile(folder: string, matters: (path: string) => boolean): Promise<string | undefined> {
  if (!existsSync(checksumsFile(folder))) return undefined
  const hint = 'Restore it from a backup, or delete it. The run works without it.'
  const checksums = await readJson(checksumsFile(folder), z.record(z.string(), z.string()), hint)
  for (const [name, sha256] of Object.entries(checksums)) {
    const path = join(folder, name)
    if (!matters(path) || (await hashOf(path)) === sha256) continue
    return `${path} ${existsSync(path) ? 'has changed since the run was made' : 'is missing'}.`
  }
  return undefined
}

/**
 * Throws when a file that the run's scores or exports depend on is missing or has changed. With `trainingCode`, the run is
 * to be trained, and that is the error's code. Otherwise its training tokens, which are large, may have been deleted.
 */
export async function checkRunFiles({ db, home }: Context, id: string, trainingCode?: ErrorCode): Promise<void> {
  const { folder, heldOut, heldOutKeys, prompts, source, train, variations } = runFiles(home, id)
  const [code, hint] = [trainingCode ?? 'damaged_run', RESTORE.replace('RUN', id)]
  const isPruned = !trainingCode && !existsSync(train) && existsSync(inputFiles(folder).eval)
  const unneeded = [heldOut, heldOutKeys, prompts, source, ...(isPruned ? [train, variations] : [])]
  const damage = await findDamagedFile(folder, (path) => !unneeded.includes(path))
  if (damage) throw new WhetstoneError(code, damage, hint)
  const recorded = findOrigin(db, id).data
  if (recorded && !isPruned && (await hashInputs(folder)) !== recorded)
    throw new WhetstoneError(code, `The run's own copy of its data, in ${folder}, is missing or has changed.`, hint)
}

/** Throws when the run's held-out prompts are damaged. Only a comparison needs them. */
export async function checkHeldOutPrompts({ home }: Context, id: string): Promise<void> {
  const { folder } = runFiles(home, id)
  const damage = await findDamagedFile(folder, (path) => path === inputFiles(folder).heldOut)
  if (damage) throw new WhetstoneError('damaged_run', damage, RESTORE_PROMPTS)
}
