/** `train` and `resume` under an MPI launcher. */
import { writeSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { followLeader } from '../../services/distributed/follower'
import { inputHashesOf } from '../../services/distributed/input-hashes'
import type { Session } from './session'

/**
 * A launcher kills every rank as soon as one exits with a failure. These delays give rank 0 time to notice the failure,
 * save a checkpoint and store the reason.
 */
const GRACE_MS = { afterSignal: 10_000, afterCrash: 25_000, forOutput: 500 }

/**
 * On a follower rank, serves the leader until the run ends, and returns true. On rank 0, or with no launcher, it
 * returns false and the caller trains as usual.
 */
export async function serveAsRank(
  session: Session,
  options: { detach?: boolean },
  recipe?: Record<string, unknown>,
): Promise<boolean> {
  const { launcher } = session
  if (!launcher) return false
  if (options.detach)
    throw new WhetstoneError(
      'bad_request',
      'A run of several ranks cannot be detached.',
      'Put the launcher itself in the background.',
    )
  if (recipe) launcher.claims = await inputHashesOf(recipe)
  if (launcher.rank === 0) return false

  const ending = new AbortController()
  session.onStop(() => void setTimeout(() => ending.abort(), GRACE_MS.afterSignal).unref())
  try {
    await followLeader(session.app.context, recipe ?? {}, ending.signal)
    return true
  } catch (error) {
    const { code, message, hint } = toFailure(error)
    const failure = new WhetstoneError(code, `On rank ${launcher.rank}: ${message}`, hint)
    if (code !== 'worker_died' && code !== 'out_of_memory') throw failure
    session.output.note(failure.message)
    await sleep(GRACE_MS.afterCrash, undefined, { signal: session.signal }).catch(() => {})
    throw failure
  }
}

/**
 * Aborts the whole MPI job after a failure. If a rank fails before MPI is initialized, MPICH leaves the others waiting
 * for ever, unless it is sent an abort in its own protocol (PMI).
 */
export async function abortRanks({ launcher }: Session, status: number): Promise<void> {
  if (launcher?.descriptor === undefined) return
  await sleep(GRACE_MS.forOutput)
  try {
    writeSync(launcher.descriptor, `cmd=abort exitcode=${status}\n`)
  } catch {
    // The descriptor is closed, which means that the ranks have already shut down cleanly.
  }
}
