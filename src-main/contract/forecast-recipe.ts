/** The recipe fields of a forecaster. */
import { z } from 'zod'
import { methodsOfKind } from './methods'
import { about, count } from './recipe-field'

const forForecasts = { method: methodsOfKind('forecast') }
const field = (title: string, description: string) => about(title, description, forForecasts)

export const AxisRole = z.enum(['sample', 'time', 'channel', 'height', 'width'])
export type AxisRole = z.infer<typeof AxisRole>

export const forecastFields = {
  variables: z
    .array(z.string().min(1))
    .min(1)
    .optional()
    .meta(field('Variables', 'The variables to forecast. By default, all those on the grid that holds the most data.')),
  axes: z
    .array(AxisRole)
    .min(1)
    .max(5)
    .optional()
    .meta(field('Axes', 'The role of each axis, in order: `sample`, `time`, `channel`, `height` or `width`.')),
  region: z
    .array(z.number())
    .length(4)
    .optional()
    .meta(field('Region', 'South, north, west and east, in the coordinates of the data.')),
  depths: z
    .array(z.number())
    .min(1)
    .optional()
    .meta(field('Depths', 'The levels to use, each rounded to the nearest one in the data. By default, all.')),
  dates: z
    .array(z.union([z.string(), z.number()]).nullable())
    .length(2)
    .optional()
    .meta(field('Dates', 'The first and last dates to use, such as `[2001, 2009-06]`. Either may be `null`.')),
  coarsen: count
    .max(256)
    .default(1)
    .meta(field('Coarsening', 'Lowers the resolution, by averaging blocks this many cells wide and high.')),
  fill_value: z
    .number()
    .optional()
    .meta(field('Fill value', 'A number that means missing, where the file does not say so.')),
  periodic: z
    .enum(['auto', 'none', 'width', 'height', 'both'])
    .default('auto')
    .meta(field('Periodic axes', 'The axes that wrap around, as longitude does. The others are padded.')),
  width: count.max(512).default(32).meta(field('Width', 'How many features the model keeps for each cell.')),
  modes: count.max(256).default(12).meta(field('Modes', 'How many Fourier modes the model keeps along each axis.')),
  layers: count.max(32).default(4).meta(field('Layers', 'How many Fourier blocks the model has.')),
  local_branch: z
    .boolean()
    .default(true)
    .meta(field('Local branch', 'Adds convolutions, for detail that is finer than the modes.')),
  input_steps: count.max(32).default(2).meta(field('Input steps', 'How many frames a forecast starts from.')),
  rollout_steps: count
    .max(256)
    .default(1)
    .meta(field('Rollout steps', 'How far ahead it forecasts in training. Start with 1, and fine-tune on more.')),
  lead_steps: count.max(256).default(8).meta(field('Scored steps', 'How far ahead the held-out forecasts are scored.')),
}
