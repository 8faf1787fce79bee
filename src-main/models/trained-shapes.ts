/** The shapes of the parameters that a recipe trains. Nothing here loads native code, so hosts can import it. */
import type { Recipe } from '../contract/recipe'
import { elementCount } from '../formats/ggml-types'
import { factorTensors, targetedLayers } from './adapters/targets'
import type { ModelSpec } from './model-spec'

type Choice = { tuning: 'full' } | ({ tuning: 'lora' } & Pick<Recipe, 'rank' | 'targets'>)

export function trainedShapes(spec: ModelSpec, choice: Choice): Map<string, number[]> {
  const { shapes, constants } = spec
  if (choice.tuning === 'full') return new Map([...shapes].filter(([name]) => !constants.includes(name)))
  return new Map(targetedLayers(spec, choice.targets).flatMap((name) => factorTensors(spec, name, choice.rank)))
}

export function trainedCount(spec: ModelSpec, choice: Choice): number {
  return [...trainedShapes(spec, choice).values()].reduce((total, shape) => total + elementCount(shape), 0)
}
