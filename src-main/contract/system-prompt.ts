import { disabledBy } from './recipe-rules'
import type { Run } from './run'

/** The system prompt that a run was trained with, if its recipe gave one. */
export function systemPromptOf(run: Run | undefined): string | undefined {
  return run?.recipe.system?.trim() && !disabledBy('system', run.recipe) ? run.recipe.system : undefined
}
