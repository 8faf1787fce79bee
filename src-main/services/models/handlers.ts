import { readFile } from 'node:fs/promises'
import { z } from 'zod'
import type { Calls } from '../../contract/channels'
import { CatalogueEntry } from '../../contract/model'
import type { Handlers } from '../../contract/protocol'
import { installedPath } from '../../formats/installation'
import { listModels, publicModel } from '../../store/models'
import type { Context } from '../context'
import { removeModel } from './remove'
import { addModel } from './resolve'

const Catalogue = z.object({ entries: z.array(CatalogueEntry) })

export function modelHandlers(context: Context): Pick<Handlers<Calls>, Extract<keyof Calls, `models.${string}`>> {
  return {
    'models.list': () => ({ models: listModels(context.db).map(publicModel) }),
    'models.catalogue': async () =>
      Catalogue.parse(JSON.parse(await readFile(installedPath('resources', 'catalogue.json'), 'utf8'))),
    'models.add': ({ source, quant }, call) => addModel(context, source, { ...call, quant }),
    'models.remove': async ({ model }) => {
      await removeModel(context, model)
      return {}
    },
  }
}
