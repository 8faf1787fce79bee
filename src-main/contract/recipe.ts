/** Each recipe field is declared here once, with its default, range and help. The wizard, CLI and docs draw on it. */
import { closest } from 'fastest-levenshtein'
import { z } from 'zod'
import { ColumnMap } from './dataset'
import { WhetstoneError } from './errors'
import { Quant } from './model'

export const DeviceChoice = z.enum(['auto', 'cpu', 'cuda', 'vulkan', 'metal'])
export type DeviceChoice = z.infer<typeof DeviceChoice>

export const KernelChoice = z.enum(['auto', 'avx512', 'avx2', 'portable'])
export type KernelChoice = z.infer<typeof KernelChoice>

const about = (title: string, description: string) => ({ title, description })
const count = z.int().min(1)

export const Recipe = z.strictObject({
  method: z.enum(['sft']).default('sft').meta(about('Method', '`sft` teaches the model the replies in the data.')),
  model: z.string().min(1).meta(about('Model', 'A model id, a hub repository or a path.')),
  quant: Quant.optional().meta(
    about('Precision', 'What to convert `model` to when it has not been added yet. Safetensors become `q4_k_m`.'),
  ),
  data: z.string().min(1).meta(about('Data', 'The file to train on.')),
  map: ColumnMap.optional().meta(about('Columns', 'Which columns hold `system`, `prompt` and `answer`.')),
  eval_data: z.string().min(1).optional().meta(about('Held-out data', 'A file to score on, which is not trained on.')),
  eval_fraction: z
    .number()
    .min(0)
    .max(0.5)
    .default(0.1)
    .meta(about('Held-out share', 'The share of rows kept back for scoring when there is no `eval_data`. 0 for none.')),
  epochs: count.max(1000).default(2).meta(about('Passes', 'How many times training goes through the data.')),
  max_steps: count.optional().meta(about('Step limit', 'Stop after this many updates, even within a pass.')),
  batch_size: count.max(65536).default(8).meta(about('Batch size', 'How many examples make one update.')),
  micro_batch_size: count
    .optional()
    .meta(about('Micro-batch size', 'The most examples computed at once. It changes memory use, not the result.')),
  learning_rate: z
    .number()
    .positive()
    .max(1)
    .default(5e-4)
    .meta(about('Learning rate', 'The size of each update. Lower it if the loss jumps about or grows.')),
  schedule: z
    .enum(['cosine', 'linear', 'constant'])
    .default('cosine')
    .meta(about('Schedule', 'How the learning rate falls over the run.')),
  warmup_steps: z.int().min(0).default(0).meta(about('Warm-up steps', 'Steps over which the learning rate rises.')),
  shuffle: z
    .enum(['sample', 'batch', 'none'])
    .default('sample')
    .meta(about('Shuffle', 'Mix the examples, mix whole batches, or keep the order of the file.')),
  seed: z
    .int()
    .min(0)
    .max(2 ** 32 - 1)
    .default(0)
    .meta(about('Seed', 'Fixes the held-out rows, the order of the data and the first weights of the adapter.')),
  tuning: z.enum(['lora']).default('lora').meta(about('Tuning', '`lora` trains a small adapter beside the model.')),
  rank: count.max(512).default(16).meta(about('Rank', 'The size of the adapter. A larger one can learn more.')),
  alpha: z.number().positive().max(4096).default(16).meta(about('Alpha', 'The adapter is scaled by alpha / rank.')),
  max_length: z
    .int()
    .min(8)
    .max(131072)
    .default(2048)
    .meta(about('Longest example', 'Examples are cut off at this many tokens, or at the context length of the model.')),
  checkpoint_every: count
    .optional()
    .meta(about('Save every', 'Save the adapter every so many steps, as well as when the run ends.')),
  device: DeviceChoice.default('auto').meta(about('Device', 'Where to train. `auto` takes a GPU when there is one.')),
  kernels: KernelChoice.default('auto').meta(
    about('CPU kernels', '`auto` takes the fastest that this CPU can run. `portable` uses stock ggml operations.'),
  ),
  threads: count.max(1024).optional().meta(about('Threads', 'How many CPU threads to use. The default is every core.')),
})
export type Recipe = z.output<typeof Recipe>
export type RecipeInput = z.input<typeof Recipe>

/** Checks a recipe and fills in its defaults. A key left empty in YAML counts as not given. */
export function parseRecipe(fields: Record<string, unknown>): Recipe {
  const keys = Object.keys(Recipe.shape)
  const unknown = Object.keys(fields).find((key) => !keys.includes(key))
  if (unknown !== undefined) {
    const nearest = closest(unknown.slice(0, 64).toLowerCase(), keys)
    throw new WhetstoneError('bad_recipe', `The recipe has an unknown key "${unknown}".`, `Did you mean "${nearest}"?`)
  }

  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null))
  const parsed = Recipe.safeParse(given)
  if (parsed.success) return parsed.data

  const issue = parsed.error.issues[0]!
  const key = issue.path[0] as keyof Recipe
  const help = Recipe.shape[key].meta()?.description ?? ''
  if (given[key] === undefined) throw new WhetstoneError('bad_recipe', `The recipe has no "${key}".`, `Add it. ${help}`)
  throw new WhetstoneError('bad_recipe', `The recipe's "${key}" is not valid. ${issue.message}.`, `Correct it. ${help}`)
}
