/** What a recipe trains of a model. Nothing here loads native code, so a host may ask. */
import type { Recipe } from '../contract/recipe'
import { elementCount } from '../formats/ggml-types'
import type { Blueprint } from './architectures/architecture'
import { factorTensors, targetedLayers } from './targets'

type Choice = { tuning: 'full' } | ({ tuning: 'lora' } & Pick<Recipe, 'rank' | 'targets'>)

export function trainedShapes(blueprint: Blueprint, choice: Choice): Map<string, number[]> {
  const { shapes, constants } = blueprint
  if (choice.tuning === 'full') return new Map([...shapes].filter(([name]) => !constants.includes(name)))
  return new Map(
    targetedLayers(blueprint, choice.targets).flatMap((name) => factorTensors(blueprint, name, choice.rank)),
  )
}

export function trainedCount(blueprint: Blueprint, choice: Choice): number {
  return [...trainedShapes(blueprint, choice).values()].reduce((total, shape) => total + elementCount(shape), 0)
}
