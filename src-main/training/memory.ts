/** Budgets a run's memory, and suggests what to change when there is too little. */
import type { Recipe } from '../contract/recipe'
import type { LanguageModel } from '../models/language-model'
import { trainedCount } from '../models/trained-shapes'

/** The memory of the host process and of the worker with its libraries, before any model is loaded. */
export const PROCESS_BYTES = 220 * 2 ** 20
/** A trainable parameter, its gradient and its two AdamW moments, each in f32. */
export const BYTES_FOR_EACH_PARAMETER = 16
/** The fraction of the remaining free memory that activations may use. The rest is left for other programs. */
const ACTIVATION_FRACTION = 0.6

const stateBytes = ({ spec }: LanguageModel, recipe: Recipe) => BYTES_FOR_EACH_PARAMETER * trainedCount(spec, recipe)
const limitBytes = ({ max_memory_mb = Infinity }: Recipe) => max_memory_mb * 2 ** 20

/** The memory of the processes and of the model's weights. */
export const loadedBytes = (model: LanguageModel) => (model.device.isCpu ? PROCESS_BYTES : 0) + model.weightBytes

/** Returns the memory that a run needs apart from activations: the processes, the weights and the training state. */
export function fixedBytes(model: LanguageModel, recipe: Recipe): number {
  return loadedBytes(model) + stateBytes(model, recipe)
}

/**
 * Sets the activation budget, which decides the micro-batch size and how many layers use activation checkpointing.
 * `otherParameters` counts those that are trained besides the policy's, such as a critic's.
 */
export function budgetActivations(model: LanguageModel, recipe: Recipe, otherParameters = 0): void {
  const fixed = fixedBytes(model, recipe) + BYTES_FOR_EACH_PARAMETER * otherParameters
  model.activationBudget = Math.min(
    limitBytes(recipe) - fixed,
    ACTIVATION_FRACTION * (model.device.found.freeBytes - fixed),
  )
}

/**
 * Returns a warning that says which settings to change, if a single row of `tokens` tokens would not fit even with
 * activation checkpointing on every layer.
 */
export function memoryWarning(model: LanguageModel, recipe: Recipe, tokens: number): string | undefined {
  const { found, isCpu } = model.device
  const available = Math.min(limitBytes(recipe), found.freeBytes)
  const needed = fixedBytes(model, recipe) + model.minBytes(tokens)
  if (needed <= available) return undefined

  const halvings = (from: number, min: number) =>
    Array.from({ length: 16 }, (_, times) => 2 ** Math.ceil(Math.log2(from) - times - 1)).filter(
      (value) => value >= min,
    )
  const fitsWith = (changes: Partial<Recipe>, length = tokens) =>
    fixedBytes(model, { ...recipe, ...changes }) + model.minBytes(length) <= available
  const length = halvings(tokens, 128).find((length) => fitsWith({}, length))
  const rank = recipe.tuning === 'lora' && halvings(recipe.rank, 4).find((rank) => fitsWith({ rank }))
  const changes = [
    available < found.freeBytes ? 'raise `max_memory_mb`' : isCpu ? 'close other programs' : 'set `device` to cpu',
    recipe.tuning === 'full' && fitsWith({ tuning: 'lora' }) && 'set `tuning` to lora',
    length && `set \`max_length\` to ${length}`,
    rank && `set \`rank\` to ${rank}`,
  ].filter(Boolean)
  const [neededText, availableText] = [needed, available].map((bytes) => `${(bytes / 2 ** 30).toFixed(1)} GB`)
  return `This run needs at least ${neededText} of memory, and has ${availableText}. To make it fit, ${changes.join(', ')}, or choose a smaller model.`
}
