/** Holds one reply's tokens to its grammar, and can make sure that they finish it before they run out. */
import { after, type Bytes, type State } from '../../formats/grammar/state'
import type { Spelling } from './spelling'

export class Guide {
  /** The state after each first byte that has been tried at this place. Most refused tokens fail on theirs. */
  private readonly firsts = new Map<Bytes, State | undefined>()
  /** The tokens still to be forced, once the reply is being closed. */
  private forced: number[] | undefined

  constructor(
    private state: State,
    private readonly spelling: Pick<Spelling, 'bytesOf' | 'spell'>,
    private readonly stopTokens: ReadonlySet<number>,
    /** The text that control tokens may be a part of. */
    private readonly markup: string,
  ) {}

  /** Whether the reply has been finished for the model, and not by it. */
  get isClosed(): boolean {
    return this.forced?.length === 0
  }

  allows = (token: number): boolean =>
    this.stopTokens.has(token) ? this.state.closing() === '' : this.stateAfter(token) !== undefined

  /** Whether the reply can be finished from `state` in `room` tokens. No token has less than a byte. */
  fits(room: number, state = this.state): boolean {
    const closing = state.closing()
    return closing.length <= room || (this.spelling.spell(closing)?.length ?? Infinity) <= room
  }

  /**
   * Returns `wanted` if the reply can still be finished in the `room` tokens that would follow it. Otherwise it returns
   * the next token of the shortest ending, or undefined if the reply is valid as it stands.
   */
  within(room: number, wanted: number): number | undefined {
    if (this.stopTokens.has(wanted) || this.fits(room, this.stateAfter(wanted))) return wanted
    this.forced = this.spelling.spell(this.state.closing()) ?? []
    return this.nextForced()
  }

  /** The next token of the shortest ending, once `within` has begun it. */
  nextForced(): number | undefined {
    return this.forced?.shift()
  }

  accept(token: number): void {
    if (!this.forced) this.moveTo(this.stateAfter(token)!)
  }

  /** Drops whatever the grammar asks beyond validity, and returns whether there was any. */
  relax(): boolean {
    const { relaxed } = this.state
    if (relaxed) this.moveTo(relaxed)
    return relaxed !== undefined
  }

  private moveTo(state: State): void {
    this.state = state
    this.firsts.clear()
  }

  private stateAfter(token: number): State | undefined {
    const bytes = this.spelling.bytesOf(token, this.markup)
    const first = bytes[0]
    if (first === undefined) return undefined
    if (!this.firsts.has(first)) this.firsts.set(first, this.state.next(first))
    const reached = this.firsts.get(first)
    return reached && after(reached, bytes.slice(1))
  }
}
