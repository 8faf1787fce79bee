import { readFile, realpath } from 'node:fs/promises'
import { basename, join, parse, resolve } from 'node:path'
import { z } from 'zod'
import type { Calls } from '../../contract/channels'
import { type Dataset, type Reading, Sample } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext, Handlers } from '../../contract/protocol'
import { noUsableRows } from '../../datasets/rows'
import { installedPath } from '../../formats/installation'
import type { Context } from '../../runtime/context'
import { listDatasets, saveDataset } from '../../store/datasets'
import { checkCanWrite, choosePath } from '../exports/paths'
import { resolveModel } from '../models/resolve'
import { copyIntoHome } from './copies'
import { asHubName, fetchDataset } from './hub'
import { locateData, locateMore } from './locate'

type DatasetCalls = Pick<Calls, Extract<keyof Calls, `datasets.${string}`>>
type Call = CallContext<Progress>

/** Lists the bundled sample datasets. The paths in samples.json are relative to its folder. */
async function listSamples(): Promise<Sample[]> {
  const folder = installedPath('resources', 'samples')
  const samples = z.array(Sample).parse(JSON.parse(await readFile(join(folder, 'samples.json'), 'utf8')))
  return samples.map((sample) => ({ ...sample, path: join(folder, sample.path) }))
}

async function checkNotSource(source: string, out: string): Promise<void> {
  if ((await realpath(source)) !== (await realpath(out).catch(() => null))) return
  throw new WhetstoneError('bad_request', `${out} is the file being read.`, 'Write the rows to another file.')
}

export function datasetHandlers(context: Context): Handlers<DatasetCalls> {
  /** Replaces the data and model names in `input` with local paths for the reader worker, downloading as needed. */
  async function resolveInputs<Input extends Reading & { path: string; model?: string | undefined }>(
    input: Input,
    call: Call,
  ): Promise<Input> {
    const [path, more_data] = [
      await locateData(context, input.path, call),
      await locateMore(context, input.more_data, call),
    ]
    const model = input.model === undefined ? undefined : (await resolveModel(context, input.model, call)).path
    return { ...input, path, more_data, model }
  }
  const options = ({ signal, report }: Call) => ({ signal, onUpdate: report })

  const inspect: Handlers<DatasetCalls>['datasets.inspect'] = async (given, call) => {
    const input = await resolveInputs(given, call)
    await using reader = context.supervisor.start('reader')
    return await reader.call('inspect', input, options(call))
  }

  return {
    'datasets.list': () => ({ datasets: listDatasets(context.db) }),
    'datasets.samples': async () => ({ samples: await listSamples() }),
    'datasets.fetch': async ({ name }, call) => ({
      path: await fetchDataset(context, asHubName(name) ?? `hf:${name.trim()}`, call),
    }),
    'datasets.inspect': inspect,

    async 'datasets.columns'(input, { signal }) {
      await using reader = context.supervisor.start('reader')
      return await reader.call('columns', { ...input, path: resolve(input.path) }, { signal })
    },

    async 'datasets.convert'(given, call) {
      const input = await resolveInputs(given, call)
      await checkNotSource(input.path, input.out)
      await using reader = context.supervisor.start('reader')
      return await reader.call('convert', { ...input, out: resolve(input.out) }, options(call))
    },

    async 'datasets.report'(given, call) {
      const input = {
        ...(await resolveInputs(given, call)),
        eval_data: given.eval_data && (await locateData(context, given.eval_data, call)),
      }
      await using reader = context.supervisor.start('reader')
      return await reader.call('report', input, options(call))
    },

    async 'datasets.rows'(given, call) {
      const input = await resolveInputs(given, call)
      await using reader = context.supervisor.start('reader')
      return await reader.call('rows', input, options(call))
    },

    async 'datasets.saveRejected'(given, call) {
      const input = await resolveInputs(given, call)
      const out = choosePath(context, `${parse(input.path).name}-rejected`, '.csv', input.out, input.overwrite)
      await checkNotSource(input.path, out)
      checkCanWrite(context, out, input.overwrite)
      await using reader = context.supervisor.start('reader')
      return await reader.call('saveRejected', { ...input, out }, options(call))
    },

    async 'datasets.add'(given, call) {
      const { name, map = {}, sheet, assistant, ...files } = await resolveInputs(given, call)
      const inspection = await inspect({ ...files, map, sheet, assistant }, call)
      const { kind, rows, usable, rejected } = inspection
      if (usable === 0) throw noUsableRows(files, rows, rejected)

      const copy = await copyIntoHome(
        context,
        [files.path, ...(files.more_data ?? [])],
        { map, sheet, assistant },
        call,
      )
      const created_at = new Date().toISOString()
      const dataset: Dataset = {
        ...copy,
        name: name?.trim() || basename(files.path),
        kind,
        rows,
        usable,
        map,
        sheet,
        assistant,
        created_at,
      }
      saveDataset(context.db, dataset)
      return { dataset, inspection }
    },
  }
}
