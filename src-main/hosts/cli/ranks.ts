/** `train` and `resume` under an MPI launcher. */
import { writeSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { claimsOf } from '../../services/distributed/claims'
import { followLeader } from '../../services/distributed/follower'
import type { Session } from './session'

/** A launcher kills every rank once one has failed. These give the first the time to notice, save and store the reason. */
const GRACE_MS = { afterSignal: 10_000, afterCrash: 25_000, forOutput: 500 }

/** True on a rank that only follows, once it has done so. The first goes on as it would alone. */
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
  if (recipe) launcher.claims = await claimsOf(recipe)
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

/** MPICH leaves the others waiting for ever for a rank that fails before it has joined, unless it is told in its own protocol. */
export async function abandonRanks({ launcher }: Session, status: number): Promise<void> {
  if (launcher?.descriptor === undefined) return
  await sleep(GRACE_MS.forOutput)
  try {
    writeSync(launcher.descriptor, `cmd=abort exitcode=${status}\n`)
  } catch {
    // The ranks have ended in good order.
  }
}
