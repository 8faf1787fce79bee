import { rules, type Saved, type Share } from './gradients'
import type { Graph } from './graph'
import type { Primitives, Term } from './primitives'
import type { Tensor } from './tensor'

interface Entry {
  output: Tensor
  /** Passes the output's gradient on to the inputs. */
  back: (gradient: Tensor) => void
}

/** Reverse-mode differentiation: a record of the operations that depend on a trained tensor, and the walk back. */
export class Tape {
  private entries: Entry[] = []
  private readonly dependent = new Set<Tensor>()
  private readonly received = new Map<Tensor, { values: Tensor[]; products: Term[] }>()
  private readonly remakes = new Map<Tensor, () => Tensor>()

  constructor(
    private readonly graph: Graph,
    private readonly primitives: Primitives,
  ) {}

  record<Name extends keyof Saved>(name: Name, saved: Saved[Name], inputs: Tensor[], output: Tensor): Tensor {
    const wanted = inputs.filter((input) => this.needsGradient(input))
    if (wanted.length === 0) return output
    return this.push(output, (gradient) => {
      const shares = rules[name](saved, gradient, { graph: this.graph, primitives: this.primitives })
      const missed = wanted.find((input) => !shares.some(({ to }) => to === input))
      if (missed) throw new Error(`There is no gradient rule for input ${inputs.indexOf(missed) + 1} of ${name}.`)
      for (const share of shares) if (this.needsGradient(share.to)) this.deliver(share)
    })
  }

  /** Makes a tensor that is cheaper to make again on the way back than to keep until then. */
  cheap(make: () => Tensor): Tensor {
    const tensor = make()
    this.remakes.set(tensor, make)
    return tensor
  }

  /** Runs `compute` now, keeping nothing from inside it, and once more on the way back. `known` is its result. */
  checkpointed(compute: () => Tensor, known?: Tensor): Tensor {
    const { output, entries } = known ? { output: known } : this.apart(compute)
    if (entries?.length === 0) return output
    return this.push(output, (gradient) => {
      const again = this.apart(compute)
      this.walk(again.entries, again.output, gradient)
    })
  }

  /** Adds to the gradient of every trained tensor, given that of `output`. */
  backward(output: Tensor, gradient: Tensor): void {
    if (!this.needsGradient(output)) throw new Error('The result depends on no trained tensor.')
    this.walk(this.entries, output, gradient)
  }

  private needsGradient(tensor: Tensor): boolean {
    return tensor.gradient !== undefined || this.dependent.has(tensor)
  }

  private push(output: Tensor, back: Entry['back']): Tensor {
    this.entries.push({ output, back })
    this.dependent.add(output)
    return output
  }

  private apart(compute: () => Tensor): { output: Tensor; entries: Entry[] } {
    const outer = this.entries
    this.entries = []
    const result = { output: compute(), entries: this.entries }
    this.entries = outer
    return result
  }

  private walk(entries: readonly Entry[], last: Tensor, gradient: Tensor): void {
    this.deliver({ to: last, value: gradient })
    for (const { output, back } of entries.toReversed()) {
      const shares = this.received.get(output)
      if (!shares) continue
      const products = shares.products.length > 0 ? [this.primitives.projectBack(shares.products)] : []
      back(this.graph.sum([...products, ...shares.values]))
    }
  }

  private deliver(share: Share): void {
    const { graph, primitives } = this
    const total = share.to.gradient
    if ('outer' in share) {
      if (!total) throw new Error('There is no gradient rule for a weight that is itself computed.')
      const { input, ...product } = share.outer()
      const remake = this.remakes.get(input)
      primitives.addOuterProduct(total, { ...product, input: remake ? graph.once(input, 'remade', remake) : input })
    } else if ('rows' in share && share.rows) {
      const { to, value, rows } = share
      if (total) {
        const indices = graph.input(rows)
        return graph.keep(graph.setRowsInPlace(total, graph.add(graph.getRows(total, indices), value), indices))
      }
      const places = new Int32Array(to.shape[1]).fill(rows.length)
      rows.forEach((row, place) => (places[row] = place))
      this.deliver({ to, value: graph.getRows(graph.padTo(value, 1, rows.length + 1), graph.input(places)) })
    } else if (total) {
      graph.keep(graph.addInPlace(total, 'value' in share ? share.value : primitives.projectBack([share.through])))
    } else {
      const shares = this.received.get(share.to) ?? { values: [], products: [] }
      this.received.set(share.to, shares)
      if ('value' in share) shares.values.push(share.value)
      else shares.products.push(share.through)
    }
  }
}
