import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { CheckpointState, STATE_FILE } from '../contract/checkpoint'
import { sync, writeAtomically } from '../formats/atomic'
import { sha256OfFile } from '../formats/sha256'
import type { Learner } from './loop'

type Checkpointable = Pick<Learner<unknown>, 'save' | 'load'>

/** Writes a checkpoint to `folder` atomically, and returns the SHA-256 of its state file. */
export async function writeCheckpoint(
  folder: string,
  learner: Checkpointable,
  state: Omit<CheckpointState, 'version' | 'files'>,
): Promise<string> {
  // The folder may exist already, if an earlier save failed after its rename or the host was killed before recording
  // it.
  await rm(folder, { recursive: true, force: true })
  return writeAtomically(folder, async (temporary) => {
    await mkdir(temporary)
    await learner.save(temporary)
    const files: Record<string, string> = {}
    for (const name of await readdir(temporary)) files[name] = await sha256OfFile(join(temporary, name))
    const complete: CheckpointState = { version: 1, ...state, files }
    await writeFile(join(temporary, STATE_FILE), `${JSON.stringify(complete, null, 2)}\n`)
    for (const name of await readdir(temporary)) await sync(join(temporary, name))
    return sha256OfFile(join(temporary, STATE_FILE))
  })
}

export async function loadCheckpoint(folder: string, learner: Checkpointable): Promise<CheckpointState> {
  await learner.load(folder)
  return CheckpointState.parse(JSON.parse(await readFile(join(folder, STATE_FILE), 'utf8')))
}
