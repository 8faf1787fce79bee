/** Each recipe field is declared here once, with its default, range and help. The wizard, CLI and docs draw on it. */
import { z } from 'zod'
import { agentFields } from './agent-recipe'
import { criticFields } from './critic-recipe'
import { ColumnMap, Reading } from './dataset'
import { forecastFields } from './forecast-recipe'
import {
  describeMethods,
  isRewardModel,
  Method,
  methods,
  methodsOfKind,
  methodsWhere,
  methodsWith,
  onPolicyPair,
} from './methods'
import { Quant } from './model'
import { about, count } from './recipe-field'
import { rewardFields } from './reward-model'
import { roleFields } from './roles'
import { scoringFields } from './scoring-recipe'
import { Thinking } from './template-settings'

export const DeviceChoice = z.enum(['auto', 'cpu', 'cuda', 'vulkan', 'metal'])
export type DeviceChoice = z.infer<typeof DeviceChoice>

export const KernelChoice = z.enum(['auto', 'avx512', 'avx2', 'portable'])
export type KernelChoice = z.infer<typeof KernelChoice>

export const LoraTarget = z.enum([
  'q',
  'k',
  'v',
  'qkv',
  'o',
  'gate',
  'up',
  'gate_up',
  'down',
  'conv',
  'linear_attn',
  'per_layer',
  'experts',
])
export type LoraTarget = z.infer<typeof LoraTarget>

export const MAX_EPOCHS = 1000
// Conditions for `about`, which limit a field to the methods that it has an effect on.
const forOffline = { method: methodsOfKind('offline') }
const forWriters = { method: methodsOfKind('offline').filter((method) => !isRewardModel(method)) }
const forLanguage = { method: methodsOfKind('offline', 'rl') }
const weight = z.number().positive().max(100).default(1)
const decay = z.number().min(0).max(0.99999)

