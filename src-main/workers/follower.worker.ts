/** The trainer process of every rank but 0. The leader tells it which method is being trained. */
import type { RunKindName } from '../contract/methods'
import { runKindName } from '../contract/run-kinds'
import { followerCalls, followerHostCalls } from '../contract/workers/ranks'
import { rolloutCalls } from '../contract/workers/trainer'
import { trainAgent } from '../rl/worker/train'
import { followLeader } from '../training/distributed/follower'
import { train } from '../training/jobs/train'
import { host, serve } from './serve'

type Train = Parameters<typeof followLeader>[2]

const trainers: Record<RunKindName, Train> = {
  offline: train,
  // Followers never run the training loop, so these step counts are unused.
  rl: (job, call) => trainAgent({ ...job, steps: 0, steps_in_epoch: 0, held_out: false }, call, host(rolloutCalls)),
  // TensorFlow.js is slow to load, and only a forecaster needs it.
  forecast: async (job, call) => (await import('../forecast/jobs/train')).train(job, call),
}

serve(followerCalls, {
  async follow(options) {
    await followLeader(options, host(followerHostCalls), (job, call) => trainers[runKindName(job.recipe)](job, call))
    return {}
  },
})
