import { resolve } from 'node:path'
import type { RunKindName } from '../../../contract/methods'
import { runKindName, traitsOf } from '../../../contract/run-kinds'
import { holdsArrays } from '../../../formats/arrays/folder'
import type { Context } from '../../../runtime/context'
import { checkHeldOutPrompts, checkRunFiles, recordChecksums } from '../integrity'
import { earlierStage } from '../stages'
import { forecast } from './forecast'
import { offline } from './offline'
import { rl } from './rl'
import type { RunKind } from './run-kind'

/** Makes a kind record the hashes of a new run's files, and check them before each use of the run. */
function verified(kind: RunKind): RunKind {
  return {
    ...kind,
    async prepare(context, fields, folder, call) {
      const prepared = await kind.prepare(context, fields, folder, call)
      await recordChecksums(folder)
      return prepared
    },
    async train(session, signal) {
      await checkRunFiles(session.context, session.run.run, 'damaged_run')
      return kind.train(session, signal)
    },
    async evaluate(context, request, call) {
      if (request.run) await checkRunFiles(context, request.run.run)
      return kind.evaluate(context, request, call)
    },
    async export(context, run, step, call) {
      await checkRunFiles(context, run.run)
      return kind.export(context, run, step, call)
    },
    async heldOutPrompts(context, run) {
      await checkHeldOutPrompts(context, run.run)
      return kind.heldOutPrompts(context, run)
    },
  }
}

const kinds: Record<RunKindName, RunKind> = {
  offline: verified(offline),
  rl: verified(rl),
  forecast: verified(forecast),
}

export function runKindOf(recipe: { method?: unknown }): RunKind {
  return kinds[runKindName(recipe)]
}

/**
 * The kind of a new run. A recipe with no `method` is a forecast when its data is a grid, or when it has no data and
 * continues a forecaster. Otherwise it is offline.
 */
export async function detectRunKind(context: Context, fields: Record<string, unknown>): Promise<RunKind> {
  if (fields.method != null) return runKindOf(fields)
  if (typeof fields.data === 'string') return (await holdsArrays(resolve(fields.data))) ? kinds.forecast : kinds.offline
  const earlier = earlierStage(context, fields)
  return earlier && !traitsOf(earlier.parent.recipe).hasLanguageModel ? kinds.forecast : kinds.offline
}