export const Recipe = z.strictObject({
  method: Method.default('sft').meta(about('Method', describeMethods(Method.options))),
  from: z
    .string()
    .min(1)
    .optional()
    .meta(
      about(
        'Start from',
        'An earlier run to continue, as `RUN` or `RUN@STEP`. Its model and adapter size are inherited.',
      ),
    ),
  adapter: z
    .string()
    .min(1)
    .optional()
    .meta(
      about(
        'Start from an adapter',
        'A GGUF adapter or a PEFT folder to train further. Its rank, alpha and layers are used.',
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
      'The quantization to convert `model` to, if it is new. Safetensors become `q4_k_m` by default.',
      forLanguage,
    ),
  ),
  ...roleFields,
  on_policy: z
    .boolean()
    .optional()
    .meta(
      about(
        'On its own replies',
        "Has the teacher judge the student's own replies. The method then becomes `on_policy_distill`.",
        { method: onPolicyPair },
      ),
    ),
  data: z.string().min(1).meta(about('Data', 'A file, a folder, or a dataset on the hub as `hf:owner/name`.')),
  more_data: Reading.shape.more_data.meta(
    about('More data', 'Further files, read after `data`. You can also give `data` as a list.', forLanguage),
  ),
  map: ColumnMap.optional().meta(
    about('Columns', 'Which column holds each field, such as `prompt` and `answer`.', forLanguage),
  ),
  sheet: Reading.shape.sheet.meta(about('Sheet', 'The sheet of a workbook, by name or by number from 1.', forLanguage)),
  header_row: Reading.shape.header_row.meta(
    about(
      'Header row',
      'The row of a table that holds the column names, numbered from 1 as an editor shows it. 0 for none.',
      forLanguage,
    ),
  ),
  ignore: Reading.shape.ignore.meta(
    about('Ignored columns', 'Columns, or keys such as `messages.name`, that are not to be used.', forLanguage),
  ),
  good_labels: Reading.shape.good_labels.meta(
    about(
      'Good labels',
      'The values of the label that mark a good reply, such as `">=4"`. Any other marks a bad one.',
      forLanguage,
    ),
  ),
  answer_index: Reading.shape.answer_index.meta(
    about(
      'Numbered answers',
      'How a number picks one of the options: `from_0`, `from_1`, or `none` if the number is the answer itself.',
      forLanguage,
    ),
  ),
  assistant: Reading.shape.assistant.meta(
    about(
      'Speakers to learn from',
      'For a file with one message in each row: the speakers whose messages are trained on.',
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
      method: methodsWith('system'),
    }),
  ),
  thinking: Thinking.default('auto').meta(
    about('Thinking', "Turns a model's thinking on or off in its prompts. With auto, its chat template decides.", {
      method: methodsWith('system'),
    }),
  ),
  image_size: z
    .int()
    .min(32)
    .max(4096)
    .optional()
    .meta(
      about(
        'Picture size',
        'The longest edge in pixels at which the model sees a picture, or for Qwen the edge of a square of its area. Larger shows finer detail, and is slower. Each family has a default.',
        { method: methodsWith('system') },
      ),
    ),
  picture_dropout: z
    .number()
    .min(0)
    .max(0.9)
    .optional()
    .meta(
      about(
        'Picture dropout',
        "The share of a picture's tokens that each step leaves out, which helps on few photos. Use 0 if the answer rests on a small detail. By default it is 0.5 when SmolVLM learns labels, and otherwise 0.",
        { method: methodsWith('picture_dropout') },
      ),
    ),
  tool_template: z
    .boolean()
    .default(true)
    .meta(
      about(
        'Template for tools',
        "Lay out conversations with tools by the model's `tool_use` template, if it has one.",
        {
          method: methodsWith('system'),
        },
      ),
    ),
  eval_data: z.string().min(1).optional().meta(about('Held-out data', 'A file to score on, which is not trained on.')),
  eval_sheet: Reading.shape.eval_sheet.meta(
    about('Held-out sheet', 'The sheet of `eval_data`, where that differs from `sheet`.', forLanguage),
  ),
  max_rows: count
    .optional()
    .meta(about('Row limit', 'Use a random sample of this many rows, where the data has more.', forOffline)),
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
        method: methodsWith('beta'),
      }),
    ),
  loss: z
    .enum(Object.values(methods).flatMap(({ losses }) => losses))
    .default('sigmoid')
    .meta(
      about(
        'Loss',
        'For pairs, `sigmoid` keeps widening the margin, and `ipo` aims at a fixed one. ' +
          'For groups, `grpo` and `minirl` clip each token, and `gspo` clips whole episodes.',
        { method: methodsWhere(({ losses }) => losses.length > 0) },
      ),
    ),
  label_smoothing: z
    .number()
    .min(0)
    .max(0.49)
    .default(0)
    .meta(
      about('Label smoothing', 'The share of pairs that are assumed to be labelled the wrong way round.', {
        method: methodsWith('label_smoothing'),
        loss: ['sigmoid'],
      }),
    ),
  desirable_weight: weight.meta(
    about('Weight of good replies', 'Raise it when the data has fewer good replies than bad.', {
      method: methodsWith('desirable_weight'),
    }),
  ),
  undesirable_weight: weight.meta(
    about('Weight of bad replies', 'Raise it when the data has fewer bad replies than good.', {
      method: methodsWith('undesirable_weight'),
    }),
  ),
  ...agentFields,
  ...rewardFields,
  ...criticFields,
  ...forecastFields,
  epochs: count.max(MAX_EPOCHS).default(2).meta(about('Passes', 'How many times training goes through the data.')),
  max_steps: count.optional().meta(about('Step limit', 'Stop after this many updates, even within a pass.')),
  batch_size: count
    .max(65536)
    .default(8)
    .meta(about('Batch size', 'How many examples, pairs or episodes make one update.')),
  micro_batch_size: count
    .optional()
    .meta(about('Micro-batch size', 'The most examples computed at once. It changes memory use, not the result.')),
  learning_rate: z
    .union([z.number().positive().max(1), z.literal('auto')], 'Expected a number above 0 and up to 1, or auto')
    .default(1e-3)
    .meta(
      about(
        'Learning rate',
        'The size of each update. Lower it if the loss jumps about or grows. With `auto`, short trials choose it.',
      ),
    ),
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
      about('Floor', 'Where the schedule ends, as a share of the learning rate.', {
        schedule: ['cosine', 'sgdr', 'linear'],
      }),
    ),
  cycle_steps: count.optional().meta(
    about('First cycle', 'The steps before the first restart. By default, three cycles fill the run.', {
      schedule: ['sgdr'],
    }),
  ),
  cycle_growth: count
    .max(10)
    .default(2)
    .meta(about('Cycle growth', 'Each cycle is this many times as long as the one before.', { schedule: ['sgdr'] })),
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
    .meta(about('Gradient clipping', 'A gradient with a larger norm is scaled down to this. 0 for no limit.')),
  max_loss: z
    .number()
    .positive()
    .optional()
    .meta(
      about(
        'Highest loss',
        'The run fails as diverged if five steps in a row exceed this. By default it is set from the first loss.',
      ),
    ),
  shuffle: z
    .enum(['sample', 'stratified', 'batch', 'none'])
    .default('sample')
    .meta(
      about(
        'Shuffle',
        'Mix the examples, mix them so that each batch has its share of each answer, mix whole batches, or keep the order of the file.',
      ),
    ),
  seed: z
    .int()
    .min(0)
    .max(2 ** 32 - 1)
    .default(0)
    .meta(about('Seed', 'Decides the held-out rows, the order of the data and the initial weights.')),
  tuning: z
    .enum(['lora', 'full'])
    .default('lora')
    .meta(
      about(
        'Tuning',
        '`lora` trains a small adapter. `full` trains every weight, and needs 16 bytes of memory per weight.',
        forWriters,
      ),
    ),
  init: z
    .enum(['pretrained', 'random'])
    .default('pretrained')
    .meta(
      about('First weights', "`random` keeps only the model's shape and tokenizer, and trains from scratch.", {
        tuning: ['full'],
        method: methodsWith('init'),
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
        'Any of `q`, `k`, `v`, `o`, `gate`, `up` and `down`. Some models have `qkv`, `gate_up`, `conv`, `linear_attn`, `per_layer` or `experts`. By default, all but `experts`.',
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
        "In tokens, up to the model's context length. Longer rows are cut off, and documents are split.",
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
    .meta(about('Sample replies', 'How many held-out prompts to answer each time that the run is scored.', forWriters)),
  ...scoringFields,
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
    about(
      'CPU kernels',
      '`auto` takes the fastest that this CPU can run, which may round to bf16 or 8 bits. `avx2` and `avx512` do not. `portable` uses stock ggml operations.',
    ),
  ),
  max_memory_mb: count
    .optional()
    .meta(
      about(
        'Memory limit',
        'In MB, on the device that trains. A lower limit is slower. By default it is set from the free memory.',
        forLanguage,
      ),
    ),
  threads: count.max(1024).optional().meta(about('Threads', 'How many CPU threads to use. The default is every core.')),
})
export type Recipe = z.output<typeof Recipe>
