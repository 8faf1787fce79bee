/**
 * Rank 0 of a data-parallel run. It runs the same training loop as on one machine, with a learner that shards each
 * batch among the ranks and all-reduces the gradient.
 */
import { readdir, stat } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { type CallContext, Caller, type Input, Reply } from '../../contract/protocol'
import type { CriticStart } from '../../contract/workers/critic'
import { type JobDescription, rankCalls } from '../../contract/workers/ranks'
import { readPieces } from '../../formats/files'
import { version } from '../../formats/installation'
import { readFeatures } from '../../models/vision/features'
import type { BatchTotals, Learner } from '../loop'
import { mergeSums, type MetricSums } from '../metric-sums'
import { Mailbox } from './mailbox'
import { type Mpi, rankLost, startMpi } from './mpi'

type Calls = typeof rankCalls

/** How long the leader waits for every rank to join. The followers start while it is still reading its data. */
const JOIN_TIMEOUT_SECONDS = 120
/** The heartbeat timeout while the ranks load their models, which is longer than usual. */
const LOAD_TIMEOUT_SECONDS = 300
const LEAVE_TIMEOUT_MS = 5000
const CRITIC_START_FILE = 'critic.gguf'

export class Leader implements AsyncDisposable {
  /** The leader of this process, if any. There is at most one, since MPI can be initialised only once in a process. */
  static current: Leader | undefined
  private readonly callers = new Map<number, Caller<Calls>>()
  private readonly mailbox: Mailbox
  private adaptersSent = 0

  private constructor(readonly mpi: Mpi) {
    for (let rank = 1; rank < mpi.size; rank++)
      this.callers.set(rank, new Caller(rankCalls, (request) => this.mailbox.post(rank, request)))
    this.mailbox = new Mailbox(mpi, [...this.callers.keys()], (rank, message) =>
      this.callers.get(rank)!.receive(Reply.parse(message)),
    )
    this.mailbox.lost.catch((reason: WhetstoneError) => this.callers.forEach((caller) => caller.close(reason)))
  }

  static async start(size: number): Promise<Leader> {
    const timeout = sleep(JOIN_TIMEOUT_SECONDS * 1000, undefined, { ref: false }).then(() => {
      throw rankLost(`Not every rank has joined after ${JOIN_TIMEOUT_SECONDS} seconds.`)
    })
    return (Leader.current = new Leader(await Promise.race([startMpi(size), timeout])))
  }

  /**
   * Has each follower check its inputs, sends it the run's files, and waits until it is ready for a step. Returns the
   * followers' warnings.
   */
  async setUpFollowers(
    briefing: JobDescription,
    files: {
      train?: string | undefined
      start: string | null
      tiles: string[]
      checkpoint: string | null
      critic?: CriticStart | undefined
    },
    resume: number | null,
    signal: AbortSignal,
  ) {
    this.mailbox.watchPeers(LOAD_TIMEOUT_SECONDS)
    await this.onFollowers((rank) => this.call(rank, 'brief', { ...briefing, version: version() }, signal))
    const { train, start, checkpoint, critic } = files
    const saved = checkpoint ? await readdir(checkpoint) : []
    const answers = await this.onFollowers(async (rank) => {
      for (const path of [train, start]) if (path) await this.sendFile(rank, path, basename(path), signal)
      if (critic) await this.sendFile(rank, critic.adapter, CRITIC_START_FILE, signal)
      await this.sendFeatures(rank, files.tiles, signal)
      for (const name of saved)
        await this.sendFile(rank, join(checkpoint!, name), `${basename(checkpoint!)}/${name}`, signal)
      const { warnings } = await this.call(
        rank,
        'open',
        {
          train: train ? basename(train) : null,
          start: start && basename(start),
          critic: critic && { ...critic, adapter: CRITIC_START_FILE },
          resume,
        },
        signal,
      )
      return warnings.map((warning) => `Rank ${rank}: ${warning}`)
    })
    this.mailbox.watchPeers()
    return answers.flat()
  }

