import { Settings } from '@contract/forecaster'
import type { GridSource } from '@contract/grid'
import type { Run } from '@contract/run'
import { SettingsForm } from '../wizard/SettingsForm'
import { gridName } from './choice'

/** A later stage keeps the model's shape and, on the same data, what is held out. */
function keptFrom({ run, recipe }: Run, data: string) {
  const { periodic, eval_fraction, eval_data } = recipe
  return {
    from: run,
    ...Settings.strip().parse(recipe),
    periodic,
    ...(data === recipe.data && { eval_fraction, eval_data }),
  }
}

export function GridSettings({ source, earlier }: { source: GridSource; earlier: Run | undefined }) {
  const { periodic, fill_value, ...selection } = source.selection
  const decided = {
    method: 'forecast',
    data: source.path,
    ...selection,
    // Left out, they would be taken from the earlier run.
    dates: selection.dates ?? (earlier && [null, null]),
    ...(earlier && keptFrom(earlier, source.path)),
  }
  return (
    <SettingsForm
      method="forecast"
      decided={decided}
      back="data"
      lead={
        <>
          {earlier ? <span className="named">{earlier.name}</span> : 'A Fourier neural operator'} will{' '}
          {earlier ? 'go on to learn' : 'learn'} from <span className="named">{gridName(source)}</span>.
        </>
      }
    />
  )
}
