/** Gridded data: what a file holds, the part that is chosen, and what that comes to. */
import { z } from 'zod'
import { Recipe } from './recipe'

/** The fields of a recipe that choose a part of the data. */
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

/** Those of a file's attributes that say what a value means. */
export const Attributes = z.record(z.string(), z.string())
export type Attributes = z.infer<typeof Attributes>

/** Without a coordinate in the file, `values` count from 0. */
export const Axis = z.object({ name: z.string(), attributes: Attributes, values: z.array(z.number()) })
export type Axis = z.infer<typeof Axis>

/** Its values rise. `reversed` says that the file has them the other way round. */
const SpaceAxis = Axis.extend({
  geographic: z.boolean(),
  periodic: z.boolean(),
  reversed: z.boolean(),
  /** True for the height of 1 that a line is given. */
  added: z.boolean(),
})
export type SpaceAxis = z.infer<typeof SpaceAxis>

/** One variable at one level. */
export const Channel = z.object({
  name: z.string(),
  variable: z.string(),
  attributes: Attributes,
  level: Axis.omit({ values: true }).extend({ value: z.number() }).nullable(),
})
export type Channel = z.infer<typeof Channel>

/** The usual time between frames. `size` is in the file's own numbers where they are not dates. */
export const Cadence = z.object({ unit: z.enum(['seconds', 'months', 'plain']), size: z.number() })
export type Cadence = z.infer<typeof Cadence>

export const Grid = z.object({ channels: z.array(Channel), height: SpaceAxis, width: SpaceAxis, cadence: Cadence })
export type Grid = z.infer<typeof Grid>

/** For each channel, over the training period. */
export const Statistics = z.object({ mean: z.array(z.number()), deviation: z.array(z.number()) })
export type Statistics = z.infer<typeof Statistics>

/** `missing` counts the cells that have no value, over the whole variable. */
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

/** What there is to choose from, or else the array whose axes have to be named first. */
export const GridOffer = z.union([
  z.object({
    unnamed: z.object({ variable: z.string(), shape: z.array(z.number()), guess: Recipe.shape.axes.unwrap() }),
  }),
  z.object({
    /** One `fits` when it can be forecast together with those that are chosen. */
    variables: z.array(z.object({ name: z.string(), chosen: z.boolean(), fits: z.boolean() })),
    geographic: z.boolean(),
    levels: z.array(z.number()),
    level_units: z.string(),
    /** The ends of each, as `region` and `dates` take them. */
    region: z.array(z.number()),
    dates: z.array(z.string()),
    files: z.number(),
  }),
])
export type GridOffer = z.infer<typeof GridOffer>

/** What a selection comes to. `coarsen` is the least at which the usual model trains in half of this computer's memory. */
export const GridSummary = z.object({
  grid: Grid,
  samples: z.number(),
  times: z.array(z.string()),
  warnings: z.array(z.string()),
  coarsen: z.number(),
})
export type GridSummary = z.infer<typeof GridSummary>

/** A field to draw, thinned to fit a screen: base64 of f32, row by row as the axes rise, with NaN where it is missing. */
export const Picture = z.object({ rows: z.number(), columns: z.number(), values: z.string() })
export type Picture = z.infer<typeof Picture>

/** One held-out forecast of one channel. `truth` starts with the last input, and `forecast` one step after that. */
export const Comparison = z.object({
  grid: Grid,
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
