/** Copies frames of a view into a frame file. */
import { createHash } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { basename } from 'node:path'
import type { Range } from '../../tensor/ranges'
import type { WorkContext } from './catalogue'
import { companionsOf } from './companions'
import { footerOf } from './frame-file'
import { Climatology, Moments } from './moments'
import { readFrames } from './reading'
import { frameSize, samplesIn, type View } from './view'

/** A range of the samples and times of a view. */
export interface Part {
  view: View
  samples: Range
  times: Range
}

export function wholeOf(view: View): Part {
  return { view, samples: { start: 0, length: samplesIn(view) }, times: { start: 0, length: view.frames.length } }
}

/** A hash of a frame's time and values, by which a frame that was trained on is recognised in other data. */
const fingerprintOf = (time: number, frame: Float32Array) =>
  createHash('sha256').update(`${time}`).update(frame).digest().readUIntLE(0, 6)

/** Frames are gathered into writes of about this many values. */
const WRITE_VALUES = 2 ** 18

/**
 * Writes a part to the frame file `out`. A file for training also gets a climatology, which is monthly if the data has
 * all twelve months. `trained` holds the fingerprints of the frames that have been trained on. The result has warnings
 * about the values, and in `seen` the time of each frame that is among those.
 */
export async function extract(
  { view, samples, times }: Part,
  out: string,
  purpose: 'train' | 'use',
  { signal, report }: WorkContext,
  trained: number[] = [],
) {
  const { grid, timeline } = view
  const cut = (values: number[], { start, length }: Range) => values.slice(start, start + length)
  const months = Array.from({ length: times.length }, (_, time) => timeline.monthOfYear(times.start + time))
  const climates = purpose !== 'train' ? 0 : new Set(months).size === 12 ? 12 : 1
  const [moments, climatology] = [new Moments(grid.channels), new Climatology(climates, frameSize(grid))]
  const [empty, seen]: [number[], number[]] = [[], []]
  const [known, fingerprints] = [new Set(trained), new Set(purpose === 'train' ? trained : [])]

  async function* pieces() {
    let [done, waiting] = [0, [] as Uint8Array[]]
    const total = samples.length * times.length
    for await (const frame of readFrames(view, samples, times)) {
      const time = timeline.axis.values[times.start + (done % times.length)]!
      if (moments.add(frame)) {
        const fingerprint = fingerprintOf(time, frame)
        fingerprints.add(fingerprint)
        if (known.has(fingerprint)) seen.push(time)
      } else empty.push(done)
      if (climates > 0) climatology.add(frame, months[done % times.length])
      waiting.push(new Uint8Array(frame.buffer, frame.byteOffset, frame.byteLength))
      if (++done < total && waiting.length * frame.length < WRITE_VALUES) continue
      yield Buffer.concat(waiting)
      waiting = []
      report?.({ label: `Reading ${basename(view.path)}`, done, total, unit: 'frames' })
    }
    yield* climatology.frames()
    yield footerOf({
      ...{ version: 1, grid, empty, climates, statistics: moments.statistics() },
      fingerprints: [...fingerprints],
      time: { ...timeline.axis, values: cut(timeline.axis.values, times) },
      sample: view.sample && { ...view.sample, values: cut(view.sample.values, samples) },
      companions: await companionsOf(view),
    })
  }
  await writeFile(out, pieces(), { signal })
  return { warnings: moments.warnings(), seen }
}
