import { existsSync, realpathSync } from 'node:fs'
import type { Calls } from '../../contract/channels'
import type { Handlers } from '../../contract/protocol'
import { readToken } from '../../hub/token'
import type { Context } from '../../runtime/context'
import { listModels, publicModel } from '../../store/models'
import { readCatalogue } from './catalogue'
import { listHeld, offerOf } from './elsewhere'
import { removeModel } from './remove'
import { addModel } from './resolve'
import { searchHub } from './search'

export function modelHandlers(context: Context): Pick<Handlers<Calls>, Extract<keyof Calls, `models.${string}`>> {
  return {
    'models.list': () => ({ models: listModels(context.db).map(publicModel) }),
    'models.catalogue': () => ({ entries: readCatalogue() }),
    'models.search': async ({ query }, { signal }) => ({
      offers: await searchHub(query, signal, await readToken(context.home)),
    }),
    async 'models.elsewhere'(_input, { signal }) {
      const real = (path: string) => (existsSync(path) ? realpathSync(path) : path)
      const added = new Set(listModels(context.db).map(({ source }) => real(source)))
      const offers = []
      for (const held of await listHeld()) {
        signal.throwIfAborted()
        if (!added.has(real(held.path))) offers.push(await offerOf(held))
      }
      return { offers }
    },
    'models.add': ({ source, quant }, call) => addModel(context, source, { ...call, quant }),
    'models.remove': async ({ model }) => {
      await removeModel(context, model)
      return {}
    },
  }
}
