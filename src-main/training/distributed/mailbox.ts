/**
 * Messages, heartbeats and all-reduce between ranks. Messages are polled for, because a blocking MPI receive would spin
 * on a core and could never time out.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import { deserialize, serialize } from 'node:v8'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { HEARTBEAT } from '../../contract/protocol'
import { type Mpi, rankLost } from './mpi'

const POLL_MS = { busy: 1, idle: 3 }
const TIMEOUT_SECONDS = 20
/** The floats in one all-reduce call. Heartbeats are received between calls. */
const CHUNK_FLOATS = 2 ** 23

export class Mailbox {
  /** Rejects when a rank is lost. The mailbox cannot be used after that. */
  readonly lost: Promise<never>
  private fail!: (reason: WhetstoneError) => void
  private isOpen = true
  private reduceBuffer: Float32Array | undefined
  private timeoutSeconds = TIMEOUT_SECONDS
  private queue: Promise<unknown> = Promise.resolve()
  private sending: { bytes: Uint8Array; isSent: () => boolean }[] = []
  /**
   * The seconds since each peer was last heard from. They are counted in this process's own heartbeats and not by the
   * clock, so that a pause of this process is not blamed on a peer.
   */
  private readonly heartbeatTimeoutSeconds = new Map<number, number>()
  private readonly heartbeat: NodeJS.Timeout

  constructor(
    private readonly mpi: Mpi,
    private readonly peers: number[],
    private readonly onMessage: (from: number, message: unknown) => void,
  ) {
    this.lost = new Promise((_, reject) => (this.fail = reject))
    this.lost.catch(() => ((this.isOpen = false), this.stopHeartbeat()))
    this.heartbeat = setInterval(() => this.beat(), 1000)
    this.poll().catch((error: unknown) => this.fail(WhetstoneError.from(toFailure(error))))
  }

  post(to: number, message: unknown): void {
    const bytes = serialize(message)
    this.enqueue(() => this.isOpen && this.sending.push({ bytes, isSent: this.mpi.send(to, bytes) })).catch(this.fail)
  }

  /** Sums `values` over all ranks, in place. Every rank must call it, with an array of the same length. */
  async allReduce(values: Float32Array): Promise<void> {
    // MPI works on a copy, because an all-reduce that a lost rank has stalled may resume after `values` is freed.
    this.reduceBuffer ??= new Float32Array(Math.min(CHUNK_FLOATS, values.length))
    for (let start = 0; start < values.length; start += this.reduceBuffer.length) {
      const chunk = this.reduceBuffer.subarray(0, values.length - start)
      chunk.set(values.subarray(start, start + chunk.length))
      await Promise.race([this.lost, this.enqueue(() => this.mpi.allReduce(chunk))])
      values.set(chunk, start)
    }
  }

  /** Starts the heartbeat timeout: a peer that is silent for `seconds` counts as lost. */
  watchPeers(seconds = TIMEOUT_SECONDS): void {
    this.timeoutSeconds = seconds
    for (const peer of this.peers) this.heartbeatTimeoutSeconds.set(peer, 0)
  }

  /** Call this before posting the last message, so that no heartbeat is left unread. */
  stopHeartbeat(): void {
    clearInterval(this.heartbeat)
  }

  /**
   * Shuts MPI down. Every rank must call it. It has its own timeout, since heartbeats have stopped and cannot reveal a
   * rank that never does.
   */
  async close(): Promise<void> {
    const message = `The run has ended, but MPI has not closed after ${TIMEOUT_SECONDS} seconds.`
    const timedOut = new WhetstoneError(
      'rank_lost',
      message,
      'Nothing is lost: `whetstone runs list` on the first machine shows the result.',
    )
    setTimeout(() => this.fail(timedOut), TIMEOUT_SECONDS * 1000).unref()
    await Promise.race([this.lost, this.queue])
    while (this.isOpen && this.sending.length > 0) await sleep(POLL_MS.busy)
    this.isOpen = false
    await Promise.race([this.lost, this.enqueue(() => this.mpi.finalize())])
  }

  /** Runs `work` after all earlier work, since MPI allows only one call at a time. */
  private enqueue<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.queue.then(work)
    this.queue = result.catch(() => {})
    return result
  }

  private async poll(): Promise<void> {
    while (this.isOpen) {
      const mail = await this.enqueue(() => {
        if (!this.isOpen) return undefined
        this.sending = this.sending.filter(({ isSent }) => !isSent())
        return this.mpi.receive()
      })
      if (!mail) await sleep(this.sending.length > 0 ? POLL_MS.busy : POLL_MS.idle)
      else {
        if (this.heartbeatTimeoutSeconds.has(mail.from)) this.heartbeatTimeoutSeconds.set(mail.from, 0)
        const message: unknown = deserialize(mail.bytes)
        if (message !== HEARTBEAT) this.onMessage(mail.from, message)
      }
    }
  }

  private beat(): void {
    for (const peer of this.peers) this.post(peer, HEARTBEAT)
    for (const [peer, seconds] of this.heartbeatTimeoutSeconds) {
      this.heartbeatTimeoutSeconds.set(peer, seconds + 1)
      if (seconds >= this.timeoutSeconds) this.fail(rankLost(`Rank ${peer} has not answered for ${seconds} seconds.`))
    }
  }
}
