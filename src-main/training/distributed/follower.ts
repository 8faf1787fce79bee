/** The trainer of every rank but 0. It sets the job up as the leader did, and then carries out the leader's calls. */
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { type Caller, type Output, Responder } from '../../contract/protocol'
import { type followerHostCalls, rankCalls } from '../../contract/workers/ranks'
import type { TrainJob } from '../../contract/workers/trainer'
import { version } from '../../formats/installation'
import { hasFeatures, writeFeatures } from '../../models/vision/features'
import type { TrainCall } from '../jobs/run-trainer'
import type { Learner } from '../loop'
import { Mailbox } from './mailbox'
import { startMpi } from './mpi'

type Host = Caller<typeof followerHostCalls>

/**
 * Serves the leader until it ends the run. `train` is the training job for the recipe's method, which hands its learner
 * to `call.serve` in place of running the training loop.
 */
export async function followLeader(
  { folder, size }: { folder: string; size: number },
  host: Host,
  train: (job: TrainJob, call: TrainCall) => Promise<unknown>,
): Promise<void> {
  const mpi = await startMpi(size)
  let dismiss!: () => void
  const dismissed = new Promise<void>((resolve) => (dismiss = resolve))
  let local: Output<(typeof followerHostCalls)['brief']>
  let learner: Learner<unknown>
  let hasLeft = false
  /**
   * Calls on the learner are queued, because the leader sends the next batch without waiting for an all-reduce or an
   * update to finish.
   */
  let queue: Promise<unknown> = Promise.resolve()
  function enqueue<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = queue.then(work)
    queue = result.catch(() => {})
    return result
  }
  const inFolder = (name: string | null) => name && join(folder, name)

  const responder: Responder<typeof rankCalls> = new Responder(
    rankCalls,
    {
      async brief({ version: leaderVersion, ...briefing }, { signal }) {
        if (leaderVersion !== version()) {
          const message = `This is Whetstone ${version()}, and the first rank's is ${leaderVersion}.`
          throw new WhetstoneError('bad_request', message, 'Install the same release on every machine.')
        }
        local = await host.call('brief', briefing, { signal })
        return {}
      },
      async write({ name, offset, data }) {
        await mkdir(dirname(join(folder, name)), { recursive: true })
        await writeFile(join(folder, name), data, { flag: offset === 0 ? 'w' : 'a' })
        return {}
      },
      missingFeatures: (tiles) => Promise.resolve(tiles.filter((name) => !hasFeatures(name))),
      writeFeatures: ({ name, values }) => writeFeatures(name, values).then(() => ({})),
      open: (names, { signal }) =>
        new Promise((resolve, reject) => {
          const { recipe, model, compared, threads } = local
          const job = {
            ...{ recipe, compared, engine: { model, threads, device: recipe.device, kernels: recipe.kernels } },
            ...{ train: inFolder(names.train) ?? '', eval: null, start: inFolder(names.start) },
            ...{
              checkpoints: folder,
              snapshots: folder,
              critic: names.critic && { ...names.critic, adapter: join(folder, names.critic.adapter) },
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
      batchStatistic: ({ batch }, { signal }) => enqueue(() => learner.batchStatistic!(batch, signal)),
      accumulate: ({ batch, totals }, { signal }) => enqueue(() => learner.accumulate(batch, signal, totals)),
      sum: () => enqueue(() => learner.gradient.edit((values) => mailbox.allReduce(values)).then(() => ({}))),
      apply: ({ rate, scale }) => enqueue(() => learner.apply(rate, scale).then(() => ({}))),
      play: ({ adapter, ...rest }, { signal, report }) =>
        host.call('play', { ...rest, adapter: inFolder(adapter) }, { signal, onUpdate: report }),
      remove: ({ name }) => rm(join(folder, name)).then(() => ({})),
      async leave() {
        responder.close()
        await queue
        mailbox.stopHeartbeat()
        // Deferred, so that the reply to this call is posted first.
        setImmediate(() => ((hasLeft = true), dismiss()))
        return {}
      },
    },
    (reply) => hasLeft || mailbox.post(0, reply),
  )
  const mailbox: Mailbox = new Mailbox(mpi, [0], (_, message) => responder.receive(message))
  mailbox.watchPeers()
  await Promise.race([dismissed, mailbox.lost])
  await mailbox.close()
}
