/** Applies a selection to a file or a folder, and checks the result. */
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { ForecasterCard } from '../../contract/forecaster'
import { describeCadence, type Grid, type GridSource } from '../../contract/grid'
import { catalogueOf, isSameAxis, type WorkContext } from './catalogue'
import { readFrame } from './reading'
import { chooseSpan, looksPeriodic } from './space'
import { Timeline } from './timeline'
import { chooseLayers, chooseVariables } from './variables'
import { frameSize, samplesIn, type View } from './view'

/** The most values in a frame, over all its channels. In f32 that is a gigabyte. */
const MAX_FRAME_VALUES = 2 ** 28
const PERIODICITY_FRAMES = 8
/** How many frames must be blank for a selection to count as empty, in data that has more. */
const EMPTINESS_FRAMES = 64
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2

/**
 * Builds a view from headers and coordinates, without reading frames. An axis is marked as periodic here only if it is
 * a full circle of longitudes.
 */
export async function viewFromHeaders({ path, selection }: GridSource, work?: WorkContext): Promise<View> {
  const { region, coarsen } = selection
  const { chosen, left } = chooseVariables(await catalogueOf(path, selection.axes, work), selection.variables)
  const { axes } = chosen[0]!
  const layers = chooseLayers(chosen, selection.depths)
  const rows = chooseSpan('lat', axes.height, region?.slice(0, 2), coarsen)
  const columns = chooseSpan('lon', axes.width, region?.slice(2), coarsen)
  const frames = new Timeline(axes.time!).within(selection.dates)
  const timeline = new Timeline({ ...axes.time!, values: frames.map((index) => axes.time!.values[index]!) })
  const cadence = timeline.cadence() ?? { unit: 'plain', size: 1 }
  const gaps = timeline.gaps(cadence)

  const warnings = [
    left.length > 0 &&
      `Left out, as flags or as being on another grid or at other times: ${left.slice(0, 10).join(', ')}.`,
    selection.depths &&
      !layers.some(({ channel }) => channel.level) &&
      '`depths` has no effect, since the data has no levels.',
    region &&
      !columns.axis.geographic &&
      `The region is taken along "${rows.axis.name}" and "${columns.axis.name}", which are not latitude and longitude.`,
    axes.sample &&
      axes.sample.values.length > 1 &&
      timeline.calendar &&
      `The values of "${axes.sample.name}" are taken as separate runs, and the last are held out. If they are alike, as in a reanalysis, that flatters the score.`,
    ...[rows, columns].map(
      ({ axis, isEven }) => !isEven && `The cells along "${axis.name}" are unevenly spaced, and are treated as even.`,
    ),
    gaps.length > 0 &&
      `The frames are usually ${describeCadence(cadence)} apart, but ${gaps.length} of the steps ${gaps.length > 1 ? 'are' : 'is'} not, ` +
        `first before ${timeline.labels()[gaps[0]!]}. No forecast is trained or scored across those.`,
  ].filter((warning) => typeof warning === 'string')
  const grid = { channels: layers.map(({ channel }) => channel), height: rows.axis, width: columns.axis, cadence }
  return {
    path,
    grid,
    layers,
    rows,
    columns,
    sample: axes.sample ?? null,
    frames,
    timeline,
    fill: selection.fill_value,
    warnings,
  }
}

export function checkFrameSize({ path, grid }: View): void {
  if (frameSize(grid) <= MAX_FRAME_VALUES) return
  const message = `A frame of ${path} has over ${MAX_FRAME_VALUES.toLocaleString('en')} values.`
  throw new WhetstoneError('limit_exceeded', message, 'Raise `coarsen`, or choose a `region` or `depths`.')
}

