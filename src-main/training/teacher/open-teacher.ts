import { samplerFiles, type Stage, type Teacher } from '../../contract/workers/trainer'
import { readAdapter } from '../../models/adapters/adapter-file'
import { Lora } from '../../models/adapters/lora'
import { openModel } from '../open-model'
import { Policy } from '../policy'

/** Loads a teacher on the job's device, with its adapter if it has one. */
export async function openTeacher({ engine, recipe }: Stage, teacher: Teacher): Promise<Policy & Disposable> {
  const files = samplerFiles(teacher.model, teacher.trained)
  const model = await openModel({ ...engine, model: files.model })
  try {
    const lora = files.adapter === null ? undefined : new Lora(model, await readAdapter(files.adapter, model))
    const release = () => [lora, model].forEach((owned) => owned?.[Symbol.dispose]())
    return Object.assign(new Policy(model, lora, recipe), { [Symbol.dispose]: release })
  } catch (error) {
    model[Symbol.dispose]()
    throw error
  }
}
