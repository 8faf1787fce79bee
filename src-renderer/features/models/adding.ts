import { type Model, Quant } from '@contract/model'
import { call } from '../../api/connection'
import { pathOfFile } from '../../api/files'
import { modelsQuery, queryClient } from '../../api/queries'
import { Task, type TaskOptions } from '../../api/task'

/** The task that adds a model. The wizard and the models page share it, so only one is added at a time. */
export const adding = new Task<Model>()

function start(work: (options: TaskOptions) => Promise<Model>, onAdded?: (model: Model) => void): void {
  adding.start(async (options) => {
    const model = await work(options)
    await queryClient.invalidateQueries({ ...modelsQuery, exact: true })
    return model
  }, onAdded)
}

export function addModel(source: string, onAdded?: (model: Model) => void): void {
  start((options) => call('models.add', { source }, options), onAdded)
}

/** Adds dropped GGUF files in turn. `onAdded` is given the last. */
export function addModelFiles(files: File[], onAdded: (model: Model) => void): void {
  start(async (options) => {
    const added = []
    for (const file of files) added.push(await call('models.add', { source: await pathOfFile(file, options) }, options))
    return added.at(-1)!
  }, onAdded)
}

/** Points a model whose file is gone at the file's new place. */
export function locateModel({ id }: Model, path: string): void {
  start((options) => call('models.locate', { model: id, path }, options))
}

/** Downloads or converts a model anew, in place of Whetstone's own copy that is gone. */
export function remakeModel({ source, quant }: Model): void {
  start((options) => call('models.add', { source, quant: Quant.safeParse(quant).data }, options))
}
