import { existsSync, realpathSync } from 'node:fs'
import type { Calls } from '../../contract/channels'
import type { Handlers } from '../../contract/protocol'
import { listCachedModels } from '../../hub/local-caches'
import { readToken } from '../../hub/token'
import type { Context } from '../../runtime/context'
import { listModels, listRunsUsing, publicModel } from '../../store/models'
import { listDependants } from '../../store/roles'
import { findRun } from '../../store/runs'
import { offerOf } from './cached'
import { readCatalogue } from './catalogue'
import { startJob } from './job'
import { withLostMmproj } from './mmproj'
import { locateModel } from './relocate'
import { removeModel } from './remove'
import { addModel } from './resolve'
import { searchHub } from './search'

export function modelHandlers(context: Context): Pick<Handlers<Calls>, Extract<keyof Calls, `models.${string}`>> {
  return {
    'models.list': () => ({
      models: listModels(context.db)
        .map((model) => publicModel(model.mmproj && !existsSync(model.mmproj.path) ? withLostMmproj(model) : model))
        .map((model) => (existsSync(model.path) ? model : { ...model, missing: true })),
    }),
    'models.catalogue': () => ({ entries: readCatalogue() }),
    'models.search': async ({ query }, { signal }) => ({
      offers: await searchHub(query, signal, await readToken(context.home)),
    }),
    async 'models.elsewhere'(_input, { signal }) {
      const real = (path: string) => (existsSync(path) ? realpathSync(path) : path)
      const added = new Set(listModels(context.db).map(({ source }) => real(source)))
      const offers = []
      for (const cached of await listCachedModels()) {
        signal.throwIfAborted()
        if (!added.has(real(cached.path))) offers.push(await offerOf(cached))
      }
      return { offers }
    },
    'models.add': ({ source, ...choices }, call) => addModel(context, source, { ...call, ...choices }),
    'models.locate': async ({ model, path }, call) =>
      publicModel(await locateModel(startJob(context, call), model, path)),
    'models.runs'({ model }) {
      const dependants = listDependants(context.db, 'model_id', model).map(({ run }) => run)
      const ids = new Set([...listRunsUsing(context.db, model), ...dependants])
      return { runs: [...ids].flatMap((run) => findRun(context.db, run) ?? []) }
    },
    'models.remove': async ({ model }) => {
      await removeModel(context, model)
      return {}
    },
  }
}
