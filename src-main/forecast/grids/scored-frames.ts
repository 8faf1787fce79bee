/** Copies the frames that a trained forecaster is scored on, and finds those among them that it was trained on. */
import type { Extraction } from '../../contract/workers/grids'
import type { WorkContext } from './catalogue'
import { extract, wholeOf } from './extract'
import { fingerprintsOf } from './frame-file'
import { checkHasValues, openView } from './open-view'
import { samplesIn, type View } from './view'

/** `seen` has the time of each frame that was trained on. A score needs `needed` frames in a row. */
function trainedOnWarning(view: View, seen: number[], needed: number): string {
  const [times, labels] = [view.timeline.axis.values, view.timeline.labels()]
  const known = new Set(seen)
  const [first, last] = [times.findIndex((time) => known.has(time)), times.findLastIndex((time) => known.has(time))]
  const advice =
    times.length - last > needed
      ? `Score only the frames after them, with \`--dates ${labels[last + 1]!.replace(' ', 'T')},\`.`
      : 'Score it on other data.'
  const share = `${seen.length} of the ${samplesIn(view) * times.length} frames`
  const period = first === last ? `at ${labels[first]}` : `from ${labels[first]} to ${labels[last]}`
  return `The forecaster was trained on ${share}, ${period}, which flatters the score. ${advice}`
}

/** `train` is the run's own frame file, which also knows the frames of its earlier stages. */
export async function extractScored(
  { card, train, out, ...source }: Extraction & { train: string },
  work: WorkContext,
) {
  const view = await openView(source, card, work)
  await checkHasValues(view, work)
  const { seen } = await extract(wholeOf(view), out, 'use', work, fingerprintsOf(train))
  return { warnings: seen.length > 0 ? [trainedOnWarning(view, seen, card.settings.input_steps + 1)] : [] }
}
