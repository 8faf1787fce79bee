import { WhetstoneError } from '../../contract/errors'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { findRun } from '../../store/runs'
import { readHeldOutKeys } from './files'

/** The keys of the prompts that the run `id` held out of its data, for a recipe whose `hold_out_like` names it. */
export async function heldOutKeysOf({ db, home }: Context, id: string): Promise<number[]> {
  const run = findRun(db, id)
  const keys = run && (await readHeldOutKeys(runFiles(home, run.run).folder))
  if (keys?.length) return keys
  throw new WhetstoneError(
    'bad_recipe',
    `The recipe's "hold_out_like" names the run ${id}, which ${run ? 'has no record of rows held out of its data' : 'does not exist'}.`,
    'Leave out `hold_out_like`, and a share of the rows is held out.',
  )
}
