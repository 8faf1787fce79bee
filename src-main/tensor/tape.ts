import { type GradientPart, rules, type Saved } from './gradients'
import type { Graph } from './graph'
import type { Primitives, Term } from './primitives'
import type { Tensor } from './tensor'

interface Entry {
  output: Tensor
  /** Propagates the output's gradient to the operation's inputs. */
  backward: (gradient: Tensor) => void
}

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
    const wanted = inputs.filter((input) => this.needsGradient(input))
    if (wanted.length === 0) return output
    return this.push(output, (gradient) => {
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
   * Gradient checkpointing: runs `compute` without keeping its activations, and runs it again in the backward pass. If
   * its result is already `known`, the first run is skipped.
   */
  checkpointed(compute: () => Tensor, known?: Tensor): Tensor {
    const { output, entries } = known ? { output: known } : this.recordSeparately(compute)
    if (entries?.length === 0) return output
    return this.push(output, (gradient) => {
      const recomputed = this.recordSeparately(compute)
      this.walk(recomputed.entries, recomputed.output, gradient)
    })
  }

  /** Given the `gradient` of `output`, accumulates the gradient of every trainable tensor. */
  backward(output: Tensor, gradient: Tensor): void {
    if (!this.needsGradient(output)) throw new Error('The result depends on no trained tensor.')
    this.walk(this.entries, output, gradient)
  }

  private needsGradient(tensor: Tensor): boolean {
    return tensor.gradient !== undefined || this.dependent.has(tensor)
  }

  private push(output: Tensor, backward: Entry['backward']): Tensor {
    this.entries.push({ output, backward })
    this.dependent.add(output)
    return output
  }

  /** Runs `compute`, and returns the entries that it records instead of adding them to the tape. */
  private recordSeparately(compute: () => Tensor): { output: Tensor; entries: Entry[] } {
    const outer = this.entries
    this.entries = []
    const result = { output: compute(), entries: this.entries }
    this.entries = outer
    return result
  }

  private walk(entries: readonly Entry[], last: Tensor, gradient: Tensor): void {
    this.accumulate({ to: last, value: gradient })
    for (const { output, backward } of entries.toReversed()) {
      const parts = this.pending.get(output)
      if (!parts) continue
      const products = parts.products.length > 0 ? [this.primitives.projectBackward(parts.products)] : []
      backward(this.graph.sum([...products, ...parts.values]))
    }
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
