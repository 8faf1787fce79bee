/**
 * A run's own copy of its frames. The file holds the frames in f32, sample by sample, then any frames of climatology,
 * then `Contents` as JSON, and last the length of that JSON (u32).
 */
import { closeSync, fstatSync, openSync } from 'node:fs'
import { z } from 'zod'
import { Axis, Grid, Statistics } from '../../contract/grid'
import { readBytes } from '../../formats/arrays/raw'
import { Climatology } from './moments'
import { Timeline } from './timeline'
import { frameSize, samplesIn } from './view'

/**
 * An auxiliary variable that locates the grid: a map projection (`mapping`), a coordinate with one value (`scalar`), or
 * a coordinate with a value for each cell (`plane`).
 */
export const Companion = z.object({
  kind: z.enum(['mapping', 'scalar', 'plane']),
  name: z.string(),
  attributes: z.record(z.string(), z.union([z.string(), z.array(z.number())])),
  values: z.array(z.number().nullable()),
})
export type Companion = z.infer<typeof Companion>

export const Contents = z.object({
  version: z.literal(1),
  grid: Grid,
  time: Axis,
  sample: Axis.nullable(),
  /** The indices of the frames in which every value is missing. */
  empty: z.array(z.number()),
  /**
   * A hash of the time and values of each frame that is not empty, for detecting leaks into held-out data. A training
   * file also has the hashes of earlier training stages.
   */
  fingerprints: z.array(z.number()),
  statistics: Statistics,
  /** How many frames of climatology there are: none, one, or one for each month. */
  climates: z.number(),
  companions: z.array(Companion),
})
export type Contents = z.infer<typeof Contents>

export function footerOf(contents: Contents): Buffer {
  const text = Buffer.from(JSON.stringify(contents))
  return Buffer.concat([text, Buffer.from(Uint32Array.of(text.length).buffer)])
}

export function fingerprintsOf(path: string): number[] {
  using file = FrameFile.open(path)
  return file.contents.fingerprints
}

export class FrameFile implements Disposable {
  readonly contents: Contents
  readonly timeline: Timeline
  /** For each frame, the value of `runLength`. */
  private readonly runs: Uint32Array
  private readonly climates = new Map<number | undefined, Float32Array>()

  private constructor(private readonly file: { path: string; descriptor: number }) {
    const end = fstatSync(file.descriptor).size - 4
    const length = readBytes(file, end, 4).readUInt32LE()
    this.contents = Contents.parse(JSON.parse(readBytes(file, end - length, length).toString()))
    const { time, grid, empty } = this.contents
    this.timeline = new Timeline(time)

    const [breaks, missing] = [new Set([0, ...this.timeline.gaps(grid.cadence)]), new Set(empty)]
    this.runs = new Uint32Array(samplesIn(this.contents) * time.values.length)
    for (let index = this.runs.length - 1; index >= 0; index--) {
      if (!missing.has(index))
        this.runs[index] = 1 + (breaks.has((index + 1) % time.values.length) ? 0 : this.runs[index + 1]!)
    }
  }

  static open(path: string): FrameFile {
    return new FrameFile({ path, descriptor: openSync(path, 'r') })
  }

  read(index: number): Float32Array {
    const bytes = 4 * frameSize(this.contents.grid)
    return new Float32Array(readBytes(this.file, index * bytes, bytes).buffer)
  }

  /** Counts the consecutive frames from `index` on that are in one sample, are not empty, and have no gap in time. */
  runLength(index: number): number {
    return this.runs[index]!
  }

  /** Returns the index of the first frame of every window of `length` consecutive usable frames. */
  starts(length: number): number[] {
    return [...this.runs.keys()].filter((index) => this.runs[index]! >= length)
  }

  month(index: number): number | undefined {
    return this.timeline.monthOfYear(index % this.contents.time.values.length)
  }

  /** Returns the climatology of a month. A frame that has no date is compared with the mean of all the months. */
  climatology(month: number | undefined): Float32Array {
    const key = this.contents.climates > 1 ? month : 0
    if (!this.climates.has(key))
      this.climates.set(key, key === undefined ? this.annualMean() : this.read(this.runs.length + key))
    return this.climates.get(key)!
  }

  private annualMean(): Float32Array {
    const annual = new Climatology(1, frameSize(this.contents.grid))
    for (let month = 0; month < this.contents.climates; month++) annual.add(this.climatology(month), undefined)
    return annual.frames()[0]!
  }

  [Symbol.dispose](): void {
    closeSync(this.file.descriptor)
  }
}
