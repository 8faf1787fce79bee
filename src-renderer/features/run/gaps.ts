/** Finds what a run's recipe names that is gone, and what could take its place when the run is repeated. */
import type { FileKey } from '@contract/calls/runs'
import { Settings } from '@contract/forecaster'
import { isRewardModel } from '@contract/methods'
import type { Model } from '@contract/model'
import { differingKeys } from '@contract/recipe-changes'
import { parseRunName, type Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { formatDateTime } from '../../components/format'

export type Fields = Record<string, unknown>

/** Something that a new run can start from, with the recipe fields that say so. */
export interface Start {
  label: string
  fields: Fields
}

/** The keys in which a stage must agree with the run that it continues. */
const SHAPE_KEYS: string[] = ['tuning', 'rank', 'alpha', 'targets', 'periodic', ...Settings.keyof().options]

function canContinue(run: Run, earlier: Run): boolean {
  const isReady = earlier.checkpoint !== null && (earlier.status === 'finished' || earlier.status === 'stopped')
  if (isRewardModel(earlier.recipe.method) && !isRewardModel(run.recipe.method)) return false
  const differences = differingKeys([run.recipe, earlier.recipe])
  return isReady && earlier.model_id === run.model_id && !differences.some((key) => SHAPE_KEYS.includes(key))
}

/** Says what the run started from if that is gone, and lists the other starts that suit its settings. */
export function lostStart(run: Run, runs: Run[], models: Model[]): { title: string; starts: Start[] } | undefined {
  const { hasLanguageModel } = traitsOf(run.recipe)
  const fromModels = models
    .filter(({ missing }) => !missing)
    .toSorted((one, other) => Number(other.id === run.model_id) - Number(one.id === run.model_id))
    .map(({ id, name, quant }) => ({
      label: `The model ${name} (${quant})`,
      fields: { from: undefined, model: id, quant: undefined },
    }))
  if (hasLanguageModel && !fromModels.some(({ fields }) => fields.model === run.model_id))
    return { title: `Its model, “${run.model_name}”, was removed or its file is gone.`, starts: fromModels }
  if (run.recipe.from === undefined) return undefined

  const { id, step } = parseRunName(run.recipe.from)
  const parent = runs.find((other) => other.run === id)
  if (parent && (step === undefined || parent.checkpoints.includes(step))) return undefined
  const fromRuns = runs
    .filter((other) => other.run !== run.run && canContinue(run, other))
    .map((other) => ({
      label: `The run ${other.name} (${formatDateTime(other.created_at)})`,
      fields: { from: other.run, ...(hasLanguageModel && { model: other.model_id }) },
    }))
  return {
    title: parent
      ? `The checkpoint of “${parent.name}” that it started from has been deleted.`
      : 'The run that it started from has been deleted.',
    starts: [
      ...fromRuns,
      ...(hasLanguageModel ? fromModels : [{ label: 'A new forecaster', fields: { from: undefined } }]),
    ],
  }
}

/** Puts `found` wherever the recipe's `key` names the path `lost`. */
export function withPath(fields: Fields, key: FileKey, lost: string, found: string): Fields {
  const value = fields[key]
  return {
    ...fields,
    [key]: Array.isArray(value) ? value.map((path: string) => (path === lost ? found : path)) : found,
  }
}
