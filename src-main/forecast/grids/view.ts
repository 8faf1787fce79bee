/** A view is the part of a file or a folder that the user selected: variables, levels, region, dates and coarsening. */
import type { Axis, Grid } from '../../contract/grid'
import type { Span } from './space'
import type { Timeline } from './timeline'
import type { Layer } from './variables'

export interface View {
  path: string
  grid: Grid
  layers: Layer[]
  rows: Span
  columns: Span
  sample: Axis | null
  /** The indices of the selected frames in each variable's `frames`. `timeline` has their times. */
  frames: number[]
  timeline: Timeline
  /** An extra value that the user says means "missing". */
  fill: number | undefined
  warnings: string[]
}

export const samplesIn = ({ sample }: Pick<View, 'sample'>) => sample?.values.length ?? 1

export const frameSize = ({ height, width, channels }: Grid) =>
  height.values.length * width.values.length * channels.length
