import { forecasterCalls } from '../contract/workers/forecaster'
import { FrameFile } from '../forecast/grids/frame-file'
import { compare } from '../forecast/jobs/compare'
import { estimate } from '../forecast/jobs/estimate'
import { forecast } from '../forecast/jobs/forecast'
import { openTrained } from '../forecast/jobs/open'
import { train } from '../forecast/jobs/train'
import { score } from '../forecast/scores'
import { serve } from './serve'

serve(forecasterCalls, {
  train,
  forecast,
  estimate: (job, { signal }) => estimate(job, signal),
  compare: (job, { signal }) => compare(job, signal),

  async evaluate(job, call) {
    using train = FrameFile.open(job.train)
    using frames = FrameFile.open(job.frames)
    using model = await openTrained(job)
    return await score(model, frames, { ...job.recipe, ...call, train })
  },
})
