/** The settings form keeps every value as text. A list of metrics has one to a line, since a path may hold commas. */

/** Stands for an empty list, since blank text means the default. */
const NO_METRICS = 'none'

export const metricsAsText = (metrics: string[]) => metrics.join('\n') || NO_METRICS

export const metricsOf = (text: string) => (text === NO_METRICS ? [] : text.split('\n').filter(Boolean))
