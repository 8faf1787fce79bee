/** Messages and sums between ranks. It polls, since a rank that waited inside MPI would spin on a core, and never give up. */
import { setTimeout as sleep } from 'node:timers/promises'
import { deserialize, serialize } from 'node:v8'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { HEARTBEAT } from '../../contract/protocol'
import { type Mpi, rankLost } from './mpi'

const POLL_MS = { busy: 1, idle: 3 }
const SILENT_SECONDS = 20
/** Values summed in one call, between which pulses are heard. */
const PIECE = 2 ** 23

export class Mailbox {
  /** Rejects when a rank has gone. Nothing works after that. */
  readonly lost: Promise<never>
  private fail!: (reason: WhetstoneError) => void
  private isOpen = true
  private summed: Float32Array | undefined
  private mostSilence = SILENT_SECONDS
  private turn: Promise<unknown> = Promise.resolve()
  private sending: { bytes: Uint8Array; hasGone: () => boolean }[] = []
  /** Counted in this process's own pulses, so that a pause of its own blames nobody. */
  private readonly silences = new Map<number, number>()
  private readonly pulse: NodeJS.Timeout

  constructor(
    private readonly mpi: Mpi,
    private readonly peers: number[],
    private readonly onMessage: (from: number, message: unknown) => void,
  ) {
    this.lost = new Promise((_, reject) => (this.fail = reject))
    this.lost.catch(() => ((this.isOpen = false), this.fallSilent()))
    this.pulse = setInterval(() => this.beat(), 1000)
    this.poll().catch((error: unknown) => this.fail(WhetstoneError.from(toFailure(error))))
  }

  post(to: number, message: unknown): void {
    const bytes = serialize(message)
    this.alone(() => this.isOpen && this.sending.push({ bytes, hasGone: this.mpi.send(to, bytes) })).catch(this.fail)
  }

  /** Every rank calls it, with as many values. */
  async sum(values: Float32Array): Promise<void> {
    // MPI gets a copy, since a sum that a lost rank has stalled may yet go on after `values` have been freed.
    this.summed ??= new Float32Array(Math.min(PIECE, values.length))
    for (let start = 0; start < values.length; start += this.summed.length) {
      const piece = this.summed.subarray(0, values.length - start)
      piece.set(values.subarray(start, start + piece.length))
      await Promise.race([this.lost, this.alone(() => this.mpi.sum(piece))])
      values.set(piece, start)
    }
  }

  /** From now on a peer that falls silent is taken to have gone. */
  watch(seconds = SILENT_SECONDS): void {
    this.mostSilence = seconds
    for (const peer of this.peers) this.silences.set(peer, 0)
  }

  /** Before the last message, so that none is left unread. */
  fallSilent(): void {
    clearInterval(this.pulse)
  }

  /** Every rank calls it. No pulses are left to tell of one that never does, so it has a limit of its own. */
  async close(): Promise<void> {
    const message = `The run has ended, but MPI has not closed after ${SILENT_SECONDS} seconds.`
    const late = new WhetstoneError(
      'rank_lost',
      message,
      'Nothing is lost: `whetstone runs list` on the first machine shows the result.',
    )
    setTimeout(() => this.fail(late), SILENT_SECONDS * 1000).unref()
    await Promise.race([this.lost, this.turn])
    while (this.isOpen && this.sending.length > 0) await sleep(POLL_MS.busy)
    this.isOpen = false
    await Promise.race([this.lost, this.alone(() => this.mpi.end())])
  }

  private alone<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.turn.then(work)
    this.turn = result.catch(() => {})
    return result
  }

  private async poll(): Promise<void> {
    while (this.isOpen) {
      const mail = await this.alone(() => {
        if (!this.isOpen) return undefined
        this.sending = this.sending.filter(({ hasGone }) => !hasGone())
        return this.mpi.receive()
      })
      if (!mail) await sleep(this.sending.length > 0 ? POLL_MS.busy : POLL_MS.idle)
      else {
        if (this.silences.has(mail.from)) this.silences.set(mail.from, 0)
        const message: unknown = deserialize(mail.bytes)
        if (message !== HEARTBEAT) this.onMessage(mail.from, message)
      }
    }
  }

  private beat(): void {
    for (const peer of this.peers) this.post(peer, HEARTBEAT)
    for (const [peer, seconds] of this.silences) {
      this.silences.set(peer, seconds + 1)
      if (seconds >= this.mostSilence) this.fail(rankLost(`Rank ${peer} has not answered for ${seconds} seconds.`))
    }
  }
}
