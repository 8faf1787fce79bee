import { type GradientPart, rules, type Saved } from './gradients'
import type { Graph } from './graph'
import type { Primitives, Term } from './primitives'
import type { Tensor } from './tensor'

/** Propagates the gradient of an operation's output to its inputs. */
type Entry = () => void

type Named = Record<string, Tensor>

/**
 * Reverse-mode automatic differentiation. The tape records each operation that depends on a trainable tensor, and
 * `backward` adds their gradient operations to the same graph, in reverse order.
 */
export class Tape {
  private entries: Entry[] = []
  private readonly dependent = new Set<Tensor>()
  private readonly pending = new Map<Tensor, { values: Tensor[]; products: Term[] }>()
  private readonly recomputers = new Map<Tensor, () => Tensor>()

  constructor(
    private readonly graph: Graph,
    private readonly primitives: Primitives,
  ) {}

  /** Records an operation if any of its `inputs` needs a gradient, and returns `output`. */
  record<Name extends keyof Saved>(name: Name, saved: Saved[Name], inputs: Tensor[], output: Tensor): Tensor {
    this.recordParts(name, saved, inputs, [output])
    return output
  }

  /** Records an operation that has several outputs. Its rule is given their gradients, joined end to end in each row. */
  recordParts<Name extends keyof Saved>(name: Name, saved: Saved[Name], inputs: Tensor[], outputs: Tensor[]): void {
    const wanted = inputs.filter((input) => this.needsGradient(input))
    if (wanted.length === 0) return
    this.push(outputs, () => {
      const gradients = outputs.map((output) => this.gradientOf(output))
      if (!gradients.some(Boolean)) return
      const gradient = this.graph.concatenate(
        outputs.map((output, index) => gradients[index] ?? this.graph.scale(output, 0)),
        0,
      )
      const parts = rules[name](saved, gradient, { graph: this.graph, primitives: this.primitives })
      const missed = wanted.find((input) => !parts.some(({ to }) => to === input))
      if (missed) throw new Error(`There is no gradient rule for input ${inputs.indexOf(missed) + 1} of ${name}.`)
      for (const part of parts) if (this.needsGradient(part.to)) this.accumulate(part)
    })
  }

  /**
   * Creates a tensor that is cheaper to recompute than to keep in memory. If a weight's gradient needs the tensor, the
   * backward pass calls `make` again.
   */
  recomputable(make: () => Tensor): Tensor {
    const tensor = make()
    this.recomputers.set(tensor, make)
    return tensor
  }

  /**
   * Gradient checkpointing: runs `compute` without keeping its activations, and runs it again in the backward pass. It
   * may return some of its `inputs` unchanged. If its result is already `known`, the first run is skipped.
   */
  checkpointed<Outputs extends Named>(compute: () => Outputs, inputs: Named, known?: Outputs): Outputs {
    const { outputs, entries } = known ? { outputs: known } : this.recordSeparately(compute)
    if (entries?.length === 0) return outputs
    const made = Object.entries(outputs).filter(
      ([name, output]) => output !== inputs[name] && (known ?? this.needsGradient(output)),
    )
    this.push(
      made.map(([, output]) => output),
      () => {
        const gradients = made.map(([name, output]) => ({ name, value: this.gradientOf(output) }))
        if (!gradients.some(({ value }) => value)) return
        const recomputed = this.recordSeparately(compute)
        for (const { name, value } of gradients) if (value) this.accumulate({ to: recomputed.outputs[name]!, value })
        this.walk(recomputed.entries)
      },
    )
    return outputs
  }

  /** Given the `gradient` of `output`, accumulates the gradient of every trainable tensor. */
  backward(output: Tensor, gradient: Tensor): void {
    if (!this.needsGradient(output)) throw new Error('The result depends on no trained tensor.')
    this.accumulate({ to: output, value: gradient })
    this.walk(this.entries)
  }

  private needsGradient(tensor: Tensor): boolean {
    return tensor.gradient !== undefined || this.dependent.has(tensor)
  }

  private push(outputs: Tensor[], entry: Entry): void {
    this.entries.push(entry)
    for (const output of outputs) this.dependent.add(output)
  }

  /** Runs `compute`, and returns the entries that it records instead of adding them to the tape. */
  private recordSeparately<Outputs>(compute: () => Outputs): { outputs: Outputs; entries: Entry[] } {
    const outer = this.entries
    this.entries = []
    const result = { outputs: compute(), entries: this.entries }
    this.entries = outer
    return result
  }

  private walk(entries: readonly Entry[]): void {
    for (const entry of entries.toReversed()) entry()
  }

  /** Sums the parts of a computed tensor's gradient. It has none if the result does not depend on it. */
  private gradientOf(tensor: Tensor): Tensor | undefined {
    const parts = this.pending.get(tensor)
    if (!parts) return undefined
    const products = parts.products.length > 0 ? [this.primitives.projectBackward(parts.products)] : []
    return this.graph.sum([...products, ...parts.values])
  }

  /** Adds a part to a trainable tensor's gradient, or holds it until the backward pass reaches a computed tensor. */
  private accumulate(part: GradientPart): void {
    const { graph, primitives } = this
    const total = part.to.gradient
    if ('outer' in part) {
      if (!total) throw new Error('There is no gradient rule for a weight that is itself computed.')
      const { input, ...product } = part.outer()
      const recompute = this.recomputers.get(input)
      primitives.addOuterProduct(total, {
        ...product,
        input: recompute ? graph.once(input, 'recomputed', recompute) : input,
      })
    } else if ('rows' in part && part.rows) {
      const { to, value, rows } = part
      if (total) {
        const indices = graph.input(rows)
        return graph.keep(graph.setRowsInPlace(total, graph.add(graph.getRows(total, indices), value), indices))
      }
      // Make the sparse gradient dense. Rows that were not used gather a row of zeros, which the padding appends.
      const sourceRows = new Int32Array(to.shape[1]).fill(rows.length)
      rows.forEach((row, index) => (sourceRows[row] = index))
      this.accumulate({ to, value: graph.getRows(graph.padTo(value, 1, rows.length + 1), graph.input(sourceRows)) })
    } else if (total) {
      graph.keep(graph.addInPlace(total, 'value' in part ? part.value : primitives.projectBackward([part.through])))
    } else {
      const parts = this.pending.get(part.to) ?? { values: [], products: [] }
      this.pending.set(part.to, parts)
      if ('value' in part) parts.values.push(part.value)
      else parts.products.push(part.through)
    }
  }
}
