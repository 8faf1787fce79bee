import type { Model } from '@contract/model'
import { call } from '../../api/connection'
import { modelsQuery, queryClient } from '../../api/queries'
import { Task } from '../../api/task'

/** The task that adds a model. The wizard and the models page share it, so only one is added at a time. */
export const adding = new Task<Model>()

export function addModel(source: string, onAdded?: (model: Model) => void): void {
  adding.start(async (options) => {
    const model = await call('models.add', { source }, options)
    await queryClient.invalidateQueries({ ...modelsQuery, exact: true })
    return model
  }, onAdded)
}
