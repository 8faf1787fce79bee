import { type ForecasterCard, Settings } from '../../contract/forecaster'
import { Selection } from '../../contract/grid'
import type { Progress } from '../../contract/progress'
import { keepsBest } from '../../contract/recipe-rules'
import { Score } from '../../contract/run'
import type { ForecastJob } from '../../contract/workers/forecaster'
import { Epochs } from '../../datasets/batches'
import { shardInOrder } from '../../training/distributed/sharding'
import { runTrainer, type TrainCall } from '../../training/jobs/run-trainer'
import { readCard } from '../forecaster-file'
import { FrameFile } from '../grids/frame-file'
import { ForecastLearner } from '../learner'
import { score } from '../scores'
import { openForecaster } from './open'

/**
 * The lowest threshold for divergence. On normalised values, forecasting the mean has a loss of about 1, and
 * persistence at most about 2.
 */
const MIN_DIVERGED_LOSS = 25

export async function train(job: ForecastJob, call: TrainCall): Promise<{ finished: boolean }> {
  const { recipe } = job
  const { signal, report } = call
  using frames = FrameFile.open(job.train)
  using heldOut = job.eval === null ? null : FrameFile.open(job.eval)
  const card: ForecasterCard = {
    version: 1,
    settings: Settings.strip().parse(recipe),
    selection: Selection.parse(recipe),
    grid: frames.contents.grid,
    // Fine-tuning keeps the previous stage's normalisation, since its weights were trained with that.
    statistics: job.start === null ? frames.contents.statistics : (await readCard(job.start)).statistics,
  }
  using model = await openForecaster(job.engine, card)
  if (job.start === null) model.initialise(recipe.seed)
  else await model.load(job.start)

  using learner = new ForecastLearner(model, frames, recipe)
  const starts = frames.starts(recipe.input_steps + recipe.rollout_steps)
  const epochs = new Epochs(starts.length, recipe)
  const batch = (step: number) => epochs.batch(step).map((index) => starts[index]!)

  const onProgress = (progress: Progress) => report({ event: 'progress', progress })
  async function scoreAt(step: number): Promise<Score> {
    // Long lead times are the most expensive to score, so they are scored only at steps whose score may be reported.
    const isReported = step === epochs.steps || (step === 0 ? job.start !== null : keepsBest(recipe))
    const lead_steps = isReported ? recipe.lead_steps : 1
    return Score.parse(
      await score(model, heldOut!, { ...recipe, lead_steps, train: frames, signal, report: onProgress }),
    )
  }

  const { windows, segmentSteps } = learner.pass
  return await runTrainer(job, { device: model.device, microBatch: windows * segmentSteps }, call, {
    source: { steps: epochs.steps, stepsInEpoch: epochs.stepsInEpoch, batch },
    learner,
    shardBatch: shardInOrder,
    divergenceThreshold: (firstLoss) => Math.max(MIN_DIVERGED_LOSS, 4 * firstLoss),
    score: heldOut ? scoreAt : undefined,
  })
}
