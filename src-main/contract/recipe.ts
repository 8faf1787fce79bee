/** Each recipe field is declared here once, with its default, range and help. The wizard, CLI and docs draw on it. */
import { closest } from 'fastest-levenshtein'
import { z } from 'zod'
import { agentFields, forAgents } from './agent-recipe'
import { ColumnMap, Reading } from './dataset'
import { WhetstoneError } from './errors'
import { forecastFields, forForecasts } from './forecast-recipe'
import { isAgent, Method } from './methods'
import { Quant } from './model'
import { about, type Condition, count } from './recipe-field'

export const DeviceChoice = z.enum(['auto', 'cpu', 'cuda', 'vulkan', 'metal'])
export type DeviceChoice = z.infer<typeof DeviceChoice>

export const KernelChoice = z.enum(['auto', 'avx512', 'avx2', 'portable'])
export type KernelChoice = z.infer<typeof KernelChoice>

export const LoraTarget = z.enum(['q', 'k', 'v', 'o', 'gate', 'up', 'down', 'experts'])
export type LoraTarget = z.infer<typeof LoraTarget>

const MOST_EPOCHS = 1000
/** Of a forecaster that goes on from another. */
const FINE_TUNING_RATE = 5e-4
const forData = { method: ['sft', 'text', 'dpo', 'kto'] }
const forLanguage = { method: [...forData.method, ...forAgents.method] }
const weight = z.number().positive().max(100).default(1)
const decay = z.number().min(0).max(0.99999)

