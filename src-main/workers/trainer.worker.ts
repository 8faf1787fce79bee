import { coachCalls, trainerCalls } from '../contract/workers/trainer'
import { probe } from '../tensor/probe'
import { bench } from '../training/jobs/bench'
import { estimate } from '../training/jobs/estimate'
import { evaluate } from '../training/jobs/evaluate'
import { exportTrained } from '../training/jobs/export'
import { train } from '../training/jobs/train'
import { trainAgent } from '../training/jobs/train-agent'
import { host, serve } from './serve'

serve(trainerCalls, {
  train,
  trainAgent: (job, call) => trainAgent(job, call, host(coachCalls)),
  estimate: (job, { signal }) => estimate(job, signal),
  evaluate,
  export: exportTrained,
  bench,
  probe,
})
