/** The side of every rank but the first: it sets a job up as the leader did, and then does as it is told. */
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { type Caller, type Output, Responder } from '../../contract/protocol'
import { type followerHostCalls, rankCalls } from '../../contract/workers/ranks'
import type { TrainJob } from '../../contract/workers/trainer'
import { version } from '../../formats/installation'
import type { TrainCall } from '../jobs/run-trainer'
import type { Learner } from '../loop'
import { Mailbox } from './mailbox'
import { startMpi } from './mpi'

type Host = Caller<typeof followerHostCalls>

/** `train` is the job of the recipe's method. It hands its learner to `call.serve`, in the place of a course. */
export async function followLeader(
  { folder, size }: { folder: string; size: number },
  host: Host,
  train: (job: TrainJob, call: TrainCall) => Promise<unknown>,
): Promise<void> {
  const mpi = await startMpi(size)
  let dismiss!: () => void
  const dismissed = new Promise<void>((resolve) => (dismiss = resolve))
  let own: Output<(typeof followerHostCalls)['brief']>
  let learner: Learner<unknown>
  let hasLeft = false
  /** The leader does not wait for a sum or an update before it sends the next batch. */
  let busy: Promise<unknown> = Promise.resolve()
  function inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = busy.then(work)
    busy = result.catch(() => {})
    return result
  }
  const inFolder = (name: string | null) => name && join(folder, name)

  const responder: Responder<typeof rankCalls> = new Responder(
    rankCalls,
    {
      async brief({ version: theirs, ...briefing }, { signal }) {
        if (theirs !== version()) {
          const message = `This is Whetstone ${version()}, and the first rank's is ${theirs}.`
          throw new WhetstoneError('bad_request', message, 'Install the same release on every machine.')
        }
        own = await host.call('brief', briefing, { signal })
        return {}
      },
      async write({ name, offset, data }) {
        await mkdir(dirname(join(folder, name)), { recursive: true })
        await writeFile(join(folder, name), data, { flag: offset === 0 ? 'w' : 'a' })
        return {}
      },
      open: (names, { signal }) =>
        new Promise((resolve, reject) => {
          const { recipe, model, compared, threads } = own
          const job = {
            ...{ recipe, compared, engine: { model, threads, device: recipe.device, kernels: recipe.kernels } },
            ...{ train: inFolder(names.train) ?? '', eval: null, start: inFolder(names.start) },
            ...{
              checkpoints: folder,
              snapshots: folder,
              resume: names.resume,
              hashes: { recipe: '', data: '', model: '' },
            },
          }
          function serve(opened: Learner<unknown>, warnings: string[]) {
            learner = opened
            resolve({ warnings })
            return dismissed
          }
          train(job, { signal, report: () => {}, serve }).catch(reject)
        }),
      batchStatistic: ({ batch }, { signal }) => inTurn(() => learner.batchStatistic!(batch, signal)),
      accumulate: ({ batch, batchMean }, { signal }) => inTurn(() => learner.accumulate(batch, signal, batchMean)),
      sum: () => inTurn(() => learner.gradient.edit((values) => mailbox.sum(values)).then(() => ({}))),
      apply: ({ rate, scale }) => inTurn(() => learner.apply(rate, scale).then(() => ({}))),
      play: ({ adapter, ...rest }, { signal, report }) =>
        host.call('play', { ...rest, adapter: inFolder(adapter) }, { signal, onUpdate: report }),
      remove: ({ name }) => rm(join(folder, name)).then(() => ({})),
      async leave() {
        responder.close()
        await busy
        mailbox.fallSilent()
        // Once the answer has been posted.
        setImmediate(() => ((hasLeft = true), dismiss()))
        return {}
      },
    },
    (reply) => hasLeft || mailbox.post(0, reply),
  )
  const mailbox: Mailbox = new Mailbox(mpi, [0], (_, message) => responder.receive(message))
  mailbox.watch()
  await Promise.race([dismissed, mailbox.lost])
  await mailbox.close()
}