  /**
   * Wraps the local learner for data parallelism. Every rank ends each step with the gradient of the whole batch, and
   * makes the same update.
   */
  distribute<Batch>(local: Learner<Batch>, shardBatch: (batch: Batch, ranks: number) => Batch[]): Learner<Batch> {
    // The followers' replies to an all-reduce or an update are not awaited until the next step needs them.
    let pending: Promise<unknown> = Promise.resolve()
    const broadcast = (work: (rank: number) => Promise<unknown>) => {
      pending = Promise.all([pending, this.onFollowers(work)])
      pending.catch(() => {})
    }
    /** Waits for local and remote work to end before throwing, since the trainer then saves from the idle device. */
    async function gather<Result>(localResult: Promise<Result>, remoteResults: Promise<unknown[]>): Promise<Result[]> {
      await Promise.allSettled([localResult, remoteResults])
      return [await localResult, ...((await remoteResults) as Result[])]
    }

    return {
      gradient: local.gradient,
      accumulate: async (batch, signal) => {
        const shards = shardBatch(batch, this.mpi.size)
        let totals: BatchTotals | undefined
        if (local.batchStatistic) {
          const remoteResults = this.onFollowers((rank) =>
            this.call(rank, 'batchStatistic', { batch: shards[rank] }, signal),
          )
          const parts = await gather<BatchTotals>(local.batchStatistic(shards[0]!, signal), remoteResults)
          const sumOf = (name: string) => parts.reduce((sum, part) => sum + part[name]!, 0)
          totals = Object.fromEntries(Object.keys(parts[0]!).map((name) => [name, sumOf(name)]))
        }
        const remoteResults = this.onFollowers((rank) =>
          this.call(rank, 'accumulate', { batch: shards[rank], totals }, signal),
        )
        const parts = await gather<MetricSums>(local.accumulate(shards[0]!, signal, totals), remoteResults).catch(
          (error: unknown) => {
            throw signal?.aborted ? signal.reason : error
          },
        )
        await pending
        const sums = mergeSums(parts)
        if (sums.count === 0) return sums
        broadcast((rank) => this.call(rank, 'sum', {}))
        await local.gradient.edit((values) => this.mailbox.allReduce(values))
        return sums
      },
      apply: (rate, scale) => {
        broadcast((rank) => this.call(rank, 'apply', { rate, scale }))
        return local.apply(rate, scale)
      },
      save: (folder) => local.save(folder),
      load: (folder) => local.load(folder),
    }
  }

  /** Has a follower's samplers run some rollouts. The adapter is a file on this machine, and is sent over first. */
  async play(
    rank: number,
    { adapter, ...rest }: Input<Calls['play']>,
    { signal, report }: CallContext<unknown>,
  ): Promise<void> {
    const name = adapter && `played-${++this.adaptersSent}.gguf`
    if (name) await this.sendFile(rank, adapter, name, signal)
    await this.call(rank, 'play', { ...rest, adapter: name }, signal, report)
    if (name) await this.call(rank, 'remove', { name })
  }

  /** Gives a follower the features that its cache lacks, so that it needs neither the pictures nor the encoder. */
  async sendFeatures(rank: number, tiles: string[], signal: AbortSignal): Promise<void> {
    if (tiles.length === 0) return
    for (const name of await this.call(rank, 'missingFeatures', tiles, signal)) {
      await this.call(rank, 'writeFeatures', { name, values: readFeatures(name) }, signal)
    }
  }

  private async sendFile(rank: number, path: string, name: string, signal: AbortSignal): Promise<void> {
    let offset = 0
    for await (const data of readPieces(path, 0, (await stat(path)).size)) {
      await this.call(rank, 'write', { name, offset, data }, signal)
      offset += data.length
    }
  }

  private async call<Name extends keyof Calls>(
    rank: number,
    name: Name,
    input: Input<Calls[Name]>,
    signal?: AbortSignal,
    onUpdate?: (update: unknown) => void,
  ) {
    try {
      return await this.callers.get(rank)!.call(name, input, { signal, onUpdate })
    } catch (error) {
      signal?.throwIfAborted()
      const { code, message, hint } = toFailure(error)
      throw code === 'rank_lost' ? error : new WhetstoneError(code, `On rank ${rank}: ${message}`, hint)
    }
  }

  private onFollowers<Result>(work: (rank: number) => Promise<Result>): Promise<Result[]> {
    return Promise.all([...this.callers.keys()].map(work))
  }

  /** Shuts the followers down cleanly, so that the launcher does not kill this rank before it has stored its result. */
  async [Symbol.asyncDispose](): Promise<void> {
    Leader.current = undefined
    this.mailbox.stopHeartbeat()
    const leaving = this.onFollowers((rank) => this.call(rank, 'leave', {})).then(() => this.mailbox.close())
    await Promise.race([leaving.catch(() => {}), sleep(LEAVE_TIMEOUT_MS)])
    for (const caller of this.callers.values())
      caller.close(new WhetstoneError('cancelled', 'The run has ended.', 'Resume it.'))
  }
}
