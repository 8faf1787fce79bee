/** The shape of a forecaster, what it costs, and what its scores say. */
import { z } from 'zod'
import { Grid, Selection, Statistics } from './grid'
import { Recipe } from './recipe'

export const Settings = Recipe.pick({ width: true, modes: true, layers: true, local_branch: true, input_steps: true })
export type Settings = z.infer<typeof Settings>

/** `rows` and `columns` are those of the padded grid. */
export type Architecture = Settings & { channels: number; rows: number; columns: number }

/** All that a trained forecaster needs beside its weights. It is stored in their file. */
export const ForecasterCard = z.object({
  version: z.literal(1),
  settings: Settings,
  selection: Selection,
  grid: Grid,
  statistics: Statistics,
})
export type ForecasterCard = z.infer<typeof ForecasterCard>

/** What a run of `forecast` has in the place of a language model. */
export const forecasterModel = { id: 'forecaster', name: 'Fourier neural operator', sha256: '' }

/** As neuraloperator reads `n_modes`: that many vertical frequencies, and the horizontal ones from 0 to half of it. */
export function keptModes(rows: number, columns: number, modes: number): [number, number] {
  return [Math.min(modes, rows), (Math.min(modes, columns) >> 1) + 1]
}

/** An axis that is not periodic gains an eighth, of missing cells, so that its two ends do not meet. */
const padded = (length: number, isPeriodic: boolean) =>
  isPeriodic || length === 1 ? length : length + Math.max(2, Math.ceil(length / 8))

export function architectureOf(settings: Settings, { channels, height, width }: Grid): Architecture {
  return {
    ...Settings.strip().parse(settings),
    channels: channels.length,
    rows: padded(height.values.length, height.periodic),
    columns: padded(width.values.length, width.periodic),
  }
}

/** Nearly all of the weights are spectral. */
export function weightCount({ rows, columns, modes, layers, width }: Architecture): number {
  const [tall, wide] = keptModes(rows, columns, modes)
  return 2 * layers * tall * wide * width ** 2
}

/** About what one step of one window keeps for the way back. */
export function stepBytes({ rows, columns, width, layers, channels, input_steps, local_branch }: Architecture): number {
  const fields = 3 * layers + 12 + (local_branch ? 13 : 0)
  return 4 * rows * columns * (fields * width + (2 * input_steps + 6) * channels)
}

/** The least memory that it trains in: the processes, five copies of the weights, and one step with its frames. */
export function leastBytes(design: Architecture): number {
  return 3e8 + 20 * weightCount(design) + 1.5 * stepBytes(design)
}

/** The least coarsening, from `coarsen` up, at which a model of these settings takes at most `bytes`. */
export function coarseningFor(
  grid: Grid,
  settings: Settings,
  coarsen: number,
  bytes: number,
  cells = Infinity,
): number {
  const design = architectureOf(settings, grid)
  for (let factor = coarsen; ; factor++) {
    const [rows, columns] = [design.rows, design.columns].map((length) => Math.ceil((length * coarsen) / factor)) as [
      number,
      number,
    ]
    if ((rows * columns <= cells && leastBytes({ ...design, rows, columns }) <= bytes) || columns <= 2) return factor
  }
}
