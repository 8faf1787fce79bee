/** Measures this machine's training speed, and proposes a model and a number of epochs that fit a time budget. */
import { join } from 'node:path'
import { BenchRequest, type BenchResult, type Proposal } from '../contract/bench'
import type { Calls } from '../contract/channels'
import type { Progress } from '../contract/progress'
import type { CallContext, Handlers } from '../contract/protocol'
import { parseRecipe } from '../contract/recipe-rules'
import { suitedDefaults } from '../contract/suited-defaults'
import type { TaskKind } from '../contract/task-kind'
import type { Context } from '../runtime/context'
import { checkFreeSpace } from '../runtime/disk'
import { PeakMemory } from '../runtime/peak-memory'
import { scratchFolder } from '../runtime/scratch'
import { listModels } from '../store/models'
import { estimateFit, readCatalogue } from './models/catalogue'

const FILE_BYTES = {
  'smollm2-135m': 0.11e9,
  'lfm2-350m': 0.23e9,
  'qwen3.5-0.8b': 0.55e9,
  'gemma-2-2b': 1.8e9,
  'gemma-4-e2b': 3.5e9,
  'llama-3-8b': 5e9,
}
const BYTES_PER_TOKEN = 4
/** A chat template adds about this many tokens to each row. */
const TEMPLATE_TOKENS_PER_ROW = 20
/** A multiplier on the time of the training steps, for evaluation, loading and activation recomputation. */
const OVERHEAD = 1.3

async function bench(
  { home, supervisor }: Context,
  request: BenchRequest,
  { signal, report }: CallContext<Progress>,
): Promise<BenchResult> {
  if (!request.layers) checkFreeSpace(home.scratch, FILE_BYTES[request.shape], 'The model to measure with')
  await using folder = await scratchFolder(home)
  await using trainer = supervisor.start('trainer')
  using memory = new PeakMemory(trainer)
  const job = { ...request, path: join(folder.path, 'model.gguf'), threads: request.threads ?? supervisor.threads }
  const result = await trainer.call('bench', job, { signal, onUpdate: report })
  return { ...result, peak_mb: await memory.sample() }
}

type Candidate = Pick<Proposal, 'source' | 'name' | 'added'> & { parameters: number }

/** The passes that a run on these rows gets by default. They do not depend on the model. */
function defaultEpochs(rows: number, task: TaskKind | null): number {
  return suitedDefaults(parseRecipe({ model: 'any', data: 'any' }), { width: 1, task, rows }).epochs
}

/**
 * Proposes the largest model that can train for the task's default epochs within `minutes`. If none can, it proposes
 * the smallest, with fewer epochs or only some of the rows.
 */
export function propose(
  candidates: Candidate[],
  gflops: number,
  data: { rows: number; bytes: number; task?: TaskKind | undefined },
  minutes: number,
): Proposal {
  const wanted = defaultEpochs(data.rows, data.task ?? null)
  const tokens = data.bytes / BYTES_PER_TOKEN + TEMPLATE_TOKENS_PER_ROW * data.rows
  const epochSeconds = ({ parameters }: Candidate) => (OVERHEAD * 4 * parameters * tokens) / (gflops * 1e9)
  // Prefer a model that has already been added to one of similar size that needs a download.
  const preference = ({ parameters, added }: Candidate) => parameters * (added ? 1.5 : 1)
  const withinBudget = candidates.filter((each) => wanted * epochSeconds(each) <= 60 * minutes)
  const chosen =
    withinBudget.sort((one, other) => preference(other) - preference(one))[0] ??
    candidates.toSorted((one, other) => epochSeconds(one) - epochSeconds(other))[0]!
  const epochs = Math.min(wanted, (60 * minutes) / epochSeconds(chosen))
  const { source, name, added } = chosen
  if (epochs >= 1)
    return { source, name, added, epochs: Math.floor(epochs), seconds: Math.floor(epochs) * epochSeconds(chosen) }
  const max_rows = Math.max(1, Math.floor(epochs * data.rows))
  return { source, name, added, epochs: 1, max_rows, seconds: (epochSeconds(chosen) * max_rows) / data.rows }
}

export function benchHandlers(context: Context): Pick<Handlers<Calls>, 'system.bench' | 'system.propose'> {
  let gflops: number | undefined
  return {
    'system.bench': (request, call) => bench(context, request, call),

    async 'system.propose'({ minutes, ...data }, call) {
      gflops ??= (await bench(context, BenchRequest.parse({ layers: 8, tokens: 256, steps: 2 }), call)).gflops
      const own = listModels(context.db).filter(({ parameters, bytes }) => estimateFit(parameters, bytes).fits)
      const offered = readCatalogue().filter(({ fits }, index) => fits || index === 0)
      const candidates = [
        ...own.map(({ id, name, parameters }) => ({ source: id, name, parameters, added: true })),
        ...offered.map(({ source, name, parameters }) => ({ source, name, parameters, added: false })),
      ]
      return propose(candidates, gflops, data, minutes)
    },
  }
}
