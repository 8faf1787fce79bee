/** A checkpoint may hold a layer's experts one by one, or joined into two tensors as transformers does. */
import type { SafeTensor } from '../../formats/safetensors'
import type { Plan, PlannedTensor } from './plan'

const JOINED = /^(.+\.experts)\.(gate_up|down)_proj$/

/** Plans to cut a part from a joined tensor that is [experts, inputs, outputs], as Qwen3-VL's were published. */
function fromTransposed(from: string, shape: number[], one: PlannedTensor, part: number): PlannedTensor {
  const outputs = Int32Array.from({ length: one.shape[0]! }, (_, row) => part * one.shape[0]! + row)
  return { from, to: one.to, shape, reshaped: [shape[0]!, ...one.shape], stack: { outputs } }
}

/**
 * Where the plan wants the experts one by one, replaces each joined tensor in `stored` with its parts. The parts of a
 * transposed one are not contiguous, so for that it changes the plan instead.
 */
export function separateExperts(stored: Map<string, SafeTensor>, plan: Plan): void {
  const planned = new Map(plan.tensors.map((tensor) => [tensor.from, tensor]))
  for (const [name, tensor] of [...stored]) {
    const [, module, joined] = JOINED.exec(name) ?? []
    if (!joined || tensor.shape.length !== 3) continue
    const [experts, rows, columns] = tensor.shape as [number, number, number]
    const parts = joined.split('_')
    const nameOf = (expert: number, part: string) => `${module}.${expert}.${part}_proj.weight`
    if (!planned.has(nameOf(experts - 1, 'down')) || stored.has(nameOf(0, parts[0]!))) continue

    const firsts = parts.map((part) => planned.get(nameOf(0, part))!)
    const [outputs, inputs] = firsts[0]!.shape as [number, number]
    if (
      rows !== columns &&
      rows === inputs &&
      columns === parts.length * outputs &&
      !planned.has(nameOf(experts, 'down'))
    ) {
      const others = plan.tensors.filter(({ to }) => !firsts.some((first) => first.to === to))
      plan.tensors = [...others, ...firsts.map((first, part) => fromTransposed(name, tensor.shape, first, part))]
      continue
    }

    stored.delete(name)
    const [shape, bytes] = [[rows / parts.length, columns], tensor.bytes / (experts * parts.length)]
    for (let index = 0; index < experts * parts.length; index++) {
      const own = nameOf(Math.floor(index / parts.length), parts[index % parts.length]!)
      stored.set(own, { ...tensor, shape, bytes, offset: tensor.offset + index * bytes })
    }
  }
}
