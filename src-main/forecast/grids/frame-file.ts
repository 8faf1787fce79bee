/** A run's own copy of its frames: f32 values, sample by sample, then any climatology, a JSON description, and its length. */
import { closeSync, fstatSync, openSync } from 'node:fs'
import { z } from 'zod'
import { Axis, Grid, Statistics } from '../../contract/grid'
import { readBytes } from '../../formats/arrays/raw'
import { Timeline } from './timeline'
import { frameSize, samplesIn } from './view'

/** A variable that says where the grid lies: its projection, a coordinate with one value, or one with a value for each cell. */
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
  /** The frames that have no value at all. */
  empty: z.array(z.number()),
  /** Of the time and values of each other frame. A training file also has those of the stages before it. */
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

export class FrameFile implements Disposable {
  readonly contents: Contents
  readonly timeline: Timeline
  private readonly runs: Uint32Array
  private readonly climates = new Map<number, Float32Array>()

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

  /** How many frames from this one on belong to one sample, have values, and are one step apart. */
  following(index: number): number {
    return this.runs[index]!
  }

  /** The first frame of each window of `length` such frames. */
  starts(length: number): number[] {
    return [...this.runs.keys()].filter((index) => this.runs[index]! >= length)
  }

  month(index: number): number | undefined {
    return this.timeline.monthOfYear(index % this.contents.time.values.length)
  }

  climatology(month: number | undefined): Float32Array {
    const index = this.contents.climates > 1 ? (month ?? 0) : 0
    if (!this.climates.has(index)) this.climates.set(index, this.read(this.runs.length + index))
    return this.climates.get(index)!
  }

  [Symbol.dispose](): void {
    closeSync(this.file.descriptor)
  }
}
