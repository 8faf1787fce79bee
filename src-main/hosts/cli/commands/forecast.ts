import { type Command, InvalidArgumentError } from 'commander'
import { absolute } from '../../../api/paths'
import { calls } from '../../../contract/channels'
import { AxisRole } from '../../../contract/forecast-recipe'
import { numberIn } from '../arguments'
import { printWarnings } from '../forecast-summaries'
import type { Session } from '../session'
import { count } from '../text'

interface Options {
  data: string
  steps: number
  out?: string
  start?: string
  axes?: AxisRole[]
  overwrite?: boolean
}

function readAxes(text: string): AxisRole[] {
  const axes = AxisRole.array().safeParse(text.match(/\w+/g)).data
  if (!axes) throw new InvalidArgumentError(`List some of ${AxisRole.options.join(', ')}.`)
  return axes
}

export function addForecast(program: Command, session: Session): void {
  program
    .command('forecast')
    .description('forecast from the last frames of a file or a folder, and write NetCDF')
    .argument('<target>', 'a run, RUN@STEP or an exported forecaster')
    .requiredOption('--data <file>', 'the frames to start from')
    .requiredOption('--steps <count>', 'how many steps ahead', numberIn(calls['forecasts.create'].input.shape.steps))
    .option('--out <path>', 'a .nc file or a folder (default: the exports folder of the home)')
    .option('--start <date>', 'start from the frames up to this time')
    .option('--axes <roles>', 'what each axis is, where that differs from the training data', readAxes)
    .option('--overwrite', 'replace a file that is already there')
    .action(async (target: string, options: Options) => {
      const result = await session.call('forecasts.create', { ...options, target, data: absolute(options.data) })
      const { path, first, last, warnings } = result
      printWarnings(session.output, warnings)
      session.output.result(result, () => `Wrote ${path}: ${count(options.steps, 'step')}, from ${first} to ${last}.`)
    })
}
