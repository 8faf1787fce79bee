/** Describes gridded data for the user before training: its variables, the possible selections, and pictures. */
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { coarseningFor, Settings } from '../../contract/forecaster'
import type { Axis, Grid, GridInspection, GridOffer, GridSource, GridSummary, Picture } from '../../contract/grid'
import type { StoredArray } from '../../formats/arrays/array-file'
import { elementCount } from '../../formats/ggml-types'
import { evenRanges } from '../../tensor/ranges'
import { catalogueOf, eachFile, type WorkContext } from './catalogue'
import { dataArrays, descriptiveAttributes, readValues, rolesOf } from './conventions'
import { checkFrameSize, checkHasValues, openView, viewFromHeaders } from './open-view'
import { readFrame } from './reading'
import { chooseSpan } from './space'
import { Timeline } from './timeline'
import { areCompatible, chooseVariables, UnknownAxes } from './variables'
import { frameSize, samplesIn } from './view'

const BOX_VALUES = 2 ** 22
const PICTURE_SIDE = 480
/**
 * The suggested coarsening keeps a grid within this many cells. Beyond that, a training step takes seconds on a laptop,
 * however much memory it has.
 */
const MAX_SUGGESTED_CELLS = 2 ** 17

async function countMissing(array: StoredArray, { signal }: WorkContext, outer: number[] = []): Promise<number> {
  const [length, ...inner] = array.shape.slice(outer.length)
  let missing = 0
  for (const part of evenRanges(length!, Math.max(1, Math.floor(BOX_VALUES / elementCount(inner))))) {
    if (elementCount(inner) > BOX_VALUES) {
      missing += await countMissing(array, { signal }, [...outer, part.start])
      continue
    }
    await yieldToEventLoop(undefined, { signal })
    const values = readValues(
      array,
      [...outer, part.start, ...inner.map(() => 0)],
      [...outer.map(() => 1), part.length, ...inner],
    )
    for (let index = 0; index < values.length; index++) if (Number.isNaN(values[index])) missing++
  }
  return missing
}

/**
 * Lists each variable with its shape and its count of missing values. A folder's files are concatenated along time, or
 * stacked on a new first axis if they have no known time axis.
 */
export async function inspect(path: string, work: WorkContext): Promise<GridInspection> {
  const found = new Map<string, GridInspection['variables'][number]>()
  for await (const { name: where, file } of eachFile(path, work)) {
    for (const array of dataArrays(file)) {
      const { name } = array
      const time = rolesOf(file, array)?.indexOf('time') ?? -1
      const isStacked = where !== path && time < 0
      const [shape, dimensions] = isStacked
        ? [
            [1, ...array.shape],
            [null, ...array.dimensions],
          ]
        : [[...array.shape], array.dimensions]
      const [known, missing] = [found.get(name), await countMissing(array, work)]
      const joined = Math.max(0, time)
      shape[joined]! += known?.shape[joined] ?? 0
      found.set(name, {
        name,
        shape,
        missing: missing + (known?.missing ?? 0),
        dimensions,
        units: descriptiveAttributes(array).units ?? null,
      })
    }
  }
  return { kind: 'grid', variables: [...found.values()] }
}

/** Returns what the user can select from (variables, levels, region and dates), or asks for the roles of the axes. */
export async function offer({ path, selection }: GridSource, work: WorkContext): Promise<GridOffer> {
  const catalogue = await catalogueOf(path, selection.axes, work)
  try {
    const { chosen } = chooseVariables(catalogue, selection.variables)
    const { height, width, time } = chosen[0]!.axes
    const levels = chosen.flatMap(({ axes }) => axes.channel ?? [])
    const ends = (stem: 'lat' | 'lon', axis: Axis | undefined) =>
      chooseSpan(stem, axis, undefined, 1).axis.values.filter((_, at, all) => at % (all.length - 1 || 1) === 0)
    const [rows, columns, dates] = [ends('lat', height), ends('lon', width), new Timeline(time!).labels()]
    return {
      variables: catalogue.variables.map((each) => ({
        name: each.name,
        chosen: chosen.includes(each),
        fits: areCompatible(chosen[0]!, each),
      })),
      geographic: chooseSpan('lon', width, undefined, 1).axis.geographic,
      levels: [...new Set(levels.flatMap(({ values }) => values))],
      level_units: levels[0]?.attributes.units ?? '',
      region: [rows[0]!, rows.at(-1)!, columns[0]!, columns.at(-1)!],
      dates: [dates[0]!, dates.at(-1)!],
      files: catalogue.files,
    }
  } catch (error) {
    if (!(error instanceof UnknownAxes)) throw error
    return { unnamed: { variable: error.variable.name, shape: error.variable.shape, guess: error.guess } }
  }
}

/** Summarizes a selection, and suggests a coarsening at which the default model fits in half of `memory` bytes. */
export async function summarize(source: GridSource, memory: number, work: WorkContext): Promise<GridSummary> {
  const outline = await viewFromHeaders(source, work)
  const coarsen = coarseningFor(
    outline.grid,
    Settings.parse({}),
    source.selection.coarsen,
    memory / 2,
    MAX_SUGGESTED_CELLS,
  )
  const fits = coarsen === source.selection.coarsen
  const { grid, timeline, warnings } = fits ? await openView(source, null, work) : outline
  if (fits) await checkHasValues(outline, work)
  return { grid, samples: samplesIn(outline), times: timeline.labels(), warnings, coarsen }
}

/** Subsamples one channel of a frame to at most `PICTURE_SIDE` cells a side, as f32 values in base64. */
export function toPicture(frame: Float32Array, grid: Grid, channel: number): Picture {
  const [height, width] = [grid.height.values.length, grid.width.values.length]
  const step = Math.ceil(Math.max(height, width) / PICTURE_SIDE)
  const [rows, columns, channels] = [
    Math.ceil(height / step),
    Math.ceil(width / step),
    frameSize(grid) / (height * width),
  ]
  const values = new Float32Array(rows * columns).map(
    (_, at) => frame[step * (Math.floor(at / columns) * width + (at % columns)) * channels + channel]!,
  )
  return { rows, columns, values: Buffer.from(values.buffer).toString('base64') }
}

/** Returns a picture of one channel at one time, from the first sample. */
export async function picture(source: GridSource, channel: number, time: number): Promise<Picture> {
  const whole = await viewFromHeaders(source)
  const layer = whole.layers[channel] ?? whole.layers[0]!
  const view = { ...whole, layers: [layer], grid: { ...whole.grid, channels: [layer.channel] } }
  checkFrameSize(view)
  return toPicture(await readFrame(view, 0, Math.min(time, view.frames.length - 1)), view.grid, 0)
}
