/** Copies the frames that a forecast starts from, and checks that it can start from them. */
import { WhetstoneError } from '../../contract/errors'
import type { ForecasterCard } from '../../contract/forecaster'
import { describeCadence } from '../../contract/grid'
import type { Extraction } from '../../contract/workers/grids'
import type { WorkContext } from './catalogue'
import { extract, wholeOf } from './extract'
import { openView } from './open-view'
import { readFrames } from './reading'
import type { View } from './view'

/** How many frames back a start that works is looked for, when the last frames cannot be used. */
const SEARCHED_FRAMES = 32

const listed = (names: string[]) =>
  names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '')

/** Finds out which of a view's frames a forecast can start from. Each frame is read at most once. */
class Starts {
  private readonly blanks = new Map<number, boolean[][]>()
  private readonly gaps: Set<number>
  readonly labels: string[]

  constructor(
    private readonly view: View,
    private readonly card: ForecasterCard,
  ) {
    this.gaps = new Set(view.timeline.gaps(view.grid.cadence))
    this.labels = view.timeline.labels()
  }

  /** Returns, for each sample and each channel, whether it has no value at all in a frame. */
  private async blankAt(time: number): Promise<boolean[][]> {
    if (this.blanks.has(time)) return this.blanks.get(time)!
    const { channels } = this.view.grid
    const found: boolean[][] = []
    for await (const frame of readFrames(this.view, wholeOf(this.view).samples, { start: time, length: 1 })) {
      const blank = channels.map(() => true)
      for (let at = 0; at < frame.length; at++) if (!Number.isNaN(frame[at])) blank[at % channels.length] = false
      found.push(blank)
    }
    this.blanks.set(time, found)
    return found
  }

  /**
   * Returns the quoted names of the channels that are wholly missing from a frame. A channel that had no value in
   * training either, such as a level below the sea floor, does not count unless the frame before has it.
   */
  async missingAt(time: number): Promise<string[]> {
    const { mean, deviation } = this.card.statistics
    const [own, before] = [await this.blankAt(time), await this.blankAt(Math.max(0, time - 1))]
    return this.view.grid.channels.flatMap(({ name }, channel) => {
      const wasLearnt = mean[channel] !== 0 || deviation[channel] !== 1
      const isMissing = own.some((blank, sample) => blank[channel] && (wasLearnt || !before[sample]![channel]))
      return isMissing ? `"${name}"` : []
    })
  }

  /** Says why a forecast cannot start from the frames up to the index `last`, or returns undefined if it can. */
  async faultAt(last: number): Promise<string | undefined> {
    const first = last - this.card.settings.input_steps + 1
    for (let time = last; time >= first; time--) {
      if (time > first && this.gaps.has(time))
        return `they are not all there, ${describeCadence(this.view.grid.cadence)} apart`
      if ((await this.blankAt(time)).some((blank) => blank.every(Boolean)))
        return `they are not all there: the frame at ${this.labels[time]} is wholly missing`
    }
    const missing = await this.missingAt(last)
    if (missing.length === 0) return undefined
    return `${listed(missing)} ${missing.length > 1 ? 'are' : 'is'} wholly missing at ${this.labels[last]}`
  }
}

/** Throws unless a forecast can start from the last frames. Returns warnings about the frames before the last. */
async function checkStart(view: View, card: ForecasterCard, { signal }: WorkContext): Promise<string[]> {
  const [count, last] = [card.settings.input_steps, view.frames.length - 1]
  const frames = count > 1 ? `${count} frames` : 'frame'
  const refuse = (why: string, hint: string) =>
    new WhetstoneError('bad_data', `A forecast starts from the last ${frames} of ${view.path}, and ${why}.`, hint)
  if (last + 1 < count) throw refuse(`it has only ${last + 1}`, 'Give it a longer period.')

  const starts = new Starts(view, card)
  const fault = await starts.faultAt(last)
  if (fault) {
    for (let earlier = last - 1; earlier >= Math.max(count - 1, last - SEARCHED_FRAMES); earlier--) {
      signal?.throwIfAborted()
      if (await starts.faultAt(earlier)) continue
      throw refuse(fault, `Start from an earlier time, such as ${starts.labels[earlier]}, with \`--start\`.`)
    }
    throw refuse(fault, 'Choose other data, or start from an earlier time, with `--start`.')
  }
  const warnings: string[] = []
  for (let time = last - count + 1; time < last; time++) {
    const missing = await starts.missingAt(time)
    if (missing.length > 0)
      warnings.push(`There is no value of ${listed(missing)} at ${starts.labels[time]}, so the next frame's are used.`)
  }
  return warnings
}

/** Warns when `start` lies past the end of the data, or so far into a gap that the forecast begins before it. */
function lateStartWarnings({ layers, timeline }: View, start: string | number, firstForecast: number): string[] {
  const [{ from }, used] = [timeline.span(start), timeline.labels().at(-1)]
  const end = layers[0]!.variable.axes.time!.values.at(-1)!
  if (from > end) return [`The start, ${start}, is past the end of the data, so the forecast starts from ${used}.`]
  return from >= firstForecast ? [`The data has no frame at ${start}, so the forecast starts from ${used}.`] : []
}

export async function extractLast({ card, steps, out, ...source }: Extraction & { steps: number }, work: WorkContext) {
  const view = await openView(source, card, work)
  const warnings = await checkStart(view, card, work)
  const length = card.settings.input_steps
  await extract({ ...wholeOf(view), times: { start: view.frames.length - length, length } }, out, 'use', work)
  const times = view.timeline.continued(view.grid.cadence, steps)
  const start = source.selection.dates?.[1] ?? null
  return { times, warnings: [...(start === null ? [] : lateStartWarnings(view, start, times[0]!)), ...warnings] }
}
