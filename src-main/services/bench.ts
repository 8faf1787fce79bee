/** How fast this machine trains, and what it can therefore train in a given time. */
import { join } from 'node:path'
import { BenchRequest, type BenchResult, type Proposal } from '../contract/bench'
import type { Calls } from '../contract/channels'
import type { Progress } from '../contract/progress'
import type { CallContext, Handlers } from '../contract/protocol'
import type { Context } from '../runtime/context'
import { checkFreeSpace } from '../runtime/disk'
import { PeakMemory } from '../runtime/peak-memory'
import { scratchFolder } from '../runtime/scratch'
import { listModels } from '../store/models'
import { fitOf, readCatalogue } from './models/catalogue'

const FILE_BYTES = { 'smollm2-135m': 0.11e9, 'gemma-2-2b': 1.8e9, 'llama-3-8b': 5e9 }
const BYTES_IN_TOKEN = 4
/** A chat template adds about this many to each row. */
const ROW_TOKENS = 20
const USUAL_EPOCHS = 2
/** Scoring, loading and recomputation come on top of the steps. */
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

/** The largest model that has time for the usual passes, or else the smallest, for as much as there is time for. */
export function propose(
  candidates: Candidate[],
  gflops: number,
  data: { rows: number; bytes: number },
  minutes: number,
): Proposal {
  const tokens = data.bytes / BYTES_IN_TOKEN + ROW_TOKENS * data.rows
  const pass = ({ parameters }: Candidate) => (OVERHEAD * 4 * parameters * tokens) / (gflops * 1e9)
  // One that is here already wins over a download of about its size.
  const worth = ({ parameters, added }: Candidate) => parameters * (added ? 1.5 : 1)
  const inTime = candidates.filter((each) => USUAL_EPOCHS * pass(each) <= 60 * minutes)
  const chosen =
    inTime.sort((one, other) => worth(other) - worth(one))[0] ??
    candidates.toSorted((one, other) => pass(one) - pass(other))[0]!
  const passes = Math.min(USUAL_EPOCHS, (60 * minutes) / pass(chosen))
  const { source, name, added } = chosen
  if (passes >= 1)
    return { source, name, added, epochs: Math.floor(passes), seconds: Math.floor(passes) * pass(chosen) }
  const max_rows = Math.max(1, Math.floor(passes * data.rows))
  return { source, name, added, epochs: 1, max_rows, seconds: (pass(chosen) * max_rows) / data.rows }
}

export function benchHandlers(context: Context): Pick<Handlers<Calls>, 'system.bench' | 'system.propose'> {
  let gflops: number | undefined
  return {
    'system.bench': (request, call) => bench(context, request, call),

    async 'system.propose'({ minutes, ...data }, call) {
      gflops ??= (await bench(context, BenchRequest.parse({ layers: 8, tokens: 256, steps: 2 }), call)).gflops
      const own = listModels(context.db).filter(({ parameters, bytes }) => fitOf(parameters, bytes).fits)
      const offered = readCatalogue().filter(({ fits }, index) => fits || index === 0)
      const candidates = [
        ...own.map(({ id, name, parameters }) => ({ source: id, name, parameters, added: true })),
        ...offered.map(({ source, name, parameters }) => ({ source, name, parameters, added: false })),
      ]
      return propose(candidates, gflops, data, minutes)
    },
  }
}
