/** Generates chat replies or an agent's actions, and keeps the model loaded. The host makes one call at a time. */
import { samplerCalls } from '../contract/workers/sampler'
import { Actor } from '../sampling/actor'
import { Sampler } from '../sampling/sampler'
import { serve } from './serve'

let loaded: { model: string; adapter: string | null; sampler: Sampler } | undefined
let actor: Actor | undefined
let actingThreads = 1

serve(samplerCalls, {
  async reply({ model, adapter, threads, ...request }, { signal, report }) {
    if (loaded?.model !== model || loaded.adapter !== adapter) {
      await loaded?.sampler[Symbol.asyncDispose]()
      loaded = undefined
      loaded = { model, adapter, sampler: await Sampler.open(model, adapter) }
    }
    return loaded.sampler.reply(request, { threads, signal, onText: (text) => report({ text }) })
  },

  async act({ situations, clearCache, ...settings }, { signal }) {
    actor ??= await Actor.open(settings)
    actor.context.threads = actingThreads
    if (clearCache) actor.context.clear()
    return { actions: await actor.act(situations, settings, signal) }
  },

  threads({ threads }) {
    actingThreads = threads
    if (actor) actor.context.threads = threads
    return {}
  },
})