export const Recipe = z.strictObject({
  method: Method.default('sft').meta(
    about(
      'Method',
      '`sft` learns replies, `text` documents, `dpo` pairs of replies, and `kto` labelled replies. `grpo` and `agent_dpo` learn from attempts at tasks, and `forecast` from gridded data.',
    ),
  ),
  from: z
    .string()
    .min(1)
    .optional()
    .meta(about('Start from', 'A run to go on from, as `RUN` or `RUN@STEP`. It gives the model and its shape.')),
  adapter: z
    .string()
    .min(1)
    .optional()
    .meta(
      about(
        'Start from an adapter',
        'A GGUF adapter or a PEFT folder to train on. It gives the rank, alpha and layers.',
        {
          ...forLanguage,
          tuning: ['lora'],
        },
      ),
    ),
  model: z
    .string()
    .min(1)
    .optional()
    .meta(
      about('Model', 'A model id, a hub repository or a path. Every method but `forecast` needs one.', forLanguage),
    ),
  quant: Quant.optional().meta(
    about(
      'Precision',
      'What to convert `model` to when it has not been added yet. Safetensors become `q4_k_m`.',
      forLanguage,
    ),
  ),
  data: z.string().min(1).meta(about('Data', 'A file, a folder, or a dataset on the hub as `hf:owner/name`.')),
  more_data: Reading.shape.more_data.meta(
    about('More data', 'Further files, read after `data`. A list given as `data` fills this.', forLanguage),
  ),
  map: ColumnMap.optional().meta(
    about('Columns', 'Which column holds each field, such as `prompt` and `answer`.', forLanguage),
  ),
  sheet: Reading.shape.sheet.meta(about('Sheet', 'The sheet of a workbook, by name or by number from 1.', forLanguage)),
  assistant: Reading.shape.assistant.meta(
    about(
      'Speakers to learn from',
      'Where each row is one message, the speakers whose messages are the replies.',
      forLanguage,
    ),
  ),
  clean: Reading.shape.clean.meta(
    about(
      'Cleaning',
      'Any of `duplicates`, `quotes` (quoted mail and signatures), `emails` and `phones`.',
      forLanguage,
    ),
  ),
  system: Reading.shape.system.meta(
    about('Instructions', 'A system prompt for each row that has none. Chat and exports use it too.', {
      method: ['sft', 'dpo', 'kto', ...forAgents.method],
    }),
  ),
  eval_data: z.string().min(1).optional().meta(about('Held-out data', 'A file to score on, which is not trained on.')),
  eval_sheet: Reading.shape.eval_sheet.meta(
    about('Held-out sheet', 'The sheet of `eval_data`, where that differs from `sheet`.', forLanguage),
  ),
  max_rows: count
    .optional()
    .meta(about('Row limit', 'Use a random sample of this many rows, where the data has more.', forData)),
  eval_fraction: z
    .number()
    .min(0)
    .max(0.5)
    .default(0.1)
    .meta(about('Held-out share', 'The share of rows kept back for scoring when there is no `eval_data`. 0 for none.')),
  beta: z
    .number()
    .positive()
    .max(10)
    .default(0.1)
    .meta(
      about('Beta', 'A higher value keeps the model closer to where it started.', {
        method: ['dpo', 'kto', 'agent_dpo'],
      }),
    ),
  loss: z
    .enum(['sigmoid', 'ipo', 'grpo', 'gspo', 'minirl'])
    .default('sigmoid')
    .meta(
      about(
        'Loss',
        'For pairs, `ipo` aims at a fixed gap, not an ever wider one. For groups, `gspo` weighs whole episodes.',
        { method: ['dpo', ...forAgents.method] },
      ),
    ),
  label_smoothing: z
    .number()
    .min(0)
    .max(0.49)
    .default(0)
    .meta(
      about('Label smoothing', 'The share of pairs taken to be the wrong way round.', {
        method: ['dpo', 'agent_dpo'],
        loss: ['sigmoid'],
      }),
    ),
  desirable_weight: weight.meta(
    about('Weight of good replies', 'Raise it when good replies are the fewer.', { method: ['kto'] }),
  ),
  undesirable_weight: weight.meta(
    about('Weight of bad replies', 'Raise it when bad replies are the fewer.', { method: ['kto'] }),
  ),
  ...agentFields,
  ...forecastFields,
  epochs: count.max(MOST_EPOCHS).default(2).meta(about('Passes', 'How many times training goes through the data.')),
  max_steps: count.optional().meta(about('Step limit', 'Stop after this many updates, even within a pass.')),
  batch_size: count
    .max(65536)
    .default(8)
    .meta(about('Batch size', 'How many examples, pairs or episodes make one update.')),
  micro_batch_size: count
    .optional()
    .meta(about('Micro-batch size', 'The most examples computed at once. It changes memory use, not the result.')),
  learning_rate: z
    .number()
    .positive()
    .max(1)
    .default(1e-3)
    .meta(about('Learning rate', 'The size of each update. Lower it if the loss jumps about or grows.')),
  schedule: z
    .enum(['cosine', 'sgdr', 'linear', 'constant'])
    .default('cosine')
    .meta(about('Schedule', 'How the learning rate falls over the run. `sgdr` is a cosine that restarts.')),
  warmup_steps: z.int().min(0).default(0).meta(about('Warm-up steps', 'Steps over which the learning rate rises.')),
  schedule_floor: z
    .number()
    .min(0)
    .max(1)
    .default(0)
    .meta(
      about('Floor', 'The share of the learning rate that it falls to.', { schedule: ['cosine', 'sgdr', 'linear'] }),
    ),
  cycle_steps: count.optional().meta(
    about('First cycle', 'The steps before the first restart. By default, three cycles fill the run.', {
      schedule: ['sgdr'],
    }),
  ),
  cycle_growth: count
    .max(10)
    .default(2)
    .meta(about('Cycle growth', 'Each cycle is this many times the one before.', { schedule: ['sgdr'] })),
  weight_decay: z
    .number()
    .min(0)
    .max(1)
    .default(0)
    .meta(about('Weight decay', 'How hard each update pulls the trained weights towards zero.')),
  adam_beta1: decay
    .default(0.9)
    .meta(about('Adam beta 1', 'How long the optimizer remembers the direction of the gradient.')),
  adam_beta2: decay
    .default(0.999)
    .meta(about('Adam beta 2', 'How long the optimizer remembers the size of the gradient.')),
  max_grad_norm: z
    .number()
    .min(0)
    .default(1)
    .meta(about('Gradient clipping', 'A longer gradient is shortened to this length. 0 for no limit.')),
  max_loss: z
    .number()
    .positive()
    .optional()
    .meta(
      about(
        'Highest loss',
        'Five steps in a row above this end the run as diverged. By default it follows the first loss.',
      ),
    ),
  shuffle: z
    .enum(['sample', 'batch', 'none'])
    .default('sample')
    .meta(about('Shuffle', 'Mix the examples, mix whole batches, or keep the order of the file.')),
  seed: z
    .int()
    .min(0)
    .max(2 ** 32 - 1)
    .default(0)
    .meta(about('Seed', 'Fixes the held-out rows, the order of the data and the first trained weights.')),
  tuning: z
    .enum(['lora', 'full'])
    .default('lora')
    .meta(
      about(
        'Tuning',
        '`lora` trains a small adapter. `full` trains every weight, in 16 bytes of memory for each.',
        forData,
      ),
    ),
  init: z
    .enum(['pretrained', 'random'])
    .default('pretrained')
    .meta(
      about('First weights', "`random` keeps only the model's shape and tokenizer, and trains from scratch.", {
        tuning: ['full'],
        method: ['sft', 'text'],
      }),
    ),
  rank: count
    .max(512)
    .default(16)
    .meta(about('Rank', 'The size of the adapter. A larger one can learn more.', { ...forLanguage, tuning: ['lora'] })),
  alpha: z
    .number()
    .positive()
    .max(4096)
    .default(16)
    .meta(about('Alpha', 'The adapter is scaled by alpha / rank.', { ...forLanguage, tuning: ['lora'] })),
  targets: z
    .array(LoraTarget)
    .min(1)
    .optional()
    .meta(
      about(
        'Adapted layers',
        'Any of `q`, `k`, `v`, `o`, `gate`, `up`, `down` and `experts`. By default, all but the last.',
        {
          ...forLanguage,
          tuning: ['lora'],
        },
      ),
    ),
  max_length: z
    .int()
    .min(8)
    .max(131072)
    .default(2048)
    .meta(
      about(
        'Longest example',
        "In tokens, within the model's context. Longer rows are cut off, and text is split.",
        forLanguage,
      ),
    ),
  eval_every: count
    .optional()
    .meta(about('Score every', 'Steps between held-out scores. By default a run has 4 to 20 of them.')),
  sample_replies: z
    .int()
    .min(0)
    .max(8)
    .default(0)
    .meta(about('Sample replies', 'How many held-out prompts to answer each time that the run is scored.', forData)),
  patience: count
    .optional()
    .meta(about('Patience', 'End early after this many held-out scores with no new best, and keep the best.')),
  keep_best: z
    .boolean()
    .default(false)
    .meta(about('Keep the best', 'Chat with and export the checkpoint with the best held-out score, not the last.')),
  checkpoint_every: count
    .optional()
    .meta(about('Save every', 'Save a checkpoint every so many steps, as well as by time.')),
  checkpoint_minutes: z
    .number()
    .min(0)
    .default(5)
    .meta(about('Minutes between saves', 'Save a checkpoint when this long has passed since the last. 0 for never.')),
  keep_checkpoints: count
    .max(1000)
    .default(3)
    .meta(about('Checkpoints kept', 'Older ones are deleted, apart from the best.')),
  device: DeviceChoice.default('auto').meta(about('Device', 'Where to train. `auto` takes a GPU when there is one.')),
  kernels: KernelChoice.default('auto').meta(
    about('CPU kernels', '`auto` takes the fastest that this CPU can run. `portable` uses stock ggml operations.'),
  ),
  max_memory_mb: count
    .optional()
    .meta(
      about(
        'Memory limit',
        'In MB, on the device that trains. Less memory costs time. By default it follows what is free.',
        forLanguage,
      ),
    ),
  threads: count.max(1024).optional().meta(about('Threads', 'How many CPU threads to use. The default is every core.')),
})
export type Recipe = z.output<typeof Recipe>
export type RecipeInput = z.input<typeof Recipe>

