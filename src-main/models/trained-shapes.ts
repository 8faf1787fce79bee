/** What a recipe trains of a model. Nothing here loads native code, so a host may ask. */
import { elementCount } from '../formats/ggml-types'
import type { Blueprint } from './architectures/architecture'

type Choice = { tuning: 'full' } | { tuning: 'lora'; rank: number }

export function trainedShapes({ shapes, constants, adaptable }: Blueprint, choice: Choice): Map<string, number[]> {
  if (choice.tuning === 'full') return new Map([...shapes].filter(([name]) => !constants.includes(name)))
  return new Map(
    adaptable.flatMap((name) => {
      const [inputs, outputs] = shapes.get(name) as [number, number]
      return [
        [`${name}.lora_a`, [inputs, choice.rank]],
        [`${name}.lora_b`, [choice.rank, outputs]],
      ]
    }),
  )
}

export function trainedCount(blueprint: Blueprint, choice: Choice): number {
  return [...trainedShapes(blueprint, choice).values()].reduce((total, shape) => total + elementCount(shape), 0)
}
