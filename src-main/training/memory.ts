/** How a run divides its memory, and what to change when there is too little. */
import type { Recipe } from '../contract/recipe'
import type { LanguageModel } from '../models/language-model'
import { trainedCount } from '../models/trained-shapes'

/** The host, and the worker with its libraries, before any model is loaded. */
export const PROCESS_BYTES = 220 * 2 ** 20
/** A value, its gradient and two moments, in f32. */
export const BYTES_FOR_EACH_PARAMETER = 16
/** Of what is free beside the weights and the optimizer. The rest is left to the person. */
const SHARE_TAKEN = 0.6

const stateBytes = ({ spec }: LanguageModel, recipe: Recipe) => BYTES_FOR_EACH_PARAMETER * trainedCount(spec, recipe)
const limitOf = ({ max_memory_mb = Infinity }: Recipe) => max_memory_mb * 2 ** 20

/** What a run takes before its first token. */
export function fixedBytes(model: LanguageModel, recipe: Recipe): number {
  return (model.device.isCpu ? PROCESS_BYTES : 0) + model.weightBytes + stateBytes(model, recipe)
}

/** The size of micro-batches, and how many layers are computed twice, follow from this. */
export function budgetActivations(model: LanguageModel, recipe: Recipe): void {
  const fixed = fixedBytes(model, recipe)
  model.activationBudget = Math.min(limitOf(recipe) - fixed, SHARE_TAKEN * (model.device.found.freeBytes - fixed))
}

/** What to change, when even a lone row of `tokens`, with every layer computed twice, would not fit. */
export function shortage(model: LanguageModel, recipe: Recipe, tokens: number): string | undefined {
  const { found, isCpu } = model.device
  const room = Math.min(limitOf(recipe), found.freeBytes)
  const needed = fixedBytes(model, recipe) + model.leastBytes(tokens)
  if (needed <= room) return undefined

  const halvings = (from: number, least: number) =>
    Array.from({ length: 16 }, (_, times) => 2 ** Math.ceil(Math.log2(from) - times - 1)).filter(
      (value) => value >= least,
    )
  const fitsWith = (changes: Partial<Recipe>, length = tokens) =>
    fixedBytes(model, { ...recipe, ...changes }) + model.leastBytes(length) <= room
  const length = halvings(tokens, 128).find((length) => fitsWith({}, length))
  const rank = recipe.tuning === 'lora' && halvings(recipe.rank, 4).find((rank) => fitsWith({ rank }))
  const changes = [
    room < found.freeBytes ? 'raise `max_memory_mb`' : isCpu ? 'close other programs' : 'set `device` to cpu',
    recipe.tuning === 'full' && fitsWith({ tuning: 'lora' }) && 'set `tuning` to lora',
    length && `set \`max_length\` to ${length}`,
    rank && `set \`rank\` to ${rank}`,
  ].filter(Boolean)
  const [wanted, there] = [needed, room].map((bytes) => `${(bytes / 2 ** 30).toFixed(1)} GB`)
  return `This run needs at least ${wanted} of memory, and has ${there}. To make it fit, ${changes.join(', ')}, or choose a smaller model.`
}
