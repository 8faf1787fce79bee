/** Reads the frames of a view in blocks. A frame is [height, width, channels], with NaN for a missing value. */
import type { AxisRole } from '../../contract/forecast-recipe'
import type { ArrayFile, StoredArray } from '../../formats/arrays/array-file'
import { openArrays } from '../../formats/arrays/open'
import { stridesOf } from '../../formats/arrays/raw'
import { evenRanges, type Range } from '../../tensor/ranges'
import { readValues } from './conventions'
import type { Layer } from './variables'
import type { View } from './view'

/**
 * Frames are read in blocks of at most `BLOCK_VALUES` stored values, and a block in hyperslabs of at most `BOX_VALUES`.
 * A single frame or a single row may exceed these limits.
 */
const BLOCK_VALUES = 2 ** 23
const BOX_VALUES = 2 * BLOCK_VALUES

const boundsOf = (indices: number[]): Range => {
  const start = indices.reduce((min, index) => Math.min(min, index))
  return { start, length: indices.reduce((max, index) => Math.max(max, index)) - start + 1 }
}

/** Consecutive frames in one file. `first` is the index of the first of them among the times of the block. */
interface FileRun extends Range {
  file: string
  first: number
}

/** Groups a layer's frames into runs that are contiguous in one file. */
function fileRuns({ variable }: Layer, frames: number[]): FileRun[] {
  const runs: FileRun[] = []
  frames.forEach((frame, first) => {
    const [{ file, index }, last] = [variable.frames[frame]!, runs.at(-1)]
    if (last?.file === file && last.start + last.length === index) last.length++
    else runs.push({ file, first, start: index, length: 1 })
  })
  return runs
}

/**
 * Groups adjacent levels of a variable, up to `maxLength` in a group. A compressed chunk often spans several levels, so
 * it is faster to read them together.
 */
function neighbouringLevels(layers: Layer[], maxLength: number): Range[] {
  const runs: Range[] = []
  layers.forEach(({ variable, index }, start) => {
    const [before, last] = [layers[start - 1], runs.at(-1)]
    if (before?.variable === variable && before.index === index - 1 && last!.length + 1 <= maxLength) last!.length++
    else runs.push({ start, length: 1 })
  })
  return runs
}

/**
 * Copies a range of adjacent channels from `array` into the frames of one run, and coarsens them. A coarse cell is the
 * mean of its fine cells, and is missing if at least half of those are missing.
 */
function copyRun(
  view: View,
  array: StoredArray,
  channels: Range,
  samples: Range,
  times: FileRun,
  frameAt: (sample: number, time: number) => Float32Array,
) {
  const { rows, columns, layers } = view
  const { variable, index } = layers[channels.start]!
  const roles = variable.roles!
  const [height, width] = [rows, columns].map(({ axis }) => axis.values.length) as [number, number]
  const across = boundsOf(columns.indices)
  const rowValues = samples.length * times.length * channels.length * rows.factor * across.length

  for (const band of evenRanges(height, Math.max(1, Math.floor(BOX_VALUES / rowValues)))) {
    const down = boundsOf(rows.indices.slice(band.start * rows.factor, (band.start + band.length) * rows.factor))
    const box: Record<AxisRole, Range> = {
      sample: samples,
      time: times,
      channel: { start: index, length: channels.length },
      height: down,
      width: across,
    }
    const count = roles.map((role) => (role ? box[role].length : 1))
    const values = readValues(
      array,
      roles.map((role) => (role ? box[role].start : 0)),
      count,
      view.fill,
    )
    const stride = (role: AxisRole) => stridesOf(count)[roles.indexOf(role)] ?? 0
    const [bySample, byTime, byRow, byColumn] = (['sample', 'time', 'height', 'width'] as const).map(stride) as [
      number,
      number,
      number,
      number,
    ]
    const columnAt = Int32Array.from(columns.indices, (column) => (column - across.start) * byColumn)

    for (let at = 0; at < channels.length * samples.length * times.length; at++) {
      const [sample, time] = [Math.floor(at / times.length) % samples.length, at % times.length]
      const level = Math.floor(at / (samples.length * times.length))
      const [channel, first] = [channels.start + level, level * stride('channel') + sample * bySample + time * byTime]
      const frame = frameAt(sample, times.first + time)
      for (let y = band.start; y < band.start + band.length; y++) {
        for (let x = 0; x < width; x++) {
          let [sum, present] = [0, 0]
          for (let row = y * rows.factor; row < (y + 1) * rows.factor; row++) {
            const start = first + (rows.indices[row]! - down.start) * byRow
            for (let column = x * columns.factor; column < (x + 1) * columns.factor; column++) {
              const value = values[start + columnAt[column]!]!
              if (Number.isNaN(value)) continue
              sum += value
              present++
            }
          }
          frame[(y * width + x) * layers.length + channel] =
            2 * present > rows.factor * columns.factor ? sum / present : NaN
        }
      }
    }
  }
}

/** Yields frames sample by sample, and in order of time within a sample. `times` indexes the view's frames. */
export async function* readFrames(view: View, samples: Range, times: Range): AsyncGenerator<Float32Array> {
  const { rows, columns, layers } = view
  const size = rows.axis.values.length * columns.axis.values.length * layers.length
  const plane = boundsOf(rows.indices).length * boundsOf(columns.indices).length
  const maxFrames = Math.max(1, Math.floor(BLOCK_VALUES / (plane * layers.length)))
  const blocksOf = ({ start, length }: Range, limit: number) =>
    evenRanges(length, Math.max(1, Math.floor(limit))).map((part) => ({ ...part, start: start + part.start }))

  for (const someSamples of blocksOf(samples, maxFrames / times.length)) {
    for (const someTimes of blocksOf(times, maxFrames)) {
      const block = new Float32Array(someSamples.length * someTimes.length * size)
      const frameAt = (sample: number, time: number) =>
        block.subarray((sample * someTimes.length + time) * size).subarray(0, size)
      const frames = view.frames.slice(someTimes.start, someTimes.start + someTimes.length)
      const byFile = new Map<string, { channels: Range; run: FileRun }[]>()
      for (const channels of neighbouringLevels(layers, BOX_VALUES / plane)) {
        for (const run of fileRuns(layers[channels.start]!, frames)) {
          if (!byFile.has(run.file)) byFile.set(run.file, [])
          byFile.get(run.file)!.push({ channels, run })
        }
      }
      for (const [path, parts] of byFile) {
        using file: ArrayFile = await openArrays(path)
        for (const { channels, run } of parts) {
          copyRun(view, file.arrays.get(layers[channels.start]!.variable.name)!, channels, someSamples, run, frameAt)
        }
      }
      for (let start = 0; start < block.length; start += size) yield block.subarray(start, start + size)
    }
  }
}

export async function readFrame(view: View, sample: number, time: number): Promise<Float32Array> {
  for await (const frame of readFrames(view, { start: sample, length: 1 }, { start: time, length: 1 })) return frame
  throw new RangeError('There is no such frame.')
}
