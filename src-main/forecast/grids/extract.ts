/** Copies frames of a view into a frame file. */
import { writeFile } from 'node:fs/promises'
import { basename } from 'node:path'
import { openArrays } from '../../formats/arrays/open'
import type { Range } from '../../tensor/ranges'
import type { Work } from './catalogue'
import { meaningOf, namedBy, readWhole } from './conventions'
import { type Companion, footerOf } from './frame-file'
import { Climatology, Moments } from './moments'
import { readFrames } from './reading'
import type { Span } from './space'
import { frameSize, samplesIn, type View } from './view'

export interface Part {
  view: View
  samples: Range
  times: Range
}

export function wholeOf(view: View): Part {
  return { view, samples: { start: 0, length: samplesIn(view) }, times: { start: 0, length: view.frames.length } }
}

/** Frames are gathered into writes of about this many values. */
const WRITE_VALUES = 2 ** 18

/** A coarse cell takes the coordinates of the cell at its middle. */
async function companionsOf({ layers, rows, columns }: View): Promise<Companion[]> {
  const { name, frames, roles } = layers[0]!.variable
  using file = await openArrays(frames.at(-1)!.file)
  const array = file.arrays.get(name)!
  const middles = ({ indices, factor }: Span) => indices.filter((_, at) => at % factor === factor >> 1)
  const grid = (['height', 'width'] as const).map((role) => array.dimensions[roles!.indexOf(role)])

  return namedBy(array, 'grid_mapping', 'coordinates').flatMap((named): Companion[] => {
    const other = file.arrays.get(named)
    if (other && named === array.attributes.grid_mapping) {
      const kept = Object.entries(other.attributes).filter(
        ([key, value]) => !key.startsWith('_') && (typeof value === 'string' || value.every(Number.isFinite)),
      )
      return [{ name: named, attributes: Object.fromEntries(kept), values: null }]
    }
    if (other?.dimensions.join() !== grid.join()) return []
    const all = readWhole(other)
    const values = middles(rows).flatMap((y) => middles(columns).map((x) => all[y * other.shape[1]! + x]!))
    return [{ name: named, attributes: meaningOf(other), values }]
  })
}

/** For training it adds the climatology: by month where all twelve are there. Returns what is odd about the values. */
export async function extract(
  { view, samples, times }: Part,
  out: string,
  purpose: 'train' | 'score' | 'forecast',
  { signal, report }: Work,
) {
  const { grid, timeline } = view
  const cut = (values: number[], { start, length }: Range) => values.slice(start, start + length)
  const months = Array.from({ length: times.length }, (_, time) => timeline.monthOfYear(times.start + time))
  const climates = purpose !== 'train' ? 0 : new Set(months).size === 12 ? 12 : 1
  const [moments, climatology] = [new Moments(grid.channels), new Climatology(climates, frameSize(grid))]
  const empty: number[] = []

  async function* pieces() {
    let [done, waiting] = [0, [] as Uint8Array[]]
    const total = samples.length * times.length
    for await (const frame of readFrames(view, samples, times)) {
      if (!moments.add(frame)) empty.push(done)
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
      time: { ...timeline.axis, values: cut(timeline.axis.values, times) },
      sample: view.sample && { ...view.sample, values: cut(view.sample.values, samples) },
      companions: purpose === 'forecast' ? await companionsOf(view) : [],
    })
  }
  await writeFile(out, pieces(), { signal })
  return moments.warnings()
}
