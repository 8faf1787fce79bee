/** Reads and updates the part of the wizard's draft that describes gridded data for a forecaster. */
import { toFailure } from '@contract/errors'
import { type GridSource, Selection } from '@contract/grid'
import type { Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { queryOptions } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { fileName } from '../../api/files'
import { queryClient, runsQuery } from '../../api/queries'
import { draft, updateDraft } from '../wizard/draft'

/**
 * Returns the run that the draft continues from, but only if it is of the requested kind: a forecaster when
 * `isForecaster` is true, and a language model otherwise.
 */
export function earlierRun(isForecaster: boolean): Run | undefined {
  const runs = queryClient.getQueryData(runsQuery.queryKey)
  return runs?.find(({ run, recipe }) => run === draft.get().from && traitsOf(recipe).hasLanguageModel !== isForecaster)
}

export function chooseGrid(path: string): void {
  const { grid, settings } = draft.get()
  const earlier = earlierRun(true)
  const selection = Selection.parse({ ...earlier?.recipe, dates: undefined })
  updateDraft({
    grid: { path, selection },
    agent: null,
    from: earlier?.run ?? null,
    settings: grid || earlier ? settings : {},
  })
}

/** Points the draft at the new place of its file. The selection stays, and so does an earlier stage's held-out share. */
export function moveGrid(path: string): void {
  const { grid, settings } = draft.get()
  const earlier = earlierRun(true)?.recipe
  const split = earlier?.data === grid!.path && { eval_fraction: String(earlier.eval_fraction) }
  updateDraft({ grid: { ...grid!, path }, settings: { ...split, ...settings } })
}

export const offerQuery = (source: GridSource) =>
  queryOptions({
    queryKey: ['offer', source.path, source.selection.axes, source.selection.variables],
    queryFn: ({ signal }) => call('grids.offer', source, { signal }),
  })

export const isGone = (error: Error | null) => error !== null && toFailure(error).code === 'not_found'

export function changeSelection(change: Partial<Selection>): void {
  const grid = draft.get().grid!
  updateDraft({ grid: { ...grid, selection: { ...grid.selection, ...change } } })
}

/** Sets the draft up for a forecaster's usual next stage: the same data, with rollouts of at least four steps. */
export function beginFineTuning({ run, recipe }: Run): void {
  const grid = { path: recipe.data, selection: Selection.parse(recipe) }
  const settings = { rollout_steps: String(Math.max(4, recipe.rollout_steps)) }
  updateDraft({ from: run, grid, agent: null, step: 'settings', settings })
}

export const gridName = ({ path }: { path: string }) => fileName(path)
