import { taskScoreCalls } from '../contract/workers/task-score'
import { rolloutCalls, trainerCalls } from '../contract/workers/trainer'
import { measureKl } from '../rl/worker/held-out-kl'
import { trainAgent } from '../rl/worker/train'
import { probe } from '../tensor/probe'
import { Leader } from '../training/distributed/leader'
import { bench } from '../training/jobs/bench'
import { estimate } from '../training/jobs/estimate'
import { estimateTeacher } from '../training/jobs/estimate-teacher'
import { evaluate } from '../training/jobs/evaluate'
import { exportTrained } from '../training/jobs/export'
import { probeRate } from '../training/jobs/probe-rate'
import { train } from '../training/jobs/train'
import { host, serve } from './serve'

/** Only an export needs a Jinja engine, so training does not wait for one to load. */
const templateJobs = () => import('../training/jobs/export-templates')

serve(trainerCalls, {
  train: (job, call) => train(job, call, host(taskScoreCalls)),
  trainAgent: (job, call) => trainAgent(job, call, host(rolloutCalls)),
  playOn: ({ rank, ...request }, call) => Leader.current!.play(rank, request, call).then(() => ({})),
  measureKl: async (job, { signal }) => ({ kl: await measureKl(job, signal) }),
  probeRate,
  teach: async (job, call) => (await import('../training/jobs/teach')).teach(job, call),
  estimate: (job, { signal }) => estimate(job, signal),
  estimateTeacher: (job, { signal }) => estimateTeacher(job, signal),
  evaluate,
  export: exportTrained,
  exportTemplates: async (job) => (await templateJobs()).exportTemplates(job),
  checkPrompts: async (job) => (await templateJobs()).checkPrompts(job),
  bench,
  probe,
})