/** Throws if the selection has no values, as in a region that is all land. It stops at the first value that it finds. */
export async function checkHasValues(view: View, { signal }: WorkContext): Promise<void> {
  const [length, total] = [view.frames.length, samplesIn(view) * view.frames.length]
  for (let at = 0; at < Math.min(total, EMPTINESS_FRAMES); at++) {
    signal?.throwIfAborted()
    // Steps of the golden ratio spread the frames evenly, and never fall into step with the seasons.
    const index = total <= EMPTINESS_FRAMES ? at : Math.floor(((at * GOLDEN_RATIO) % 1) * total)
    const frame = await readFrame(view, Math.floor(index / length), index % length)
    if (frame.some((value) => !Number.isNaN(value))) return
  }
  const isRegion = !view.rows.isWhole || !view.columns.isWhole
  throw new WhetstoneError(
    'no_usable_rows',
    `The chosen ${isRegion ? 'region' : 'part'} of ${basename(view.path)} is empty: every cell in it is land or missing.`,
    isRegion ? 'Choose a `region` that has values.' : 'Choose other `variables`, `depths` or `dates`.',
  )
}

/** Sets whether each axis is periodic: as `wanted` says, or for `auto` by looking at a few frames. */
async function setPeriodicity(view: View, wanted: GridSource['selection']['periodic']): Promise<void> {
  const { grid, rows, columns, frames } = view
  const sampled: Float32Array[] = []
  for (const [index, { axis, isWhole }] of [rows, columns].entries()) {
    if (wanted !== 'auto') axis.periodic = wanted === 'both' || wanted === (index === 0 ? 'height' : 'width')
    if (wanted !== 'auto' || axis.geographic || !isWhole || axis.added) continue
    for (let at = sampled.length; at < PERIODICITY_FRAMES; at++) {
      const spread = (count: number) => Math.floor((at * count) / PERIODICITY_FRAMES)
      sampled.push(await readFrame(view, spread(samplesIn(view)), spread(frames.length)))
    }
    axis.periodic = looksPeriodic(
      sampled,
      [grid.height.values.length, grid.width.values.length, grid.channels.length],
      index as 0 | 1,
    )
  }
}

/** Describes how the data differs from the grid that a forecaster was trained on, or returns undefined if it fits. */
function findMismatch({ grid, timeline }: View, trained: Grid): string | undefined {
  const named = ({ channels }: Grid) => channels.map(({ name }) => name).join(', ')
  const size = ({ height, width }: Grid) => `${height.values.length} × ${width.values.length}`
  const levels = ({ channels }: Grid) => channels.map(({ level }) => level?.value ?? 0)
  if (!isSameAxis(levels(trained), levels(grid))) return `its channels are ${named(grid)}, and not ${named(trained)}`
  if (size(grid) !== size(trained)) return `its grid is ${size(grid)}, and not ${size(trained)}`
  const moved = (['height', 'width'] as const).find((role) => !isSameAxis(trained[role].values, grid[role].values))
  if (moved) return `its coordinate "${grid[moved].name}" has other values`
  for (const [index, { name, variable, attributes }] of grid.channels.entries()) {
    const own = trained.channels[index]!
    if (variable !== own.variable) return `it has "${name}" in the place of "${own.name}"`
    if (attributes.units !== own.attributes.units)
      return `"${name}" is in ${attributes.units ?? 'no units'}, and not in ${own.attributes.units ?? 'no units'}`
  }
  if (timeline.matching(trained.cadence)) return undefined
  return `its frames are ${describeCadence(grid.cadence)} apart, and not ${describeCadence(trained.cadence)}`
}

/** Opens a view. With a forecaster's `card`, it throws unless the data fits the grid that it was trained on. */
export async function openView(source: GridSource, card: ForecasterCard | null, work?: WorkContext): Promise<View> {
  const variables = source.selection.variables ?? card?.grid.channels.map(({ variable }) => variable)
  const view = await viewFromHeaders({ ...source, selection: { ...source.selection, variables } }, work)
  checkFrameSize(view)
  if (!card) return setPeriodicity(view, source.selection.periodic).then(() => view)

  const difference = findMismatch(view, card.grid)
  if (difference) {
    const hint =
      'Give it data like that which it was trained on. Its region, depths and coarsening are applied for you.'
    throw new WhetstoneError('bad_data', `${source.path} does not fit the forecaster: ${difference}.`, hint)
  }
  for (const role of ['height', 'width'] as const) view.grid[role].periodic = card.grid[role].periodic
  view.grid.cadence = view.timeline.matching(card.grid.cadence)!
  return view
}
