/** Runs that train a forecaster on gridded data. */
import { Score } from '../../../contract/run'
import { forecasterExports } from '../../exports/exporters'
import { estimateForecast, forecastJobFor, prepareForecast } from '../../forecasts/prepare'
import { scoreOnGrid } from '../../forecasts/scores'
import { forecasterWeights, notALanguageModel } from '../checkpoints'
import { checkPrepared } from '../prepare'
import type { RunKind } from './run-kind'

export const forecast: RunKind = {
  prepare: async (context, fields, folder, call) => checkPrepared(await prepareForecast(context, fields, folder, call)),

  estimate: estimateForecast,

  async train(session, signal) {
    const { context, run, files } = session
    const job = forecastJobFor(run.recipe, files.folder, await session.threads())
    using _cores = context.supervisor.claim(job.engine.threads)
    await using worker = context.supervisor.start('forecaster', { log: files.log, asRank: true })
    using memory = session.watchMemory(worker)
    const options = { signal, onUpdate: session.store }
    const { finished } = await worker.call('train', { ...job, ...session.commonJobFields(null) }, options)
    await memory.sample()
    if (!finished)
      await session.scoreIfStopped(async (step, saved) => {
        const request = { ...job, weights: await forecasterWeights(context, saved, step), frames: job.eval! }
        return Score.parse(await worker.call('evaluate', request, { onUpdate: session.showProgress }))
      })
    return finished
  },

  evaluate(context, request, call) {
    if (request.adapter) throw notALanguageModel(request.run!)
    return scoreOnGrid(context, request.run!, request, call)
  },

  export: forecasterExports,

  // A forecast run needs nothing from outside its own folder.
  checkResume: () => Promise.resolve(undefined),

  heldOutPrompts: () => [],
}
