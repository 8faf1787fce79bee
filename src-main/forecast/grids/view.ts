/** The part of a file or a folder that a selection names. */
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
  /** Which of each variable's frames are used, and their times. */
  frames: number[]
  timeline: Timeline
  fill: number | undefined
  warnings: string[]
}

export const samplesIn = ({ sample }: Pick<View, 'sample'>) => sample?.values.length ?? 1

export const frameSize = ({ height, width, channels }: Grid) =>
  height.values.length * width.values.length * channels.length
