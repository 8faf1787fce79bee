/** Divides a recipe's data into the frames that are trained on and those that are held out. */
import { WhetstoneError } from '../../contract/errors'
import { architectureOf, coarseningFor, type ForecasterCard, minBytes, Settings } from '../../contract/forecaster'
import { describeCadence, type Grid, Selection } from '../../contract/grid'
import type { Recipe } from '../../contract/recipe'
import type { DataSummary } from '../../contract/run'
import type { Range } from '../../tensor/ranges'
import type { WorkContext } from './catalogue'
import { extract, type Part, wholeOf } from './extract'
import { fingerprintsOf, FrameFile } from './frame-file'
import { checkHasValues, openView } from './open-view'
import { frameSize } from './view'

function divide({ length }: Range, share: number): [Range, Range] {
  const start = length - Math.max(1, Math.round(share * length))
  return [
    { start: 0, length: start },
    { start, length: length - start },
  ]
}

/** Holds out `eval_data` if it is given, or else the last samples if there are several, or else the last times. */
async function split(
  recipe: Recipe,
  card: ForecasterCard | null,
  work: WorkContext,
): Promise<[Part, Part | undefined]> {
  const selection = Selection.parse(recipe)
  const whole = wholeOf(await openView({ path: recipe.data, selection }, card, work))
  if (recipe.eval_data !== undefined) {
    const statistics = { mean: [], deviation: [] }
    const trainingCard = {
      version: 1,
      settings: Settings.strip().parse(recipe),
      selection,
      grid: whole.view.grid,
      statistics,
    } as const
    return [
      whole,
      wholeOf(
        await openView({ path: recipe.eval_data, selection: { ...selection, dates: undefined } }, trainingCard, work),
      ),
    ]
  }
  if (recipe.eval_fraction === 0) return [whole, undefined]
  const along = whole.samples.length > 1 ? 'samples' : 'times'
  const [kept, held] = divide(whole[along], recipe.eval_fraction)
  return [
    { ...whole, [along]: kept },
    { ...whole, [along]: held },
  ]
}

/** Counts the windows of `length` frames with no gap in time, assuming that no frame is wholly missing. */
function countWindows({ view, samples, times }: Part, length: number): number {
  const end = times.start + times.length
  const edges = [
    times.start,
    ...view.timeline.gaps(view.grid.cadence).filter((at) => at > times.start && at < end),
    end,
  ]
  return (
    samples.length *
    edges.slice(1).reduce((total, edge, index) => total + Math.max(0, edge - edges[index]! - length + 1), 0)
  )
}

function tooFewFramesError({ view, times }: Part, recipe: Recipe, isHeldOut: boolean): WhetstoneError {
  const steps = isHeldOut ? 1 : recipe.rollout_steps
  const length = recipe.input_steps + steps
  const needs = `${isHeldOut ? 'Scoring' : 'Training'} takes ${length} frames in a row: ${recipe.input_steps} to start from, and ${steps} to forecast.`
  const has =
    times.length < length
      ? `only ${times.length}`
      : `${times.length}, but never so many that have values and are ${describeCadence(view.grid.cadence)} apart`
  const hint = isHeldOut
    ? 'Use a longer period, raise `eval_fraction`, or set it to 0.'
    : 'Use a longer or more even period, or lower `rollout_steps` or `input_steps`.'
  return new WhetstoneError(
    'no_usable_rows',
    `${needs} The ${isHeldOut ? 'held-out' : 'training'} part of ${view.path} has ${has}.`,
    hint,
  )
}

/** Checks the memory in advance, because the system overcommits memory and would kill the process later. */
function checkMemory(grid: Grid, recipe: Recipe, memory: number): void {
  const needed = minBytes(architectureOf(recipe, grid))
  if (needed < memory) return
  const [wanted, available] = [needed, memory].map((bytes) => `${(bytes / 1e9).toFixed(1)} GB`)
  const coarsen = coarseningFor(grid, recipe, recipe.coarsen, memory / 2)
  const hint = `Lower \`width\` or \`modes\`, choose a \`region\` or \`depths\`, or set \`coarsen: ${coarsen}\`.`
  throw new WhetstoneError(
    'out_of_memory',
    `Training on this grid takes over ${wanted} of memory, and there is ${available}.`,
    hint,
  )
}

/** Splits and checks the data without copying it. Returns the number of training windows and the bytes on disk. */
export async function plan(recipe: Recipe, card: ForecasterCard | null, memory: number, work: WorkContext) {
  const [train, heldOut] = await split(recipe, card, work)
  checkMemory(train.view.grid, recipe, memory)
  await checkHasValues(train.view, work)
  const windows = countWindows(train, recipe.input_steps + recipe.rollout_steps)
  if (windows === 0) throw tooFewFramesError(train, recipe, false)
  if (heldOut && countWindows(heldOut, recipe.input_steps + 1) === 0) throw tooFewFramesError(heldOut, recipe, true)
  const frames = [train, heldOut].reduce(
    (total, part) => total + (part ? part.samples.length * part.times.length : 0),
    12,
  )
  const { grid } = train.view
  return { train, heldOut, grid, windows, bytes: 4 * frames * frameSize(grid) }
}

/** Writes a run's training and held-out frame files. `out.earlier` is the previous stage's training file, if any. */
export async function prepare(
  recipe: Recipe,
  card: ForecasterCard | null,
  memory: number,
  out: Record<'train' | 'eval', string> & { earlier: string | null },
  work: WorkContext,
) {
  const { train, heldOut } = await plan(recipe, card, memory, work)
  const earlier = out.earlier === null ? [] : fingerprintsOf(out.earlier)
  const warnings = [...train.view.warnings, ...(await extract(train, out.train, 'train', work, earlier)).warnings]
  if (heldOut) {
    const seen = (await extract(heldOut, out.eval, 'use', work, fingerprintsOf(out.train))).seen.length
    if (seen > 0)
      warnings.push(`This run or a stage before it trains on ${seen} of the held-out frames, which flatters the score.`)
  }

  const summary: DataSummary = { train_rows: 0, eval_rows: 0, truncated: 0, dropped: 0, rejected: [] }
  const empty: string[] = []
  for (const part of heldOut ? [train, heldOut] : [train]) {
    const name = part === train ? 'train' : 'eval'
    const length = recipe.input_steps + (part === train ? recipe.rollout_steps : 1)
    using file = FrameFile.open(out[name])
    const windows = (summary[`${name}_rows`] = file.starts(length).length)
    if (windows === 0) throw tooFewFramesError(part, recipe, part !== train)
    summary.dropped += part.samples.length * (part.times.length - length + 1) - windows
    const labels = file.timeline.labels()
    for (const index of file.contents.empty) empty.push(labels[index % labels.length]!)
  }
  if (empty.length > 0) {
    const which = empty.length > 1 ? `${empty.length} frames are wholly missing, first` : 'A frame is wholly missing,'
    warnings.push(
      `${which} at time ${empty[0]}. No forecast is trained or scored across ${empty.length > 1 ? 'them' : 'it'}.`,
    )
  }
  return { summary, warnings }
}
