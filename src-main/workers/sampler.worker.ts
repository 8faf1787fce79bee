/** Generates chat replies, and keeps the model loaded between them. The host sends one call at a time. */
import { samplerCalls } from '../contract/workers/sampler'
import { Sampler } from '../sampling/sampler'
import { serve } from './serve'

let loaded: { model: string; adapter: string | null; sampler: Sampler } | undefined

serve(samplerCalls, {
  async reply({ model, adapter, threads, ...request }, { signal, report }) {
    if (loaded?.model !== model || loaded.adapter !== adapter) {
      await loaded?.sampler[Symbol.asyncDispose]()
      loaded = undefined
      loaded = { model, adapter, sampler: await Sampler.open(model, adapter) }
    }
    return loaded.sampler.reply(request, { threads, signal, onText: (text) => report({ text }) })
  },
})
