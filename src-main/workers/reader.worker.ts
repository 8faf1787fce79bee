/** Reads datasets, off the host's own thread. node-llama-cpp loads only for a call that names a model. */
import { basename } from 'node:path'
import type { ColumnMap } from '../contract/dataset'
import type { Progress } from '../contract/progress'
import type { CallContext } from '../contract/protocol'
import { readerCalls } from '../contract/workers/reader'
import { Encoder } from '../datasets/encoder'
import { convert, inspect, listColumns } from '../datasets/inspect'
import type { DataSource } from '../datasets/rows'
import { readTasks } from '../datasets/tasks'
import { tokenize } from '../datasets/tokenize'
import { openVocabulary } from '../datasets/vocabulary'
import { serve } from './serve'

function source(path: string, map: ColumnMap | undefined, { signal, report }: CallContext<Progress>): DataSource {
  const label = `Reading ${basename(path)}`
  return { path, map, signal, onBytes: (done, total) => report({ label, done, total, unit: 'bytes' }) }
}

serve(readerCalls, {
  columns: async ({ path }, { signal }) => ({ columns: await listColumns({ path, signal }) }),

  async inspect({ path, map, model }, call) {
    await using vocabulary = model === undefined ? undefined : await openVocabulary(model)
    return await inspect(source(path, map, call), vocabulary && new Encoder(vocabulary))
  },

  convert: ({ path, map, out }, call) => convert(source(path, map, call), out),

  tasks: ({ data, eval_data, map, ...split }, call) =>
    readTasks(source(data, map, call), eval_data === undefined ? undefined : source(eval_data, map, call), split),

  async tokenize(input, call) {
    await using vocabulary = await openVocabulary(input.model)
    return await tokenize({
      encoder: new Encoder(vocabulary),
      method: input.method,
      data: { ...source(input.data, input.map, call), asTasks: false },
      evalData: input.eval_data === undefined ? undefined : source(input.eval_data, input.map, call),
      evalFraction: input.eval_fraction,
      maxLength: input.max_length,
      seed: input.seed,
      trainOut: input.train_out,
      evalOut: input.eval_out,
    })
  },
})
