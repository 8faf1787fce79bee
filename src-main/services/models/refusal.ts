/** Adds an alternative to the refusal of a model. */
import { WhetstoneError } from '../../contract/errors'
import { nearestInCatalogue } from './catalogue'

/** The size that a name such as `Mixtral-8x7B` or `gemma3n:e4b` states, in parameters. */
export function parametersInName(name: string): number | undefined {
  const [, experts = '1', count, unit] =
    /(?:^|[^a-z\d.])(?:(\d+)x|e)?(\d+(?:\.\d+)?)([bm])(?![a-z])/.exec(name.toLowerCase()) ?? []
  return count ? Number(experts) * Number(count) * (unit === 'b' ? 1e9 : 1e6) : undefined
}

/** What is known of a model that is being added. It grows as its header or its listing is read. */
export interface Sighting {
  name: string
  parameters?: number | undefined
}

/** If `error` refuses a kind of model, returns it with the nearest model that can be trained at the end of its hint. */
export function withNearest(error: unknown, { name, parameters }: Sighting): unknown {
  if (!(error instanceof WhetstoneError) || error.code !== 'unsupported_model') return error
  const nearest = nearestInCatalogue(name, parameters ?? parametersInName(name))
  const hint = `${error.hint} The nearest model that Whetstone can train is ${nearest.name} (${nearest.source}).`
  return new WhetstoneError(error.code, error.message, hint)
}
