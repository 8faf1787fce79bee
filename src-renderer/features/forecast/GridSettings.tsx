import { Settings } from '@contract/forecaster'
import type { GridSource } from '@contract/grid'
import type { Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { PageHeader } from '../../components/Page'
import { ChooseFile } from '../run/ChooseAgain'
import { SettingsForm } from '../wizard/SettingsForm'
import { gridName, isGone, moveGrid, offerQuery } from './grid-draft'

/**
 * The fields that a later stage inherits: the model's architecture and, if the data is the same, the held-out split.
 */
function inheritedFields({ run, recipe }: Run, data: string) {
  const { periodic, eval_fraction, eval_data } = recipe
  return {
    from: run,
    ...Settings.strip().parse(recipe),
    periodic,
    ...(data === recipe.data && { eval_fraction, eval_data }),
  }
}

/** The wizard's settings step for a forecaster. `earlier` is the run that it continues from, if any. */
export function GridSettings({ source, earlier }: { source: GridSource; earlier: Run | undefined }) {
  const offer = useQuery(offerQuery(source))
  if (isGone(offer.error)) {
    return (
      <>
        <PageHeader title="Choose again" lead="The data is not where it was. Your other choices are kept." />
        <ChooseFile lost={{ key: 'data', path: source.path }} onChoose={moveGrid} />
      </>
    )
  }
  const { periodic, fill_value, ...selection } = source.selection
  const decided = {
    method: 'forecast',
    data: source.path,
    ...selection,
    // Pass an explicit open range, because omitted dates would be inherited from the earlier run.
    dates: selection.dates ?? (earlier && [null, null]),
    ...(earlier && inheritedFields(earlier, source.path)),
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
