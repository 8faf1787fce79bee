/** A detached run is a `whetstone resume` in a session of its own, which no terminal can hang up on. */
import { spawn } from 'node:child_process'
import { z } from 'zod'
import { Failure, toFailure, WhetstoneError } from '../../contract/errors'
import { Run } from '../../contract/run'
import { installedPath } from '../../formats/installation'
import { announce, reportEnd } from './follow'
import type { Session } from './session'

const Outcome = z.union([Run, Failure])
const LAUNCHED = 'WHETSTONE_DETACHED'

/** Returns once the background process has queued the run, or with the reason that it could not. */
export async function detach(session: Session, id: string): Promise<void> {
  const { root } = session.app.home
  const child = spawn(process.execPath, [installedPath('out', 'main', 'cli.js'), 'resume', '--', id], {
    cwd: root,
    env: { ...process.env, WHETSTONE_HOME: root, [LAUNCHED]: '1' },
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    windowsHide: true,
  })
  const message = await new Promise((resolve, reject) => {
    const hint = `Run \`whetstone resume ${id}\` to see why.`
    child.once('message', resolve).once('error', reject)
    child.once('disconnect', () =>
      reject(new WhetstoneError('worker_died', 'The background process ended at once.', hint)),
    )
  })
  if (child.connected) child.disconnect()
  child.unref()

  const outcome = Outcome.parse(message)
  if ('code' in outcome) throw WhetstoneError.from(outcome)
  announce(session, outcome)
  for (const warning of outcome.warnings) session.output.tell(`Warning: ${warning}`)
  reportEnd(session, outcome)
}

/** In the background process, passes the outcome of queueing to the command that is waiting for it. */
export async function tellLauncher(queueing: Promise<Run>): Promise<Run> {
  const outcome = await queueing.catch(toFailure)
  // The callback swallows the error of a launcher that has gone.
  if (process.env[LAUNCHED])
    await new Promise((resolve) => process.send?.(outcome, undefined, undefined, resolve) ?? resolve(null))
  return queueing
}
