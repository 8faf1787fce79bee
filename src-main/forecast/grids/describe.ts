/** What a person is shown of gridded data before they train on it. */
import { setImmediate as turn } from 'node:timers/promises'
import { coarseningFor, Settings } from '../../contract/forecaster'
import type { Axis, Grid, GridInspection, GridOffer, GridSource, GridSummary, Picture } from '../../contract/grid'
import type { StoredArray } from '../../formats/arrays/array-file'
import { elementCount } from '../../formats/ggml-types'
import { evenRanges } from '../../tensor/ranges'
import { catalogueOf, eachFile, type Work } from './catalogue'
import { dataArrays, meaningOf, readValues, rolesOf } from './conventions'
import { checkFrameSize, openView, outlineView } from './open-view'
import { readFrame } from './reading'
import { chooseSpan } from './space'
import { Timeline } from './timeline'
import { chooseVariables, goTogether, UnknownAxes } from './variables'
import { frameSize, samplesIn } from './view'

const BOX_VALUES = 2 ** 22
const PICTURE_SIDE = 480
/** Past this, a step takes seconds on a laptop, however much memory it has. */
const COMFORTABLE_CELLS = 2 ** 17

async function countMissing(array: StoredArray, { signal }: Work, outer: number[] = []): Promise<number> {
  const [length, ...inner] = array.shape.slice(outer.length)
  let missing = 0
  for (const part of evenRanges(length!, Math.max(1, Math.floor(BOX_VALUES / elementCount(inner))))) {
    if (elementCount(inner) > BOX_VALUES) {
      missing += await countMissing(array, { signal }, [...outer, part.start])
      continue
    }
    await turn(undefined, { signal })
    const values = readValues(
      array,
      [...outer, part.start, ...inner.map(() => 0)],
      [...outer.map(() => 1), part.length, ...inner],
    )
    for (let index = 0; index < values.length; index++) if (Number.isNaN(values[index])) missing++
  }
  return missing
}

/** A folder's files are joined along time. Where they do not say which axis that is, they get a new first axis. */
export async function inspect(path: string, work: Work): Promise<GridInspection> {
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
        units: meaningOf(array).units ?? null,
      })
    }
  }
  return { kind: 'grid', variables: [...found.values()] }
}

export async function offer({ path, selection }: GridSource, work: Work): Promise<GridOffer> {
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
        fits: goTogether(chosen[0]!, each),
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

export async function summarize(source: GridSource, memory: number, work: Work): Promise<GridSummary> {
  const outline = await outlineView(source, work)
  const coarsen = coarseningFor(
    outline.grid,
    Settings.parse({}),
    source.selection.coarsen,
    memory / 2,
    COMFORTABLE_CELLS,
  )
  const { grid, timeline, warnings } =
    coarsen === source.selection.coarsen ? await openView(source, null, work) : outline
  return { grid, samples: samplesIn(outline), times: timeline.labels(), warnings, coarsen }
}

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

/** Of the first sample. */
export async function picture(source: GridSource, channel: number, time: number): Promise<Picture> {
  const whole = await outlineView(source)
  const layer = whole.layers[channel] ?? whole.layers[0]!
  const view = { ...whole, layers: [layer], grid: { ...whole.grid, channels: [layer.channel] } }
  checkFrameSize(view)
  return toPicture(await readFrame(view, 0, Math.min(time, view.frames.length - 1)), view.grid, 0)
}
