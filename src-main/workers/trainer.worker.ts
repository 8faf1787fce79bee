import { coachCalls, trainerCalls } from '../contract/workers/trainer'
import { probe } from '../tensor/probe'
import { bench } from '../training/jobs/bench'
import { estimate } from '../training/jobs/estimate'
import { evaluate } from '../training/jobs/evaluate'
import { exportTrained } from '../training/jobs/export'
import { train } from '../training/jobs/train'
import { trainAgent } from '../training/jobs/train-agent'
import { Leader } from '../training/ranks/leader'
import { host, serve } from './serve'

serve(trainerCalls, {
  train,
  trainAgent: (job, call) => trainAgent(job, call, host(coachCalls)),
  playOn: ({ rank, ...request }, call) => Leader.current!.play(rank, request, call).then(() => ({})),
  estimate: (job, { signal }) => estimate(job, signal),
  evaluate,
  export: exportTrained,
  bench,
  probe,
})
