/** The jobs that train random weights in the shapes of real models, and so need neither data nor a download. */
import configs from '../../src-main/models/synthetic-shapes.json' with { type: 'json' }

const RECURRENT_SHAPES = ['lfm2-350m', 'qwen3.5-0.8b']
/** The first step warms both sides up, and the faster of the two is reported. */
const STEP = { rank: 16, steps: 2 }
/** The prompts' and replies' tokens in a mean batch of the short job, in ChatML without a system prompt. */
const USUAL_BATCH = '18+8,18+10,20+11,21+11,22+12,23+13,24+15,25+20'
/** Four layers hold every kind that these shapes have, and keep their activations on a machine of 8 GB. */
const MEMORY_PLANS = [
  ...RECURRENT_SHAPES.map((shape) => ({ shape, layers: 4, lengths: [2048, 4096, 8192] })),
  { shape: 'gemma-4-e2b', lengths: [1024], limit: 5600 },
]

/** Runs `whetstone bench`, and fails if the step's loss is not a number, since such a step skips its update. */
function measure(whetstone, settings) {
  const given = Object.entries({ device: 'cpu', ...settings }).filter(([, value]) => value !== undefined)
  const result = whetstone('bench', ...given.flatMap(([key, value]) => [`--${key}`, String(value)]))
  if (!Number.isFinite(result.loss)) throw new Error(`The loss of ${settings.shape} is ${result.loss}.`)
  return result
}

const row = ({ kernels, seconds, peak_mb }) => ({
  kernels,
  seconds: Number(seconds.toFixed(2)),
  'peak MB': Math.round(peak_mb),
})

/** Times a step in Whetstone, and then in transformers with PEFT. It fails unless both train the same model. */
function compareStep(whetstone, peer, { shape, layers, kernels, batch }) {
  const ours = measure(whetstone, { ...STEP, shape, layers, kernels, batch })
  const config = { ...configs[shape], ...(layers && { num_hidden_layers: Number(layers) }) }
  const rows = batch.split(',').map((lengths) => lengths.split('+').map(Number))
  const theirs = peer('peer_step.py', { ...STEP, batch: rows, config, threads: ours.threads })
  const unequal = ['parameters', 'trained_parameters'].find((count) => ours[count] !== theirs[count])
  if (unequal) throw new Error(`${shape} has ${ours[unequal]} ${unequal}, and the peer ${theirs[unequal]}.`)
  console.table({ Whetstone: row(ours), 'transformers and PEFT': row(theirs) })
  console.log(`${shape}, rows of ${batch}: ${(theirs.seconds / ours.seconds).toFixed(2)} times the peer's speed.`)
}

/** Compares one row that is all trained, and then a usual batch. `tokens` or `batch` chooses one of them. */
export function benchStep(whetstone, peer, { shape: only, tokens, batch, ...options }) {
  const chosen = [tokens && `1+${tokens - 1}`, batch].filter(Boolean)
  for (const shape of only ? [only] : RECURRENT_SHAPES) {
    for (const batch of chosen.length > 0 ? chosen : ['1+511', USUAL_BATCH])
      compareStep(whetstone, peer, { ...options, shape, batch })
  }
}

/** Reports the peak memory of one step at each length, and what each token added since the length before. */
export function benchMemory(whetstone, { kernels, shape: only, ...options }) {
  const plans = only ? [MEMORY_PLANS.find(({ shape }) => shape === only) ?? { shape: only }] : MEMORY_PLANS
  for (const { shape, limit, ...plan } of plans) {
    const layers = options.layers ?? plan.layers
    const lengths = options.tokens?.split(',').map(Number) ?? plan.lengths ?? MEMORY_PLANS[0].lengths
    const results = lengths.map((tokens) =>
      measure(whetstone, { shape, layers, kernels, tokens, steps: 1, 'max-memory-mb': limit }),
    )
    const growth = (at) => (1024 * (results[at].peak_mb - results[at - 1].peak_mb)) / (lengths[at] - lengths[at - 1])
    const rows = results.map((result, at) => [
      `${lengths[at]} tokens`,
      { ...row(result), ...(at > 0 && { 'KB for each added token': Math.round(growth(at)) }) },
    ])
    console.log([shape, layers && `${layers} layers`, limit && `--max-memory-mb ${limit}`].filter(Boolean).join(', '))
    console.table(Object.fromEntries(rows))
  }
}
