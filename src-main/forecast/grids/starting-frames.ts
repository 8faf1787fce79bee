import { WhetstoneError } from '../../contract/errors'
import { describeCadence } from '../../contract/grid'
import type { WorkContext } from './catalogue'
import { extract, wholeOf } from './extract'
import { FrameFile } from './frame-file'
import type { View } from './view'

/**
 * At least this many frames are copied, even if the model needs fewer, since it takes a few dates to tell which day of
 * the month a monthly series falls on.
 */
const MIN_FRAMES = 4

/** Copies the last frames of a view, and checks that a forecast can start from `count` of them. */
export async function extractLast(view: View, count: number, out: string, work: WorkContext): Promise<void> {
  const total = view.frames.length
  const length = Math.min(total, Math.max(count, MIN_FRAMES))
  const refuse = (why: string, hint: string) =>
    new WhetstoneError('bad_data', `A forecast starts from the last ${count} frames of ${view.path}, and ${why}.`, hint)
  if (total < count) throw refuse(`it has only ${total}`, 'Give it a longer period.')
  await extract({ ...wholeOf(view), times: { start: total - length, length } }, out, 'use', work)

  using file = FrameFile.open(out)
  const starts = new Set(file.starts(count))
  for (let sample = 0; sample < wholeOf(view).samples.length; sample++) {
    if (starts.has((sample + 1) * length - count)) continue
    const why = `they are not all there, with values, ${describeCadence(view.grid.cadence)} apart`
    throw refuse(why, 'Start from an earlier time, with `--start`.')
  }
}
