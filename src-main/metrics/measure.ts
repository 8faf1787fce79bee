/// <reference types="vite/types/importMeta.d.ts" />
import { metricNames } from '../contract/metrics'
import type { Measures } from '../contract/run'
import type { MeasuredEpisode, Metric } from './metric'

/** Vite gathers these files at build time. Each is named after its metric. */
const files = import.meta.glob<Metric>('./episodes/*.ts', { eager: true, import: 'metric' })

export const mean = (values: readonly number[]) => values.reduce((sum, value) => sum + value, 0) / values.length

/** The mean of each list. An empty list is left out. */
export function means(lists: Partial<Record<keyof Measures, number[]>>): Measures {
  return Object.fromEntries(
    Object.entries(lists).flatMap(([name, values]) => (values.length > 0 ? [[name, mean(values)]] : [])),
  )
}

/** Computes every metric in the metric table that applies to these episodes. */
export function measureEpisodes(episodes: readonly MeasuredEpisode[]): Measures {
  return means(Object.fromEntries(metricNames.map((name) => [name, files[`./episodes/${name}.ts`]!(episodes)])))
}
