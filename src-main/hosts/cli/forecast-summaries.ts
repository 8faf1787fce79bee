import type { GridInspection } from '../../contract/grid'
import { baselineWarnings, type ChannelScore } from '../../contract/skill'
import type { Output } from './output'
import { count, oneLine, table } from './text'

const CHANNELS_SHOWN = 4

/** Prints each warning as an event under `--json`, and otherwise on standard error. */
export function printWarnings(output: Output, warnings: string[] = []): void {
  for (const message of warnings) {
    output.event('warning', { message })
    output.tell(`Warning: ${message}`)
  }
}

export function describeGrid({ variables }: GridInspection): string {
  if (variables.length === 0) return 'It has no array of numbers on a grid.'
  return table([
    ['VARIABLE', 'SHAPE', 'AXES', 'UNITS', 'MISSING'],
    ...variables.map(({ name, shape, dimensions, units, missing }) => [
      oneLine(name, 40),
      shape.join(' × '),
      oneLine(dimensions.map((each) => each ?? '?').join(', '), 60),
      oneLine(units ?? '', 20),
      count(missing),
    ]),
  ])
}

/** A table of RMSE by lead time, followed by where the model fails to beat the baselines. */
export function describeSkill(channels: ChannelScore[]): string {
  const row = (label: string, values: ChannelScore['rmse']) => [
    `  ${label}`,
    ...values.map((value) => value?.toPrecision(3) ?? ''),
  ]
  const rows = channels
    .slice(0, CHANNELS_SHOWN)
    .flatMap(({ name, units, rmse, persistence_rmse, climatology_rmse }) => [
      [oneLine(`RMSE of ${name}${units && ` (${units})`}, at lead`, 60), ...rmse.map((_, index) => String(index + 1))],
      row('model', rmse),
      row('persistence', persistence_rmse),
      row('climatology', climatology_rmse),
    ])
  const more = channels.length > CHANNELS_SHOWN ? [`\`--json\` has all ${channels.length} channels.`] : []
  const verdict = baselineWarnings(channels).join(' ') || 'It beats persistence and climatology at every lead.'
  return [table(rows), ...more, verdict].join('\n')
}
