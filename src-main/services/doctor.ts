import { statfs } from 'node:fs/promises'
import { freemem } from 'node:os'
import type { Calls } from '../contract/channels'
import { toFailure } from '../contract/errors'
import type { Handlers } from '../contract/protocol'
import type { Diagnosis } from '../contract/system'
import { version } from '../formats/installation'
import type { Context } from '../runtime/context'
import { totalMemory } from '../runtime/free-memory'
import { findDamage } from '../store/health'
import { describeUnrecordedRuns } from './runs/unrecorded'

/** Roughly the disk space to download and convert the smallest useful model, and the memory to train it. */
const LOW_DISK_MB = 2048
const LOW_MEMORY_MB = 1024

const megabytes = (bytes: number) => Math.round(bytes / 2 ** 20)

async function probe(
  context: Context,
  signal: AbortSignal,
): Promise<Pick<Diagnosis, 'devices' | 'kernels' | 'problems'>> {
  try {
    await using trainer = context.supervisor.start('trainer')
    return await trainer.call('probe', {}, { signal })
  } catch (error) {
    // Report a trainer that cannot start as a finding, since that is when the user most needs a diagnosis.
    signal.throwIfAborted()
    const { message, hint } = toFailure(error)
    return { devices: [], kernels: 'none', problems: [{ message, hint }] }
  }
}

export function doctorHandlers(context: Context): Pick<Handlers<Calls>, 'system.doctor'> {
  return {
    async 'system.doctor'(_input, { signal }) {
      const home = context.home.root
      const { devices, kernels, problems } = await probe(context, signal)
      const { bsize, blocks, bavail } = await statfs(home)
      const disk = { total_mb: megabytes(bsize * blocks), free_mb: megabytes(bsize * bavail) }
      const total = totalMemory()
      const memory = { total_mb: megabytes(total), free_mb: megabytes(Math.min(freemem(), total)) }

      const damage = findDamage(context.db) ?? describeUnrecordedRuns(context)
      if (damage) problems.push({ message: damage.message, hint: damage.hint })
      if (disk.free_mb < LOW_DISK_MB) {
        const hint = 'Free some space, or set WHETSTONE_HOME to a folder on another disk.'
        problems.push({ message: `Only ${disk.free_mb} MB of disk is free for ${home}.`, hint })
      }
      // macOS counts its file cache as used, so little is ever "free" there.
      if (memory.free_mb < LOW_MEMORY_MB && process.platform !== 'darwin') {
        problems.push({ message: `Only ${memory.free_mb} MB of memory is free.`, hint: 'Close other programs.' })
      }
      const threads = context.supervisor.cores
      return {
        version: version(),
        node: process.versions.node,
        home,
        devices,
        kernels,
        threads,
        memory,
        disk,
        problems,
      }
    },
  }
}