type Fields = Record<string, unknown>

/** Defaults that suit only some runs. docs/methods.md says how they were chosen. Later entries win. */
export const specialDefaults: [when: Condition, defaults: Partial<Recipe>][] = [
  [{ method: ['text'] }, { epochs: 1, max_length: 512 }],
  [{ method: ['dpo', 'kto'] }, { learning_rate: 2e-4 }],
  [forAgents, { epochs: 1, schedule: 'constant' }],
  [{ method: ['grpo'] }, { loss: 'grpo', batch_size: 32, learning_rate: 1e-4 }],
  [
    { method: ['grpo'], loss: ['gspo'] },
    { clip_low: 3e-4, clip_high: 4e-4 },
  ],
  [{ method: ['agent_dpo'] }, { min_reward_gap: 0.2, learning_rate: 2e-4 }],
  [forForecasts, { eval_fraction: 0.2, epochs: 15, max_steps: 1000, learning_rate: 2e-3 }],
  [{ tuning: ['full'] }, { learning_rate: 1e-4 }],
  [{ tuning: ['full'], method: ['dpo', 'kto'] }, { learning_rate: 3e-5 }],
  [
    { tuning: ['full'], init: ['random'] },
    { learning_rate: 1e-3, warmup_steps: 20 },
  ],
]

