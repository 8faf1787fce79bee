/** A checkpoint may hold a layer's experts one by one, or joined into two tensors as transformers does. */
import type { SafeTensor } from '../../formats/safetensors'
import type { Plan } from './plan'

const JOINED = /^(.+\.experts)\.(gate_up|down)_proj$/

/** Where the plan wants the experts one by one, replaces each joined tensor in `stored` with its parts. */
export function separateExperts(stored: Map<string, SafeTensor>, plan: Plan): void {
  const planned = new Set(plan.tensors.map(({ from }) => from))
  for (const [name, tensor] of [...stored]) {
    const [, module, joined] = JOINED.exec(name) ?? []
    if (!joined || tensor.shape.length !== 3) continue
    const [experts, rows, columns] = tensor.shape as [number, number, number]
    const parts = joined.split('_')
    const nameOf = (expert: number, part: string) => `${module}.${expert}.${part}_proj.weight`
    if (!planned.has(nameOf(experts - 1, 'down')) || stored.has(nameOf(0, parts[0]!))) continue

    stored.delete(name)
    const [shape, bytes] = [[rows / parts.length, columns], tensor.bytes / (experts * parts.length)]
    for (let index = 0; index < experts * parts.length; index++) {
      const own = nameOf(Math.floor(index / parts.length), parts[index % parts.length]!)
      stored.set(own, { ...tensor, shape, bytes, offset: tensor.offset + index * bytes })
    }
  }
}
