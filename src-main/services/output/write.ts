import { basename, dirname, join } from 'node:path'
import { moveIntoPlace } from '../../formats/atomic'
import type { Context } from '../../runtime/context'
import { stagingFolder } from '../../runtime/scratch'
import { checkOutput, type OutputRequest } from './guard'

/**
 * Writes a file or a folder to a place that the user chose. It passes the guard, appears whole or not at all, and
 * leaves nothing behind for good if the host is killed. `write` makes it at `temporary`, and may have a worker do so.
 */
export async function writeOutput<Result>(
  context: Context,
  path: string,
  request: OutputRequest,
  write: (temporary: string) => Promise<Result>,
): Promise<Result> {
  checkOutput(context, path, request)
  await using staging = await stagingFolder(context.home, dirname(path))
  const temporary = join(staging.path, basename(path))
  const result = await write(temporary)
  // Something may have appeared at the destination during the work.
  checkOutput(context, path, request)
  await moveIntoPlace(temporary, path)
  return result
}
