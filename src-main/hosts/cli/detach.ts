/** A detached run is a `whetstone resume` in its own process session, so closing the terminal sends it no SIGHUP. */
import { spawn } from 'node:child_process'
import { z } from 'zod'
import { Failure, toFailure, WhetstoneError } from '../../contract/errors'
import { Run } from '../../contract/run'
import { installedPath } from '../../formats/installation'
import { announce, reportEnd } from './follow'
import type { Session } from './session'

const Outcome = z.union([Run, Failure])
const DETACHED_VARIABLE = 'WHETSTONE_DETACHED'

/** Starts the background process, and returns once it has queued the run. If it could not, this throws its error. */
export async function detach(session: Session, id: string): Promise<void> {
  const { root } = session.app.home
  const child = spawn(process.execPath, [installedPath('out', 'main', 'cli.js'), 'resume', '--', id], {
    cwd: root,
    env: { ...process.env, WHETSTONE_HOME: root, [DETACHED_VARIABLE]: '1' },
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

/**
 * In a detached process, sends the outcome of queueing to the parent that is waiting for it. Elsewhere it only waits.
 */
export async function notifyParent(queueing: Promise<Run>): Promise<Run> {
  const outcome = await queueing.catch(toFailure)
  // Passing a callback keeps `send` from raising an error when the parent has already exited.
  if (process.env[DETACHED_VARIABLE])
    await new Promise((resolve) => process.send?.(outcome, undefined, undefined, resolve) ?? resolve(null))
  return queueing
}
