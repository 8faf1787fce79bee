/** The architecture of a forecaster, which is a Fourier neural operator, and estimates of its size and memory. */
import { z } from 'zod'
import { Grid, Selection, Statistics } from './grid'
import { Recipe } from './recipe'

/** The recipe keys that determine the model's architecture. */
export const Settings = Recipe.pick({ width: true, modes: true, layers: true, local_branch: true, input_steps: true })
export type Settings = z.infer<typeof Settings>

/** The settings together with the size of the input. `rows` and `columns` are those of the padded grid. */
export type Architecture = Settings & { channels: number; rows: number; columns: number }

/** Everything that a trained forecaster needs besides its weights. It is stored in the same file as they are. */
export const ForecasterCard = z.object({
  version: z.literal(1),
  settings: Settings,
  selection: Selection,
  grid: Grid,
  statistics: Statistics,
})
export type ForecasterCard = z.infer<typeof ForecasterCard>

/** The placeholder that a forecast run stores as its base model, since it is trained from scratch. */
export const forecasterModel = { id: 'forecaster', name: 'Fourier neural operator', sha256: '' }

/**
 * How many Fourier modes are kept along the rows and the columns. This follows `n_modes` in the neuraloperator library:
 * `modes` vertical frequencies, and the horizontal ones from 0 to `modes / 2`, as a real FFT gives them.
 */
export function keptModes(rows: number, columns: number, modes: number): [number, number] {
  return [Math.min(modes, rows), (Math.min(modes, columns) >> 1) + 1]
}

/** The Fourier transform wraps around, so an axis that is not periodic is padded by an eighth with missing cells. */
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

/** The approximate number of parameters. It counts only the complex spectral weights, which are nearly all of them. */
export function parameterCount({ rows, columns, modes, layers, width }: Architecture): number {
  const [tall, wide] = keptModes(rows, columns, modes)
  return 2 * layers * tall * wide * width ** 2
}

/** The approximate bytes of activations that one rollout step of one window keeps for the backward pass. */
export function stepBytes({ rows, columns, width, layers, channels, input_steps, local_branch }: Architecture): number {
  const fields = 3 * layers + 12 + (local_branch ? 13 : 0)
  return 4 * rows * columns * (fields * width + (2 * input_steps + 6) * channels)
}

/** The minimum memory for training: the processes, five f32 copies of the weights, and one step with its frames. */
export function minBytes(architecture: Architecture): number {
  return 3e8 + 20 * parameterCount(architecture) + 1.5 * stepBytes(architecture)
}

/**
 * The smallest coarsening factor, from `coarsen` up, at which the model trains within `bytes` and the padded grid has
 * at most `cells` cells. `grid` has already been coarsened by `coarsen`.
 */
export function coarseningFor(
  grid: Grid,
  settings: Settings,
  coarsen: number,
  bytes: number,
  cells = Infinity,
): number {
  const architecture = architectureOf(settings, grid)
  for (let factor = coarsen; ; factor++) {
    const [rows, columns] = [architecture.rows, architecture.columns].map((length) =>
      Math.ceil((length * coarsen) / factor),
    ) as [number, number]
    if ((rows * columns <= cells && minBytes({ ...architecture, rows, columns }) <= bytes) || columns <= 2)
      return factor
  }
}
