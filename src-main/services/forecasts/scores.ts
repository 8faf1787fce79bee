/** Scores a forecaster's run: on its own frames, on other data, and as the check of an export. */
import { existsSync } from 'node:fs'
import { copyFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { Reading } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { ExportCheck } from '../../contract/export'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { type Run, Score } from '../../contract/run'
import { readCard } from '../../forecast/forecaster-file'
import type { Context } from '../../runtime/context'
import { gridFiles, runFiles } from '../../runtime/run-files'
import { scratchFolder } from '../../runtime/scratch'
import { forecasterWeights } from '../runs/checkpoints'
import type { ScoreRequest } from '../scores/request'
import { engineFor } from './prepare'

type Call = CallContext<Progress>

/** The run's held-out frame file, or its training frame file when nothing was held out. */
export function ownFrames({ home }: Context, { run }: Run): { frames: string; held_out: boolean } {
  const files = gridFiles(runFiles(home, run).folder)
  return existsSync(files.eval) ? { frames: files.eval, held_out: true } : { frames: files.train, held_out: false }
}

async function evaluate(context: Context, { run, recipe }: Run, weights: string, frames: string, call: Call) {
  const { folder, log } = runFiles(context.home, run)
  await using worker = context.supervisor.start('forecaster', { log })
  const job = {
    engine: engineFor(recipe, context.supervisor.threads),
    recipe,
    weights,
    frames,
    train: gridFiles(folder).train,
  }
  return await worker.call('evaluate', job, { signal: call.signal, onUpdate: call.report })
}

/** Scores a run on the `dates` of the request, or else on all of its `data`. The dates of the recipe play no part. */
export async function scoreOnGrid(context: Context, run: Run, request: ScoreRequest, call: Call) {
  const weights = await forecasterWeights(context, run, request.step)
  const card = await readCard(weights)
  await using folder = await scratchFolder(context.home)
  const out = join(folder.path, 'scored.frames')
  const { train } = gridFiles(runFiles(context.home, run.run).folder)
  const source = { path: resolve(request.data), selection: { ...card.selection, dates: request.dates } }
  const { warnings } = await context.grids.use((worker) =>
    worker.call('extractScored', { ...source, card, train, out }, { signal: call.signal, onUpdate: call.report }),
  )
  for (const [option, value] of Object.entries(request)) {
    if (option in Reading.shape && Object.keys(value ?? {}).length > 0)
      warnings.push(`\`--${option}\` has no effect, since the data is a grid.`)
  }
  const result = await evaluate(context, run, weights, out, call)
  return { ...Score.parse(result), rows: result.rows, truncated: 0, dropped: 0, warnings }
}

/** Copies the weights to `out`, and checks that the copy has the same loss as the original. */
export async function exportForecaster(
  context: Context,
  run: Run,
  weights: string,
  out: string,
  call: Call,
): Promise<ExportCheck> {
  await copyFile(weights, out)
  const { frames, held_out } = ownFrames(context, run)
  const oneStep = { ...run, recipe: { ...run.recipe, lead_steps: 1 } }
  const { loss: trained_loss, base_loss, rows } = await evaluate(context, oneStep, weights, frames, call)
  const { loss: exported_loss } = await evaluate(context, oneStep, out, frames, call)
  if (Math.abs(exported_loss - trained_loss) <= 1e-4 * trained_loss)
    return { base_loss, trained_loss, exported_loss, rows, held_out }
  const message = `The exported file has a loss of ${exported_loss}, and the forecaster has ${trained_loss}.`
  throw new WhetstoneError('export_mismatch', message, 'Check the disk, and export again.')
}
