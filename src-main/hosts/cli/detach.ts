/** A detached run is a `whetstone resume` in its own process session, so closing the terminal sends it no SIGHUP. */
import { spawn } from 'node:child_process'
import { z } from 'zod'
import { resultOfRun } from '../../api/client/training'
import { Failure, WhetstoneError } from '../../contract/errors'
import { Run } from '../../contract/run'
import { installedPath } from '../../formats/installation'
import { announce, printResult } from './follow'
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
  session.output.event('start', { run: id })
  announce(session, outcome)
  for (const warning of outcome.warnings) session.output.tell(`Warning: ${warning}`)
  printResult(session, resultOfRun(outcome), outcome)
}

/** In a detached process, tells the parent that the run is queued, or why it is not. The parent reads only one message. */
export async function notifyParent(outcome: Run | Failure): Promise<void> {
  // Passing a callback keeps `send` from raising an error when the parent has already exited.
  if (process.env[DETACHED_VARIABLE])
    await new Promise((resolve) => process.send?.(outcome, undefined, undefined, resolve) ?? resolve(null))
}
