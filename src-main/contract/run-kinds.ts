/**
 * What every process knows about the three kinds of run. What a host does for each is in services/runs/kinds/, and
 * how the app shows each is in the renderer's run-kinds.ts.
 */
import { methodOf, methods, type RunKindName } from './methods'

export interface RunKindTraits {
  /** Whether it tunes a language model, and so has a base model, a tuning and rows of text. */
  hasLanguageModel: boolean
  /** Whether the model plays episodes in an environment. */
  hasEpisodes: boolean
  /** The held-out score that tells whether training helped. */
  mainScore: 'loss' | 'reward'
  /** The unit of a run's `tokens` field, and so of its speed. */
  speedUnit: 'token' | 'window'
  /** The unit of the counts in a run's `DataSummary`. */
  dataUnit: 'row' | 'window'
}

const traits: Record<RunKindName, RunKindTraits> = {
  offline: { hasLanguageModel: true, hasEpisodes: false, mainScore: 'loss', speedUnit: 'token', dataUnit: 'row' },
  rl: { hasLanguageModel: true, hasEpisodes: true, mainScore: 'reward', speedUnit: 'token', dataUnit: 'row' },
  forecast: { hasLanguageModel: false, hasEpisodes: false, mainScore: 'loss', speedUnit: 'window', dataUnit: 'window' },
}

/** Returns the kind of a recipe, which need not be validated yet. A missing or unknown method counts as offline. */
export function runKindName(recipe: { method?: unknown }): RunKindName {
  const known = methodOf(recipe)
  return known ? methods[known].kind : 'offline'
}

export function traitsOf(recipe: { method?: unknown }): RunKindTraits {
  return traits[runKindName(recipe)]
}
