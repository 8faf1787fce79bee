import { readFile } from 'node:fs/promises'
import { basename, join, parse, resolve } from 'node:path'
import { z } from 'zod'
import type { Calls } from '../../contract/channels'
import { type Dataset, Layout, type Reading, Sample } from '../../contract/dataset'
import type { Model } from '../../contract/model'
import type { Vision } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext, Handlers } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { visionOf } from '../../contract/template-settings'
import { checkFetched } from '../../datasets/accounting/wording'
import { noUsableRows } from '../../datasets/rows'
import { installedPath } from '../../formats/installation'
import type { Context } from '../../runtime/context'
import type { WorkerOf } from '../../runtime/supervisor'
import { deleteDataset, listDatasets, saveDataset } from '../../store/datasets'
import { choosePath } from '../exports/paths'
import { resolveModel, withMmprojIfNeeded } from '../models/resolve'
import { writeOutput } from '../output/write'
import { copyIntoHome } from './copies'
import { correctData } from './correct'
import { asHubName, fetchDataset } from './hub'
import { locateData, locateMore } from './locate'
import { fieldsByName } from './named-fields'

type DatasetCalls = Pick<Calls, Extract<keyof Calls, `datasets.${string}`>>
type Call = CallContext<Progress>

/** Lists the bundled sample datasets. The paths in samples.json are relative to its folder. */
async function listSamples(): Promise<Sample[]> {
  const folder = installedPath('resources', 'samples')
  const samples = z.array(Sample).parse(JSON.parse(await readFile(join(folder, 'samples.json'), 'utf8')))
  return samples.map((sample) => ({ ...sample, path: join(folder, sample.path) }))
}

export function datasetHandlers(context: Context): Handlers<DatasetCalls> {
  /** Replaces the names of the data in `input` with local paths for the reader worker, downloading as needed. */
  async function resolveInputs<Input extends Reading & { path: string }>(input: Input, call: Call): Promise<Input> {
    const [path, more_data] = [
      await locateData(context, input.path, call),
      await locateMore(context, input.more_data, call),
    ]
    return { ...input, path, more_data }
  }

  /** Gives a new reader `input` with the path of its model, if it names one, and with how that model sees pictures. */
  async function withReader<Input extends Partial<Pick<Recipe, 'model' | 'image_size'>>, Result>(
    input: Input,
    call: Call,
    work: (reader: WorkerOf<'reader'>, input: Input & { vision?: Vision | undefined }) => Promise<Result>,
  ): Promise<Result> {
    async function read(model?: Model, text_only = false): Promise<Result> {
      await using reader = context.supervisor.start('reader')
      return await work(
        reader,
        model ? { ...input, model: model.path, vision: visionOf(model, input), text_only } : input,
      )
    }
    if (input.model === undefined) return read()
    return withMmprojIfNeeded(context, await resolveModel(context, input.model, call), call, read)
  }
  const options = ({ signal, report }: Call) => ({ signal, onUpdate: report })

  const inspect: Handlers<DatasetCalls>['datasets.inspect'] = async (given, call) => {
    const eval_data = given.eval_data && (await locateData(context, given.eval_data, call))
    const input = { ...(await resolveInputs(given, call)), eval_data }
    return withReader(input, call, (reader, input) => reader.call('inspect', input, options(call)))
  }

  async function pictureFiles(input: Reading & { path: string }, call: Call) {
    await using reader = context.supervisor.start('reader')
    return await reader.call('pictureFiles', input, options(call))
  }

  return {
    'datasets.list': () => ({ datasets: listDatasets(context.db) }),
    'datasets.samples': async () => ({ samples: await listSamples() }),
    async 'datasets.fetch'({ name }, call) {
      const fullName = asHubName(name) ?? `hf:${name.trim()}`
      return { path: await fetchDataset(context, fullName, call), name: fullName.slice('hf:'.length) }
    },
    async 'datasets.fetchPictures'(input, call) {
      await using reader = context.supervisor.start('reader')
      return await reader.call('fetchPictures', input, options(call))
    },
    'datasets.inspect': inspect,
    'datasets.correct': (input, call) => correctData(context, input, call),

    async 'datasets.columns'(input, { signal }) {
      await using reader = context.supervisor.start('reader')
      const found = await reader.call('columns', { ...input, path: resolve(input.path) }, { signal })
      return { ...found, by_name: fieldsByName(found.columns) }
    },

    async 'datasets.convert'(given, call) {
      const input = await resolveInputs(given, call)
      return writeOutput(context, resolve(input.out), { ...input, overwrite: true }, async (out) => {
        await using reader = context.supervisor.start('reader')
        return await reader.call('convert', { ...input, out }, options(call))
      })
    },

    async 'datasets.report'(given, call) {
      const input = {
        ...(await resolveInputs(given, call)),
        eval_data: given.eval_data && (await locateData(context, given.eval_data, call)),
      }
      return withReader(input, call, (reader, input) => reader.call('report', input, options(call)))
    },

    async 'datasets.rows'(given, call) {
      const input = await resolveInputs(given, call)
      return withReader(input, call, (reader, input) => reader.call('rows', input, options(call)))
    },

    async 'datasets.saveRejected'(given, call) {
      const input = await resolveInputs(given, call)
      const path = choosePath(context, `${parse(input.path).name}-rejected`, '.csv', input.out, input.overwrite)
      const saved = await writeOutput(context, path, input, (out) =>
        withReader(input, call, (reader, input) => reader.call('saveRejected', { ...input, out }, options(call))),
      )
      return { ...saved, path }
    },

    async 'datasets.add'(given, call) {
      const { name, replaces, map = {}, path, more_data, ...rest } = await resolveInputs(given, call)
      const reading = { map, ...Layout.parse(rest) }
      const inspection = await inspect({ ...rest, path, more_data, map }, call)
      const { kind, rows, usable, rejected } = inspection
      checkFetched(inspection)
      if (usable === 0) throw noUsableRows({ path }, rows, rejected)
      const pictures = inspection.pictures ? await pictureFiles({ ...rest, path, more_data, map }, call) : []

      const dataset: Dataset = {
        ...(await copyIntoHome(context, [path, ...(more_data ?? [])], reading, call, pictures)),
        name: name?.trim() || basename(path),
        kind,
        rows,
        usable,
        ...reading,
        created_at: new Date().toISOString(),
      }
      saveDataset(context.db, dataset)
      // Another sheet of a workbook holds other rows, so it stays a dataset of its own.
      const earlier = listDatasets(context.db).find(({ id }) => id === replaces && id !== dataset.id)
      if (earlier?.path === dataset.path && earlier.sheet === dataset.sheet) deleteDataset(context.db, earlier.id)
      return { dataset, inspection }
    },
  }
}
