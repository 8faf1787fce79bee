/** Adds an alternative to the refusal of a model. */
import { WhetstoneError } from '../../contract/errors'
import { nearestInCatalogue } from './catalogue'

/** If `error` refuses a kind of model, returns it with the nearest model that can be trained. */
export function withNearest(error: unknown, name: string, parameters?: number): unknown {
  if (!(error instanceof WhetstoneError) || error.code !== 'unsupported_model' || error.nearest) return error
  // The message names the architecture, which shows the family of a model that was renamed.
  const nearest = nearestInCatalogue(`${name} ${error.message}`, parameters)
  const hint = `${error.hint} The nearest model that Whetstone can train is ${nearest.name} (${nearest.source}).`
  return new WhetstoneError(error.code, error.message, hint, { nearest })
}
