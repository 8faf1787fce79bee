import type { Model } from '@contract/model'
import { call } from '../../api/connection'
import { modelsQuery, queryClient } from '../../api/queries'
import { Task } from '../../api/task'

/** One model at a time, seen from both the wizard and the models page. */
export const adding = new Task<Model>()

export function addModel(source: string, onAdded?: (model: Model) => void): void {
  adding.start(async (work) => {
    const model = await call('models.add', { source }, work)
    await queryClient.invalidateQueries({ ...modelsQuery, exact: true })
    return model
  }, onAdded)
}
