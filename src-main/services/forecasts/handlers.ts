import { copyFile } from 'node:fs/promises'
import { join, parse, resolve } from 'node:path'
import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import type { Handlers } from '../../contract/protocol'
import { parseRunName } from '../../contract/run'
import { readCard } from '../../forecast/forecaster-file'
import { holdsArrays } from '../../formats/arrays/folder'
import { safeName } from '../../formats/files'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import { choosePath } from '../exports/paths'
import { checkOutput } from '../output/guard'
import { writeOutput } from '../output/write'
import { forecasterWeights } from '../runs/checkpoints'
import { checkRunFiles } from '../runs/integrity'
import { currentRun } from '../runs/orphans'
import { isRunName } from '../targets'
import { engineFor, simulation } from './prepare'
import { ownFrames } from './scores'
import { holdForDraft, keepUpload } from './uploaded-grids'

type ForecastCalls = Pick<Calls, Extract<keyof Calls, `${'grids' | 'forecasts'}.${string}`>>

/** The extensions of other formats that a person might expect a forecast in. */
const OTHER_FORMAT =
  /^\.([ct]sv|txt|md|jsonl?|geojson|ya?ml|xml|html?|xlsx?|ods|parquet|feather|arrow|np[yz]|mat|pkl|pt|safetensors|gguf|h5|hdf5?|zarr|gr[ib]b?2?|tiff?|png|jpe?g|gif|svg|pdf|mp4|zip|gz)$/i

/** Throws when a file's name promises another format, since programs that open it would go by the name. */
function checkNetcdfName(path: string): void {
  const { name, ext, base } = parse(path)
  if (!OTHER_FORMAT.test(ext)) return
  const message = `A forecast is written as NetCDF, and "${base}" is the name of another kind of file.`
  throw new WhetstoneError('bad_request', message, `Give it a name that ends in .nc, such as "${name}.nc".`)
}

/** `target` is a run, `RUN@STEP`, or an exported file. */
async function resolveForecaster(context: Context, target: string) {
  if (!isRunName(target))
    return { weights: resolve(target), name: parse(target).name, device: 'auto', kernels: 'auto' } as const
  const { id, step } = parseRunName(target)
  const run = currentRun(context, id)
  return { ...run.recipe, weights: await forecasterWeights(context, run, step), name: run.name }
}

export function forecastHandlers(context: Context): Handlers<ForecastCalls> {
  const { grids, supervisor } = context
  const absolute = <Source extends { path: string }>(source: Source) => ({ ...source, path: resolve(source.path) })

  return {
    async 'grids.add'({ path }, call) {
      if (path === undefined) return { path: await simulation(context, call) }
      return { path: (await holdsArrays(resolve(path))) ? await keepUpload(context, resolve(path)) : null }
    },
    'grids.hold': ({ draft, path }) => holdForDraft(context, draft, path).then(() => ({})),
    'grids.inspect': (input, { signal, report }) =>
      grids.use((worker) => worker.call('inspect', absolute(input), { signal, onUpdate: report })),
    'grids.offer': (input, { signal, report }) =>
      grids.use((worker) => worker.call('offer', absolute(input), { signal, onUpdate: report })),
    'grids.summarize': (input, { signal, report }) =>
      grids.use((worker) => worker.call('summarize', absolute(input), { signal, onUpdate: report })),
    'grids.picture': (input, { signal }) => grids.use((worker) => worker.call('picture', absolute(input), { signal })),

    async 'forecasts.compare'({ run: name, channel, start }, { signal }) {
      const { id, step } = parseRunName(name)
      const run = currentRun(context, id)
      const weights = await forecasterWeights(context, run, step)
      await checkRunFiles(context, run.run)
      const { frames } = ownFrames(context, run)
      await using worker = supervisor.start('forecaster')
      const job = {
        engine: engineFor(run.recipe, supervisor.threads),
        weights,
        frames,
        channel,
        start,
        steps: run.recipe.lead_steps,
      }
      return await worker.call('compare', job, { signal })
    },

    async 'forecasts.create'({ target, data, steps, start = null, axes, out, overwrite }, { signal, report }) {
      const forecaster = await resolveForecaster(context, target)
      const { weights } = forecaster
      const card = await readCard(weights)
      const path = choosePath(context, safeName(`${forecaster.name}-forecast`), '.nc', out, overwrite)
      const source = resolve(data)
      const request = { target, data, overwrite }
      checkOutput(context, path, request)
      checkNetcdfName(path)

      // The workers write into the home, so that one that is killed leaves nothing in the user's folder.
      await using folder = await scratchFolder(context.home)
      const [frames, made] = [join(folder.path, 'last.frames'), join(folder.path, 'forecast.nc')]
      const options = { signal, onUpdate: report }
      const selection = { ...card.selection, axes: axes ?? card.selection.axes, dates: [null, start] }
      const { times, warnings } = await grids.use((worker) =>
        worker.call('extractLast', { path: source, selection, card, steps, out: frames }, options),
      )
      await using worker = supervisor.start('forecaster')
      const engine = engineFor(forecaster, supervisor.threads)
      const period = await worker.call('forecast', { engine, weights, frames, times, out: made }, options)
      await writeOutput(context, path, request, (temporary) => copyFile(made, temporary))
      return { path, ...period, warnings }
    },
  }
}
