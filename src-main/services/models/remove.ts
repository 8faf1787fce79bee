import { rmSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { WhetstoneError } from '../../contract/errors'
import { hubName, parseSource } from '../../hub/source'
import type { Context } from '../../runtime/context'
import { write } from '../../store/database'
import { tryLock } from '../../store/lock'
import { deleteModel, findModel, listModels, listRunsUsing, type StoredModel } from '../../store/models'
import { checkNoDependants } from '../dependants'
import { repositoryOf } from './add-hub'
import { sourcePaths } from './job'
import { deleteIfUnused } from './mmproj'

/** Removes a model from the database. Its files are deleted only if Whetstone made or downloaded them. */
export async function removeModel(context: Context, reference: string): Promise<void> {
  const { db, home } = context
  const removed = write(db, () => {
    const model = findModel(db, reference) ?? findBySource(listModels(db), reference)
    const runs = listRunsUsing(db, model.id)
    if (runs.length > 0) {
      const more = runs.length > 1 ? ` and ${runs.length - 1} more` : ''
      const hint = 'Export what you want to keep, then remove the runs that were trained on it.'
      throw new WhetstoneError('in_use', `The model ${model.id} is needed by the run ${runs[0]}${more}.`, hint)
    }
    checkNoDependants(db, 'model', model.id)
    deleteModel(db, model.id)
    // Inside the transaction, so that a file that cannot be deleted stays listed.
    if (model.managed) rmSync(model.path, { force: true })
    deleteIfUnused(context, model.mmproj)
    return model
  })
  context.emit({ name: 'models.changed' })

  const repository = repositoryOf(removed)
  if (!repository || listModels(db).some((model) => repositoryOf(model) === repository)) return
  const { lock, downloads } = sourcePaths(home, repository)
  using idle = tryLock(lock)
  if (idle) await rm(downloads, { recursive: true, force: true })
}

function findBySource(models: StoredModel[], reference: string): StoredModel {
  const source = parseSource(reference)
  const matches = models.filter((model) => {
    if (source.kind === 'local') return model.path === source.path || model.source === source.path
    if (source.file) return model.source === hubName(source.repository, source.file)
    const isTagged = !source.tag || model.quant === source.tag.toLowerCase()
    return isTagged && repositoryOf(model) === hubName(source.repository).toLowerCase()
  })
  if (matches.length === 1) return matches[0]!
  if (matches.length === 0) {
    throw new WhetstoneError('not_found', `There is no model "${reference}".`, 'See them with `whetstone model list`.')
  }
  const hint = `Name one by its id: ${matches.map(({ id }) => id).join(', ')}.`
  throw new WhetstoneError('bad_request', `Several models were added from ${reference}.`, hint)
}