function defaultOf(key: keyof Recipe): unknown {
  return Recipe.shape[key].safeParse(undefined).data
}

/** The first field of a condition that is not met. */
function unmet(condition: Condition, fields: Fields): keyof Recipe | undefined {
  const keys = Object.keys(condition) as (keyof Recipe)[]
  return keys.find((key) => !condition[key]!.includes((fields[key] ?? defaultOf(key)) as string))
}

export function specialDefaultsFor(fields: Fields): Partial<Recipe> {
  const met = specialDefaults.reduce<Partial<Recipe>>(
    (all, [when, defaults]) => (unmet(when, fields) ? all : { ...all, ...defaults }),
    {},
  )
  const isForecast = fields.method === 'forecast'
  // An agent or a forecaster that is given a number of steps takes them all, however few its tasks or frames.
  if (fields.max_steps !== undefined && (isForecast || !unmet(forAgents, fields))) met.epochs = MOST_EPOCHS
  if (isForecast && fields.epochs !== undefined) delete met.max_steps
  if (isForecast && fields.from !== undefined) met.learning_rate = FINE_TUNING_RATE
  return met
}

/** The field whose value leaves `key` with no effect, if there is one. */
export function overruledBy(key: keyof Recipe, fields: Fields): keyof Recipe | undefined {
  return unmet((Recipe.shape[key].meta()?.only ?? {}) as Condition, fields)
}

/** A sentence for each field that was changed to no effect. */
export function idleFields(recipe: Recipe): string[] {
  return (Object.keys(Recipe.shape) as (keyof Recipe)[]).flatMap((key) => {
    const other = recipe[key] !== defaultOf(key) && overruledBy(key, recipe)
    return other ? `\`${key}\` has no effect, since \`${other}\` is ${recipe[other] as string}.` : []
  })
}

export function keepsBest({ keep_best, patience }: Recipe): boolean {
  return keep_best || patience !== undefined
}

/** The first is the method's default. */
export function lossesOf(method: Method): Recipe['loss'][] {
  return method === 'grpo' ? ['grpo', 'gspo', 'minirl'] : ['sigmoid', 'ipo']
}

