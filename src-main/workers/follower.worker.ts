/** The trainer of any rank but the first. It learns from the leader which method is being trained. */
import { isAgent } from '../contract/methods'
import { followerCalls, followerHostCalls } from '../contract/workers/ranks'
import { rolloutCalls } from '../contract/workers/trainer'
import { trainAgent } from '../rl/worker/train'
import { followLeader } from '../training/distributed/follower'
import { train } from '../training/jobs/train'
import { host, serve } from './serve'

serve(followerCalls, {
  async follow(place) {
    await followLeader(place, host(followerHostCalls), async (job, call) => {
      const { method } = job.recipe
      if (method === 'forecast') return (await import('../forecast/jobs/train')).train(job, call)
      if (!isAgent(method)) return train(job, call)
      // Only a course would ask for steps or a coach.
      return trainAgent({ ...job, steps: 0, steps_in_epoch: 0, held_out: false }, call, host(rolloutCalls))
    })
    return {}
  },
})
