import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { CheckpointState, STATE_FILE } from '../contract/checkpoint'
import { sync, writeAtomically } from '../formats/atomic'
import { sha256OfFile } from '../formats/sha256'
import type { Learner } from './loop'

type Saver = Pick<Learner<unknown>, 'save' | 'load'>

/** Makes `folder` appear whole or not at all, and returns the SHA-256 of its state file. */
export async function writeCheckpoint(
  folder: string,
  learner: Saver,
  state: Omit<CheckpointState, 'version' | 'files'>,
): Promise<string> {
  // A try that failed after its rename, or whose host was killed before recording it, leaves the name taken.
  await rm(folder, { recursive: true, force: true })
  return writeAtomically(folder, async (temporary) => {
    await mkdir(temporary)
    await learner.save(temporary)
    const files: Record<string, string> = {}
    for (const name of await readdir(temporary)) files[name] = await sha256OfFile(join(temporary, name))
    const whole: CheckpointState = { version: 1, ...state, files }
    await writeFile(join(temporary, STATE_FILE), `${JSON.stringify(whole, null, 2)}\n`)
    for (const name of await readdir(temporary)) await sync(join(temporary, name))
    return sha256OfFile(join(temporary, STATE_FILE))
  })
}

export async function loadCheckpoint(folder: string, learner: Saver): Promise<CheckpointState> {
  await learner.load(folder)
  return CheckpointState.parse(JSON.parse(await readFile(join(folder, STATE_FILE), 'utf8')))
}
