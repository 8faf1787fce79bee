/**
 * The schemas of gridded data: what a file holds, which part of it is selected, and the grid that results. A frame is
 * the values of every channel at one time.
 */
import { z } from 'zod'
import { Recipe } from './recipe'

/** The recipe keys that select a part of the data. */
export const Selection = Recipe.pick({
  variables: true,
  axes: true,
  region: true,
  depths: true,
  dates: true,
  coarsen: true,
  fill_value: true,
  periodic: true,
}).strip()
export type Selection = z.infer<typeof Selection>

/** A file or a folder, and the part of it to use. */
export const GridSource = z.object({ path: z.string(), selection: Selection })
export type GridSource = z.infer<typeof GridSource>

/** The file's attributes that say what a value means, such as `units`. */
export const Attributes = z.record(z.string(), z.string())
export type Attributes = z.infer<typeof Attributes>

/** An axis and its coordinates. When the file has no coordinates for it, `values` count from 0. */
export const Axis = z.object({ name: z.string(), attributes: Attributes, values: z.array(z.number()) })
export type Axis = z.infer<typeof Axis>

/** A spatial axis. Its `values` are always in ascending order. */
const SpaceAxis = Axis.extend({
  /** True for latitude or longitude in degrees. */
  geographic: z.boolean(),
  /** True when the axis wraps around, as the longitude of a global grid does. */
  periodic: z.boolean(),
  /** True when the file stores the axis in descending order. */
  reversed: z.boolean(),
  /** True for an axis that is not in the file: one-dimensional data is given a height of 1. */
  added: z.boolean(),
})
export type SpaceAxis = z.infer<typeof SpaceAxis>

/** One variable at one vertical level. `level` is null for a variable that has no levels. */
export const Channel = z.object({
  name: z.string(),
  variable: z.string(),
  attributes: Attributes,
  level: Axis.omit({ values: true }).extend({ value: z.number() }).nullable(),
})
export type Channel = z.infer<typeof Channel>

/** The usual time between frames. The unit is `plain` when the file's times are bare numbers and not whole months. */
export const Cadence = z.object({ unit: z.enum(['seconds', 'months', 'plain']), size: z.number() })
export type Cadence = z.infer<typeof Cadence>

export const Grid = z.object({ channels: z.array(Channel), height: SpaceAxis, width: SpaceAxis, cadence: Cadence })
export type Grid = z.infer<typeof Grid>

/** The mean and standard deviation of each channel over the training period, for normalization. */
export const Statistics = z.object({ mean: z.array(z.number()), deviation: z.array(z.number()) })
export type Statistics = z.infer<typeof Statistics>

/** The variables in a file or folder. `missing` counts the cells that have no value, over the whole variable. */
export const GridInspection = z.object({
  kind: z.literal('grid'),
  variables: z.array(
    z.object({
      name: z.string(),
      shape: z.array(z.number()),
      missing: z.number(),
      dimensions: z.array(z.string().nullable()),
      units: z.string().nullable(),
    }),
  ),
})
export type GridInspection = z.infer<typeof GridInspection>

/**
 * The options for a `Selection`. If the roles of an array's axes cannot be inferred, that array is returned as
 * `unnamed` instead, with a guess for the user to confirm.
 */
export const GridOffer = z.union([
  z.object({
    unnamed: z.object({ variable: z.string(), shape: z.array(z.number()), guess: Recipe.shape.axes.unwrap() }),
  }),
  z.object({
    /** A variable `fits` when it can be forecast together with the chosen ones. */
    variables: z.array(z.object({ name: z.string(), chosen: z.boolean(), fits: z.boolean() })),
    geographic: z.boolean(),
    levels: z.array(z.number()),
    level_units: z.string(),
    /** The full extent of the data, in the form that the recipe keys `region` and `dates` take. */
    region: z.array(z.number()),
    dates: z.array(z.string()),
    files: z.number(),
  }),
])
export type GridOffer = z.infer<typeof GridOffer>

/** The grid and the times that result from a `Selection`. */
export const GridSummary = z.object({
  grid: Grid,
  /** The length of the `sample` axis, which indexes independent time series. It is 1 when there is no such axis. */
  samples: z.number(),
  times: z.array(z.string()),
  warnings: z.array(z.string()),
  /** The suggested coarsening: the smallest at which the default model trains at a usable speed in half the memory. */
  coarsen: z.number(),
})
export type GridSummary = z.infer<typeof GridSummary>

/**
 * One channel of one frame, downsampled to fit a screen. `values` is base64 of f32 in row-major order, with both axes
 * ascending and NaN for missing cells.
 */
export const Picture = z.object({ rows: z.number(), columns: z.number(), values: z.string() })
export type Picture = z.infer<typeof Picture>

/**
 * One held-out forecast of one channel, and the true frames. `truth` and `times` start at the last input frame, and
 * `forecast` starts one step later.
 */
export const Comparison = z.object({
  grid: Grid,
  /** How many starting times there are to choose from. */
  starts: z.number(),
  times: z.array(z.string()),
  truth: z.array(Picture),
  forecast: z.array(Picture),
})
export type Comparison = z.infer<typeof Comparison>

export function describeCadence({ unit, size }: Cadence): string {
  if (unit === 'plain') return size === 1 ? '1 step' : `${Number(size.toPrecision(6))} of its time units`
  const units: Record<string, number> =
    unit === 'months' ? { year: 12, month: 1 } : { day: 86_400, hour: 3600, minute: 60, second: 1 }
  const [name, length] = Object.entries(units).find(([, each]) => size % each === 0) ?? ['second', 1]
  return `${size / length} ${name}${size === length ? '' : 's'}`
}
