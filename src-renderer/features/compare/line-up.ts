/** Decides who answers, so that each run is set beside the model that it started from, under the same instructions. */
import type { Model } from '@contract/model'
import type { Run } from '@contract/run'
import { systemPromptOf } from '@contract/system-prompt'
import { fileName } from '../../api/files'
import type { NamedContender, Setup } from './state'

/** The display name of an adapter: the file's name for GGUF, and the folder's name for PEFT. */
export const adapterName = (path: string) => fileName(path.replace(/adapter_(model\.safetensors|config\.json)$/, ''))

/** The ticked runs that still exist, in the order in which they were ticked. */
export const tickedRuns = (runs: Run[], setup: Pick<Setup, 'runs'>) =>
  setup.runs.flatMap((id) => runs.find(({ run }) => run === id) ?? [])

/** A run's name, with its id if another ticked run has the same name. */
const nameAmong = (ticked: Run[], { run, name }: Run) =>
  ticked.filter((other) => other.name === name).length === 1 ? name : `${name} (${run})`

/**
 * The untrained contenders. The original model gets the instructions of the run that was ticked last. A run that differs
 * from that one in its base or its instructions brings an original of its own.
 */
export function originalsFor(model: Model, ticked: Run[]): NamedContender[] {
  const latest = ticked.at(-1)
  const originals = [{ name: 'Original model', target: model.id, default_system: systemPromptOf(latest) }]
  for (const run of ticked) {
    const own = {
      target: run.model_id === latest!.model_id ? model.id : run.model_id,
      default_system: systemPromptOf(run),
    }
    if (!originals.some(({ target, default_system }) => target === own.target && default_system === own.default_system))
      originals.push({ name: `Original of ${nameAmong(ticked, run)}`, ...own })
  }
  return originals
}

/** Lists what to compare: the originals, then the chosen system prompt, adapters and runs. */
export function contendersFor(
  originals: NamedContender[],
  ticked: Run[],
  { adapters, system }: Setup,
): NamedContender[] {
  const original = originals[0]!
  return [
    ...originals,
    ...(system.trim() ? [{ name: 'With instructions', target: original.target, system }] : []),
    ...adapters.map((adapter) => ({ ...original, name: adapterName(adapter), adapter })),
    ...ticked.map((run) => ({ name: nameAmong(ticked, run), target: run.run })),
  ]
}
