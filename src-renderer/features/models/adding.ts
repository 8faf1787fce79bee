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

/** Lets a model that has been added read pictures, with the mmproj at `path`. */
export function addMmproj(model: Model, mmproj: string): void {
  start((options) => call('models.add', { source: model.id, mmproj }, options))
}

/** Adds dropped GGUF files in turn, or one model with the mmproj that came with it. `onAdded` is given the last. */
export function addModelFiles(files: File[], onAdded: (model: Model) => void): void {
  start(async (options) => {
    const projectors = files.filter(({ name }) => /mmproj/i.test(name))
    const projector = files.length === 2 && projectors.length === 1 ? projectors[0] : undefined
    const mmproj = projector && (await pathOfFile(projector, options))
    const added = []
    for (const file of files.filter((each) => each !== projector))
      added.push(await call('models.add', { source: await pathOfFile(file, options), mmproj }, options))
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
