/** The first rank's side. Its course runs as on one machine, with a learner that has the others work beside it. */
import { readdir, stat } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { toFailure, WhetstoneError } from '../../contract/errors'
import { type CallContext, Caller, type Input, Reply } from '../../contract/protocol'
import { type Briefing, rankCalls } from '../../contract/workers/ranks'
import { readPieces } from '../../formats/files'
import { version } from '../../formats/installation'
import type { BatchStatistic, Learner } from '../loop'
import { mergeSums, type MetricSums } from '../metric-sums'
import { Mailbox } from './mailbox'
import { type Mpi, rankLost, startMpi } from './mpi'

type Calls = typeof rankCalls

/** The others start before the leader has read its data. */
const JOINING_SECONDS = 120
/** A rank may be silent for longer while it loads its model. */
const LOADING_SECONDS = 300
const LEAVING_MS = 5000

export class Leader implements AsyncDisposable {
  /** A process is a rank once. */
  static current: Leader | undefined
  private readonly callers = new Map<number, Caller<Calls>>()
  private readonly mailbox: Mailbox
  private plays = 0

  private constructor(readonly mpi: Mpi) {
    for (let rank = 1; rank < mpi.size; rank++)
      this.callers.set(rank, new Caller(rankCalls, (request) => this.mailbox.post(rank, request)))
    this.mailbox = new Mailbox(mpi, [...this.callers.keys()], (rank, message) =>
      this.callers.get(rank)!.receive(Reply.parse(message)),
    )
    this.mailbox.lost.catch((reason: WhetstoneError) => this.callers.forEach((caller) => caller.close(reason)))
  }

  static async start(size: number): Promise<Leader> {
    const late = sleep(JOINING_SECONDS * 1000, undefined, { ref: false }).then(() => {
      throw rankLost(`Not every rank has joined after ${JOINING_SECONDS} seconds.`)
    })
    return (Leader.current = new Leader(await Promise.race([startMpi(size), late])))
  }

  /** Has each rank check its inputs, sends it the run's own files, and waits until it can take a step. Gives their warnings. */
  async brief(
    briefing: Briefing,
    files: { train?: string | undefined; start: string | null; checkpoint: string | null },
    resume: number | null,
    signal: AbortSignal,
  ) {
    this.mailbox.watch(LOADING_SECONDS)
    await this.everyOther((rank) => this.call(rank, 'brief', { ...briefing, version: version() }, signal))
    const { train, start, checkpoint } = files
    const saved = checkpoint ? await readdir(checkpoint) : []
    const answers = await this.everyOther(async (rank) => {
      for (const path of [train, start]) if (path) await this.send(rank, path, basename(path), signal)
      for (const name of saved)
        await this.send(rank, join(checkpoint!, name), `${basename(checkpoint!)}/${name}`, signal)
      const { warnings } = await this.call(
        rank,
        'open',
        { train: train ? basename(train) : null, start: start && basename(start), resume },
        signal,
      )
      return warnings.map((warning) => `Rank ${rank}: ${warning}`)
    })
    this.mailbox.watch()
    return answers.flat()
  }

  /** Every rank ends each step with the gradient of the whole batch, and makes the same update. */
  share<Batch>(own: Learner<Batch>, divide: (batch: Batch, ranks: number) => Batch[]): Learner<Batch> {
    // The others' part of a sum or an update is not waited for until the next step needs it.
    let behind: Promise<unknown> = Promise.resolve()
    const tell = (work: (rank: number) => Promise<unknown>) => {
      behind = Promise.all([behind, this.everyOther(work)])
      behind.catch(() => {})
    }
    /** The device must be idle before a failure is thrown, since the course then saves from it. */
    async function both<Result>(here: Promise<Result>, there: Promise<unknown[]>): Promise<Result[]> {
      await Promise.allSettled([here, there])
      return [await here, ...((await there) as Result[])]
    }

    return {
      gradient: own.gradient,
      accumulate: async (batch, signal) => {
        const shares = divide(batch, this.mpi.size)
        let batchMean: number | undefined
        if (own.batchStatistic) {
          const there = this.everyOther((rank) => this.call(rank, 'batchStatistic', { batch: shares[rank] }, signal))
          const parts = await both<BatchStatistic>(own.batchStatistic(shares[0]!, signal), there)
          batchMean = parts.reduce((all, { sum }) => all + sum, 0) / parts.reduce((all, { count }) => all + count, 0)
        }
        const there = this.everyOther((rank) =>
          this.call(rank, 'accumulate', { batch: shares[rank], batchMean }, signal),
        )
        const parts = await both<MetricSums>(own.accumulate(shares[0]!, signal, batchMean), there).catch(
          (error: unknown) => {
            throw signal?.aborted ? signal.reason : error
          },
        )
        await behind
        const sums = mergeSums(parts)
        if (sums.count === 0) return sums
        tell((rank) => this.call(rank, 'sum', {}))
        await own.gradient.edit((values) => this.mailbox.sum(values))
        return sums
      },
      apply: (rate, scale) => {
        tell((rank) => this.call(rank, 'apply', { rate, scale }))
        return own.apply(rate, scale)
      },
      save: (folder) => own.save(folder),
      load: (folder) => own.load(folder),
    }
  }

  /** Has another rank's samplers play some episodes with an adapter of this machine. */
  async play(
    rank: number,
    { adapter, ...rest }: Input<Calls['play']>,
    { signal, report }: CallContext<unknown>,
  ): Promise<void> {
    const name = adapter && `played-${++this.plays}.gguf`
    if (name) await this.send(rank, adapter, name, signal)
    await this.call(rank, 'play', { ...rest, adapter: name }, signal, report)
    if (name) await this.call(rank, 'remove', { name })
  }

  private async send(rank: number, path: string, name: string, signal: AbortSignal): Promise<void> {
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

  private everyOther<Result>(work: (rank: number) => Promise<Result>): Promise<Result[]> {
    return Promise.all([...this.callers.keys()].map(work))
  }

  /** The others end in good order, so that the launcher does not kill this rank before it has stored its result. */
  async [Symbol.asyncDispose](): Promise<void> {
    Leader.current = undefined
    this.mailbox.fallSilent()
    const leaving = this.everyOther((rank) => this.call(rank, 'leave', {})).then(() => this.mailbox.close())
    await Promise.race([leaving.catch(() => {}), sleep(LEAVING_MS)])
    for (const caller of this.callers.values())
      caller.close(new WhetstoneError('cancelled', 'The run has ended.', 'Resume it.'))
  }
}