/** Why a recipe for an agent cannot be run, with what to do about it. */
function agentFault(recipe: Recipe): [string, string] | undefined {
  const { method, tuning, batch_size, group_size, environment, mcp_config, max_new_tokens, max_length } = recipe
  if (tuning === 'full') return ['An agent is trained as an adapter.', 'Set `tuning` to lora.']
  if (method === 'grpo' && batch_size % group_size !== 0) {
    const fitting = group_size * Math.ceil(batch_size / group_size)
    return [
      `A batch of ${batch_size} episodes does not hold whole groups of ${group_size}.`,
      `Set \`batch_size\` to ${fitting}, or change \`group_size\`.`,
    ]
  }
  if (environment === 'mcp' && !mcp_config) {
    return ['The recipe has no "mcp_config".', 'Add it. It names a JSON file with an `mcpServers` map.']
  }
  if (max_new_tokens < max_length) return undefined
  return ['The longest reply leaves no room for a prompt.', 'Lower `max_new_tokens`, or raise `max_length`.']
}

function checkAgreement(recipe: Recipe): Recipe {
  const { method, loss } = recipe
  if (method !== 'forecast' && recipe.model === undefined) {
    throw new WhetstoneError(
      'bad_recipe',
      'The recipe has no "model".',
      'Add it: a model id, a hub repository or a path.',
    )
  }
  if (!overruledBy('loss', recipe) && !lossesOf(method).includes(loss)) {
    const hint = `Choose one of ${lossesOf(method).join(', ')}.`
    throw new WhetstoneError('bad_recipe', `The method ${method} has no loss ${loss}.`, hint)
  }
  const fault = isAgent(method) && agentFault(recipe)
  if (fault) throw new WhetstoneError('bad_recipe', ...fault)
  if (recipe.adapter !== undefined && (recipe.from !== undefined || overruledBy('adapter', recipe))) {
    const hint = 'It needs a language model, `tuning: lora`, and no `from`.'
    throw new WhetstoneError('bad_recipe', 'This recipe cannot start from an adapter.', hint)
  }
  if (recipe.init === 'random' && (recipe.from !== undefined || overruledBy('init', recipe))) {
    const hint = 'It needs `tuning: full`, the method `text` or `sft`, and no `from`.'
    throw new WhetstoneError('bad_recipe', 'This recipe cannot start from random weights.', hint)
  }
  return recipe
}

/** A number in quotes, where the field takes no text. */
function unquoted(key: keyof Recipe, value: unknown): unknown {
  const isNumeral = typeof value === 'string' && /^-?\d+(\.\d+)?(e-?\d+)?$/i.test(value)
  return isNumeral && !Recipe.shape[key].safeParse(value).success ? Number(value) : value
}

/** Checks a recipe and fills in its defaults. A key left empty in YAML counts as not given. */
export function parseRecipe(fields: Fields): Recipe {
  const keys = Object.keys(Recipe.shape)
  const unknown = Object.keys(fields).find((key) => !keys.includes(key))
  if (unknown !== undefined) {
    const nearest = closest(unknown.slice(0, 64).toLowerCase(), keys)
    throw new WhetstoneError('bad_recipe', `The recipe has an unknown key "${unknown}".`, `Did you mean "${nearest}"?`)
  }

  const given = Object.fromEntries(
    Object.entries(fields)
      .filter(([, value]) => value != null)
      .map(([key, value]) => [key, unquoted(key as keyof Recipe, value)]),
  )
  const parsed = Recipe.safeParse({ ...specialDefaultsFor(given), ...given })
  if (parsed.success) return checkAgreement(parsed.data)

  const issue = parsed.error.issues[0]!
  const key = issue.path[0] as keyof Recipe
  const help = Recipe.shape[key].meta()?.description ?? ''
  if (given[key] === undefined) throw new WhetstoneError('bad_recipe', `The recipe has no "${key}".`, `Add it. ${help}`)
  throw new WhetstoneError('bad_recipe', `The recipe's "${key}" is not valid. ${issue.message}.`, `Correct it. ${help}`)
}
