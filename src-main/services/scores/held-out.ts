import { existsSync } from 'node:fs'
import type { Prompt } from '../../contract/task'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { readExamples } from '../tasks/files'

/** A picture is the same wherever its file lies. */
function keyOf({ messages }: Prompt): string {
  const turns = messages.filter(({ role }) => role !== 'system')
  return JSON.stringify(turns.map((turn) => ({ ...turn, pictures: turn.pictures?.map(({ sha256 }) => sha256) })))
}

/** Returns a test of whether the run is known to have kept a prompt out of its training. */
export async function heldOutBy({ home }: Context, run: string): Promise<(prompt: Prompt) => boolean> {
  const path = runFiles(home, run).heldOutRows
  const heldOut = new Set(existsSync(path) ? (await readExamples(path)).map(keyOf) : [])
  return (prompt) => heldOut.has(keyOf(prompt))
}
