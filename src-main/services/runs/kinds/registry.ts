import { resolve } from 'node:path'
import type { RunKindName } from '../../../contract/methods'
import { runKindName, traitsOf } from '../../../contract/run-kinds'
import { holdsArrays } from '../../../formats/arrays/folder'
import type { Context } from '../../../runtime/context'
import { earlierStage } from '../stages'
import { forecast } from './forecast'
import { offline } from './offline'
import { rl } from './rl'
import type { RunKind } from './run-kind'

const kinds: Record<RunKindName, RunKind> = { offline, rl, forecast }

export function runKindOf(recipe: { method?: unknown }): RunKind {
  return kinds[runKindName(recipe)]
}

/**
 * The kind of a new run. A recipe with no `method` is a forecast when its data is a grid, or when it has no data and
 * continues a forecaster. Otherwise it is offline.
 */
export async function detectRunKind(context: Context, fields: Record<string, unknown>): Promise<RunKind> {
  if (fields.method != null) return runKindOf(fields)
  if (typeof fields.data === 'string') return (await holdsArrays(resolve(fields.data))) ? forecast : offline
  const earlier = earlierStage(context, fields)
  return earlier && !traitsOf(earlier.parent.recipe).hasLanguageModel ? forecast : offline
}
