import { createHash } from 'node:crypto'
import { createReadStream, createWriteStream } from 'node:fs'
import { readFile, realpath, stat } from 'node:fs/promises'
import { basename, join, resolve } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { z } from 'zod'
import type { Calls } from '../contract/channels'
import { ColumnField, type ColumnMap, type Dataset, Sample } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import type { Progress } from '../contract/progress'
import type { CallContext, Handlers } from '../contract/protocol'
import { noUsableRows } from '../datasets/rows'
import { writeAtomically } from '../formats/atomic'
import { installedPath } from '../formats/installation'
import { sha256OfFile } from '../formats/sha256'
import { listDatasets, saveDataset } from '../store/datasets'
import type { Context } from './context'
import { resolveModel } from './models/resolve'

type DatasetCalls = Pick<Calls, Extract<keyof Calls, `datasets.${string}`>>

/** Each `path` is relative to the list. */
async function listSamples(): Promise<Sample[]> {
  const folder = installedPath('resources', 'samples')
  const samples = z.array(Sample).parse(JSON.parse(await readFile(join(folder, 'samples.json'), 'utf8')))
  return samples.map((sample) => ({ ...sample, path: join(folder, sample.path) }))
}

/** The same file under the same name and map is the same dataset, however often it is added. */
function datasetId(sha256: string, fileName: string, map: ColumnMap): string {
  const identity = JSON.stringify([sha256, fileName, ...ColumnField.options.map((field) => map[field])])
  return `data-${createHash('sha256').update(identity).digest('hex').slice(0, 12)}`
}

async function keepCopy(context: Context, source: string, map: ColumnMap, { signal, report }: CallContext<Progress>) {
  const { size: bytes } = await stat(source)
  const onProgress = (done: number) => report({ label: 'Keeping a copy', done, total: bytes, unit: 'bytes' })
  const sha256 = await sha256OfFile(source, { signal, onProgress })
  const id = datasetId(sha256, basename(source), map)
  // The copy keeps the file's name, which messages about its rows show.
  const path = join(context.home.datasets, id, basename(source))
  await writeAtomically(path, (temporary) =>
    pipeline(createReadStream(source), createWriteStream(temporary), { signal }),
  )
  return { id, path, bytes, sha256 }
}

async function refuseToReplace(source: string, out: string): Promise<void> {
  if ((await realpath(source)) !== (await realpath(out).catch(() => null))) return
  throw new WhetstoneError('bad_request', `${out} is the file being converted.`, 'Write the rows to another file.')
}

export function datasetHandlers(context: Context): Handlers<DatasetCalls> {
  const inspect: Handlers<DatasetCalls>['datasets.inspect'] = async ({ path, map, model }, call) => {
    const modelPath = model === undefined ? undefined : (await resolveModel(context, model, call)).path
    await using reader = context.supervisor.start('reader')
    const input = { path: resolve(path), map, model: modelPath }
    return await reader.call('inspect', input, { signal: call.signal, onUpdate: call.report })
  }

  return {
    'datasets.list': () => ({ datasets: listDatasets(context.db) }),

    'datasets.samples': async () => ({ samples: await listSamples() }),

    async 'datasets.columns'({ path }, { signal }) {
      await using reader = context.supervisor.start('reader')
      return await reader.call('columns', { path: resolve(path) }, { signal })
    },

    'datasets.inspect': inspect,

    async 'datasets.convert'({ path, map, out }, { signal, report }) {
      await refuseToReplace(path, out)
      await using reader = context.supervisor.start('reader')
      return await reader.call('convert', { path: resolve(path), map, out: resolve(out) }, { signal, onUpdate: report })
    },

    async 'datasets.add'({ path, map = {}, name }, call) {
      const inspection = await inspect({ path, map }, call)
      const { kind, rows, usable, rejected } = inspection
      if (usable === 0) throw noUsableRows({ path }, rows, rejected)

      const copy = await keepCopy(context, path, map, call)
      const created_at = new Date().toISOString()
      const dataset: Dataset = { ...copy, name: name?.trim() || basename(path), kind, rows, usable, map, created_at }
      saveDataset(context.db, dataset)
      return { dataset, inspection }
    },
  }
}
