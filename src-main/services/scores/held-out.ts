import { existsSync } from 'node:fs'
import { identityText } from '../../contract/picture'
import type { Prompt } from '../../contract/task'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { readExamples } from '../tasks/files'

const keyOf = ({ messages }: Prompt) => identityText(messages.filter(({ role }) => role !== 'system'))

/** Returns a test of whether the run is known to have kept a prompt out of its training. */
export async function heldOutBy({ home }: Context, run: string): Promise<(prompt: Prompt) => boolean> {
  const path = runFiles(home, run).heldOutRows
  const heldOut = new Set(existsSync(path) ? (await readExamples(path)).map(keyOf) : [])
  return (prompt) => heldOut.has(keyOf(prompt))
}
